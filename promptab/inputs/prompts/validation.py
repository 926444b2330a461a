"""Finding out, before any call, whether a prompt can be filled for every case."""

from collections import defaultdict
from collections.abc import Iterator

from promptab.errors import InputError
from promptab.inputs.prompts.rendering import MESSAGE, Renderer, RenderError, awaits_answer
from promptab.records.case import Dataset, Message, is_expectation
from promptab.records.prompt import Prompt
from promptab.text import counted, listing, nearest, squash

# For one prompt, over all cases.
MAX_RENDERED_CHARACTERS = 1_000_000_000
_NEVER_EXPECTED = "holds what is expected, which must never reach the model. Remove it"


def render_all(prompt: Prompt, file: str, dataset: Dataset) -> list[list[Message]]:
    """Return each case's messages, or raise all that keeps the prompt from being sent."""
    renderer = Renderer(prompt, file)
    if problems := [*_unknown_names(renderer, prompt, dataset)]:
        raise InputError(*problems)
    if problem := _unasked_cases(renderer, prompt, dataset):
        raise InputError(f"{file}: {problem}")
    rendered, size, failed = [], 0, defaultdict(list)
    for case in dataset.cases:
        try:
            rendered.append(messages := renderer.messages(case))
        except RenderError as error:
            failed[error.place, error.reason].append(case.id)
            # Any other failure may take seconds for each case.
            if not error.is_missing_value:
                break
        else:
            size += sum([len(m["content"] or "") for m in messages]) if renderer.names else 0
        if size > MAX_RENDERED_CHARACTERS:
            raise InputError(
                f"{file}: by the case {case.id}, its requests hold over "
                f"{MAX_RENDERED_CHARACTERS:,} characters in all. Shorten it, or split the cases."
            )
    if failed:
        raise InputError(
            *[f"{place}, {_cases(ids)}: {why}." for (place, why), ids in failed.items()]
        )
    return rendered


def _cases(ids: list[str]) -> str:
    return f"case {ids[0]}" if len(ids) == 1 else f"{counted(len(ids), 'case')} ({listing(ids, 5)})"


def _unknown_names(renderer: Renderer, prompt: Prompt, dataset: Dataset) -> Iterator[str]:
    unknown = set(renderer.names)
    for case in dataset.cases:
        if not (unknown := unknown.difference(renderer.values(case) if unknown else ())):
            return
    known = {*dataset.columns, *(name for case in dataset.cases for name in case.variables)}
    known |= {"UserMessage"} if any(case.message for case in dataset.cases) else set()
    known = {name for name in known if not is_expectation(name)}
    for key, (name, place) in renderer.names.items():
        if key in unknown and (is_expectation(name) or key in map(squash, dataset.expectations)):
            yield f"{place}: {name} {_NEVER_EXPECTED}."
        elif key in unknown:
            near = nearest(name, known, cutoff=0.7)
            hint = (
                f"Did you mean {near}?"
                if near
                else f"They give {listing(sorted(known)) or 'none'}."
            )
            how = "put `variables: []` in" if prompt.variables is None else "remove it from"
            yield (
                f"{place}: no case gives {name}. {hint} Add a column of that name, or give it "
                f"under Variables. To send the braces as they are, {how} the front matter."
            )


def _unasked_cases(renderer: Renderer, prompt: Prompt, dataset: Dataset) -> str | None:
    """A case must reach the model somehow, and a text must have the same role for every case."""
    silent = [case for case in dataset.cases if not awaits_answer(case)]
    if not silent or renderer.uses_message:
        return None
    ids = _cases([case.id for case in silent])
    if not prompt.messages and len(silent) < len(dataset.cases):
        return f"is the system message, but there is no UserMessage in {ids}. Give each case one."
    if renderer.names.keys() - {MESSAGE}:
        return None
    columns = [name for name in dataset.columns if not is_expectation(name)]
    first = next(iter(columns), "text")
    return (
        f"uses no variable, and there is no UserMessage in {ids}, so the model would see nothing "
        f"of them. The cases' own columns are {listing(columns) or 'none'}. Map the one of "
        f'messages in Experiment.Columns, as in {{"UserMessage": "{first}"}}, or write '
        f"{{{{ {first.replace(' ', '_')} }}}} in the prompt."
    )
