"""The champion as an application uses it: the very requests that were evaluated."""

from copy import deepcopy
from typing import Any

from promptab.errors import InputError
from promptab.inputs.messages import read_messages, read_tools
from promptab.inputs.prompts.rendering import MESSAGE, Renderer, RenderError, awaits_answer
from promptab.inputs.settings.schema import Sampling
from promptab.model.providers import provider_named
from promptab.records.case import Case, Message
from promptab.records.request import ServedModel, request_body
from promptab.store.champion import Promotion
from promptab.text import listing, nearest, squash

# Parts of a case that are no plain variables.
_PARTS = ("UserMessage", "History", "Sources", "Tools")


class Champion:
    """The promoted prompt on its model.

    The keywords of `messages` and `request` are a case's columns, in any spelling: the prompt's
    variables, and `UserMessage`, `History`, `Sources` and `Tools`.
    """

    def __init__(self, promotion: Promotion) -> None:
        self.id = promotion.prompt.id
        self._promotion = promotion
        self._renderer = Renderer(promotion.prompt, f"The champion {self.id}")
        self._message_column = squash(
            promotion.message_column or promotion.prompt.message_column or MESSAGE
        )

    def __repr__(self) -> str:
        return f"<Champion {self.id}>"

    def messages(self, **variables: Any) -> list[Message]:
        return self._messages(self._case(variables))

    def request(self, **variables: Any) -> dict[str, Any]:
        """The whole body for `/chat/completions`."""
        case = self._case(variables)
        return request_body(deepcopy(self._parameters()), self._messages(case), case.tools)

    def _messages(self, case: Case) -> list[Message]:
        try:
            return deepcopy(self._renderer.messages(case))
        except RenderError as error:
            reason = error.reason.partition(". ")[0] if error.is_missing_value else error.reason
            remedy = ". Pass it as a keyword" * error.is_missing_value
            raise InputError(f"{error.place}: {reason}{remedy}.") from None

    def _case(self, variables: dict[str, Any]) -> Case:
        # None is an empty value, as a case's null is.
        given: dict[str, Any] = {squash(k): "" if v is None else v for k, v in variables.items()}
        self._refuse_misspelled(variables, given)
        message = given.pop(MESSAGE, None) or given.pop(self._message_column, "")
        try:
            turns = list(read_messages(given.pop("history", None) or []))
            if isinstance(message, list):
                turns += read_messages(message)
                message = turns.pop()["content"] if turns[-1]["role"] == "user" else ""
            tools = read_tools(given.pop("tools", None) or [])
        except ValueError as error:
            raise InputError(f"The champion {self.id}: {error}.") from None
        sources = given.pop("sources") if isinstance(given.get("sources"), dict) else {}
        case = Case("", str(message), tuple(turns), given, sources=sources, tools=tools)
        if self._promotion.needs_message and not awaits_answer(case):
            raise InputError(f"The champion {self.id} needs a message. Pass it as UserMessage=...")
        return case

    def _refuse_misspelled(self, variables: dict[str, Any], given: dict[str, Any]) -> None:
        """A variable that is only tested for would else be left out in silence."""
        known = {key: name for key, (name, _) in self._renderer.names.items()}
        known |= {squash(part): part for part in _PARTS}
        absent = [name for key, name in known.items() if key not in given]
        for name in variables:
            is_known = squash(name) in known or squash(name) == self._message_column
            if not is_known and (meant := nearest(name, absent, cutoff=0.84)):
                raise InputError(
                    f"The champion {self.id} has no variable {name}. Did you mean {meant}? "
                    f"It takes {listing(list(known.values()))}."
                )

    def _parameters(self) -> dict[str, Any]:
        setup = self._promotion.setup
        if setup.parameters is not None:
            return setup.parameters
        # A record of version 1 holds the settings alone.
        keys = {field.alias for field in Sampling.model_fields.values()}
        given = {key: value for key, value in setup.settings.items() if key in keys}
        sampling = Sampling.model_validate({"Temperature": None} | given)
        if sampling.response_format == "json_schema":
            raise InputError(
                f"The record of {self.id} does not hold the schema that was sent. Renew it: "
                "`promptab run`, then `promptab promote`."
            )
        model = ServedModel(sampling.model_id or setup.model)
        parameters = provider_named(setup.settings["Provider"]).parameters(sampling, {}, model)
        return {key: value for key, value in parameters.items() if value is not None}
