"""How two variants differ: in their model and settings, their messages and their tools."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from promptab.decision.summary import Comparison, Setup, Summary
from promptab.records.case import Message
from promptab.records.variant import Variant
from promptab.reports.alignment import aligned
from promptab.reports.blocks import unmarked
from promptab.reports.diff import Passage, diff
from promptab.reports.facts import model_description
from promptab.reports.grid import model_name
from promptab.reports.wording import value_text
from promptab.text import displayable, excerpt

# The line that names the two models says these already.
_OF_THE_MODEL = ("Provider", "ModelId", "Function", "Code", "Version")


class Part(NamedTuple):
    """A message under its role, or a tool under its name."""

    title: str
    text: str


def baseline_of(
    comparison: Comparison, summary: Summary, earlier: Summary | None = None
) -> Variant:
    """The prompt that a comparison starts from: in the run, before an edit, or in `earlier`."""
    if earlier:
        return earlier.prompt(comparison.baseline.removesuffix("@earlier"))
    prompts = [*summary.prompts, *(previous.prompt for previous in summary.previous.values())]
    return next(prompt for prompt in prompts if prompt.id == comparison.baseline)


def changed_settings(
    summary: Summary, before: Variant, after: Variant, earlier: Summary | None = None
) -> Iterator[str]:
    """`before` is of the run `earlier`, if one is given."""
    is_other_model = before.model != after.model
    if is_other_model:
        models = (
            f"{model_name(v.model)} ({model_description(run, v.model)})"
            for run, v in [(earlier or summary, before), (summary, after)]
        )
        yield displayable("Model: " + "\n     → ".join(models))
    if (first := _setup(earlier or summary, before)) and (second := _setup(summary, after)):
        old, new = first.settings, second.settings
        for name in old | new:
            was, now = old.get(name, "not set"), new.get(name, "not set")
            if was != now and not (is_other_model and name in _OF_THE_MODEL):
                yield displayable(f"{name}: {value_text(was)} → {value_text(now)}")
    for name in ("extract", "variables"):
        was, now = getattr(before, name), getattr(after, name)
        # Without front matter, `variables` only tells whether the text is a template.
        if was != now and (name == "extract" or before.text == after.text):
            was, now = ("not set" if value is None else value_text(value) for value in (was, now))
            yield displayable(f"{name}: {was} → {now}")


def changed_prompt(
    summary: Summary, before: Variant, after: Variant, earlier: Summary | None = None
) -> Iterator[Passage]:
    yield from changed_messages(before, after)
    yield from _changed_parts(_tools(earlier or summary, before), _tools(summary, after))


def changed_messages(before: Variant, after: Variant) -> Iterable[Passage]:
    if before.messages or after.messages:
        return _changed_parts(_messages(before, after), _messages(after, before))
    return diff(before.text, after.text)


def diff_lines(
    summary: Summary, before: Variant, after: Variant, earlier: Summary | None = None
) -> Iterator[str]:
    """The changed settings and the prompt's diff, as the lines of a `Diff`."""
    for setting in changed_settings(summary, before, after, earlier):
        yield f"~ {' '.join(setting.split())}"
    yield from marked_lines(changed_prompt(summary, before, after, earlier))


def marked_lines(passages: Iterable[Passage]) -> Iterator[str]:
    for kind, pieces in passages:
        text = unmarked(*pieces)
        mark = {"removed": "-", "added": "+", "title": "~"}.get(kind, " ")
        yield from (f"{mark} {line}" for line in ("…" if kind == "skipped" else text).split("\n"))


def _setup(summary: Summary, variant: Variant) -> Setup | None:
    before_edits = {previous.prompt.id: previous.setup for previous in summary.previous.values()}
    return summary.setups.get(variant.id) or before_edits.get(variant.id)


def _messages(prompt: Variant, other: Variant) -> list[Part]:
    if not prompt.messages:
        # A text's role depends on the cases, so it is set against the other's first message.
        return [Part(other.messages[0]["role"], prompt.text)]
    return [Part(message["role"], message_text(message)) for message in prompt.messages]


def message_text(message: Message) -> str:
    """Return its content, and then any other keys as JSON."""
    rest = {key: value for key, value in message.items() if key not in ("role", "content")}
    return "\n".join(value_text(part) for part in (message.get("content"), rest) if part)


def _tools(summary: Summary, variant: Variant) -> list[Part]:
    """The prompt's own tools, or else the contract's."""
    setup = _setup(summary, variant)
    tools = variant.tools or (setup and (setup.parameters or {}).get("tools")) or ()
    functions = [tool.get("function", tool) for tool in tools]
    return [
        Part(f"tool {each.get('name')}", json.dumps(each, indent=2, ensure_ascii=False))
        for each in functions
    ]


def _changed_parts(old: Sequence[Part], new: Sequence[Part]) -> Iterator[Passage]:
    if old == new:
        return
    for i, j in aligned(*([(part.text, part.title) for part in parts] for parts in (old, new))):
        was, now = None if i is None else old[i], None if j is None else new[j]
        if was and was == now:
            yield "same", [displayable(f"{was.title}: {excerpt(was.text)}")]
        elif was and now:
            yield "title", [displayable(f"{now.title}, changed")]
            yield from diff(was.text, now.text)
        elif part := was or now:
            yield "title", [displayable(f"{part.title}, {'removed' if was else 'added'}")]
            yield "removed" if was else "added", [displayable(part.text)]
