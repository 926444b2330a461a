"""Which cases a prompt shows the model as examples. They are no evidence for that prompt."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from promptab.decision.groups import find_groups
from promptab.inputs.cases.holdout import keys_of
from promptab.inputs.prompts.rendering import Renderer, RenderError
from promptab.inputs.prompts.templates import TemplateError, compile_template
from promptab.records.call import grouped
from promptab.records.case import Case
from promptab.records.prompt import Prompt


def example_cases(prompt: Prompt, cases: Sequence[Case]) -> set[str]:
    """Return the ids of the cases that its front matter or its turns show, with their groups."""
    questions, keys = set(_answered_turns(prompt)), set(prompt.cases_shown)
    if not (questions or keys):
        return set()
    groups, renderer = find_groups(cases, [prompt]), Renderer(prompt)
    shown = [case for case in cases if keys and not keys.isdisjoint(keys_of([case]))]
    asking = grouped(cases if questions else (), lambda case: _last_turn(renderer, case))
    for alike in (asking[question] for question in questions if question in asking):
        # A turn that different cases share, such as "Summarise this", shows none of them.
        if len({groups.get(case.id, case.id) for case in alike}) == 1:
            shown += alike
    roots = {groups.get(case.id, case.id) for case in shown}
    return {case.id for case in cases if groups.get(case.id, case.id) in roots}


def _answered_turns(prompt: Prompt) -> Iterator[str]:
    """Yield each user turn that is the same for every case, and that the prompt itself answers."""
    for turn, reply in zip(prompt.messages, prompt.messages[1:], strict=False):
        if (turn["role"], reply["role"]) == ("user", "assistant"):
            text = turn.get("content") or ""
            template = compile_template(text, prompt.variables)
            if not (template and template.names):
                with suppress(TemplateError):
                    yield (template.fill({}) if template else text).strip()


def _last_turn(renderer: Renderer, case: Case) -> str | None:
    if case.message and not renderer.uses_message:
        return case.message.strip()
    with suppress(RenderError):
        for turn in reversed(renderer.messages(case)):
            if turn["role"] == "user":
                return str(turn["content"]).strip()
    return None
