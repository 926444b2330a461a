"""Writes first prompts for a task. They hold its labels, and no case."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from promptab.scaffold.answers import Answer, letters
from promptab.scaffold.names import ANSWERS, words_of
from promptab.scaffold.task import REPLY, Input, Task

_STEPS = 'Think step by step. Then end with a line of the form "Answer: {}".'
_FORMS = {"number": "a number", "date": "a date, as YYYY-MM-DD", "items": "a list"}
_FORMS |= {
    "choice": "an option's letter",
    "option": "an option's text",
    "prose": "text",
    "phrase": "a few words at most",
}


def write_prompts(task: Task) -> dict[str, str]:
    """Return the text of two prompts that differ in one respect, by file name."""
    prompts = {}
    for name, instructions in _instructions(task).items():
        text = _literal("\n".join([instructions, *_rules(task)]))
        given = "\n\n".join(_input_blocks(task))
        if given and not task.sends_turns:
            turns = [{"role": "system", "content": text}, {"role": "user", "content": given}]
            prompts[f"{name}.yaml"] = _as_yaml({"messages": turns})
        else:
            prompts[f"{name}.txt"] = "\n\n".join(filter(None, [text, given])) + "\n"
    return prompts


def _instructions(task: Task) -> dict[str, str]:
    only, subject = task.only_answer, _subject(task)
    if task.is_json:
        return _for_json(task)
    if task.has_tools:
        start = "Use the tools to do what the user asks."
        care = (
            "Make one call for each thing that is asked for. Take the arguments from the request, "
            "and invent none.\nIf no tool fits, call none and answer in words."
        )
        return {"plain": start, "guided": f"{start}\n{care}"}
    if only and only.kind == "class":
        start = f"Classify the input by its {subject}." if subject else "Classify the input."
        end = "Reply with the label alone, spelled as above."
        care = "Read all of it first. Where several labels fit, pick the most specific."
        described = "\n".join(map(_described, only.labels))
        return {
            "plain": f"{start} Choose one of: {_in_a_line(only)}.\n{end}",
            "guided": f"{start} {care}\n\nThe labels:\n{described}\n\n{end}",
        }
    if only and only.kind == "option":
        start = "Choose the right option. Reply with its text alone, as it is written."
        return {"plain": start, "guided": f"Read every option before you decide. {start}"}
    if only and only.kind in ("number", "choice"):
        is_letter = only.kind == "choice" and only.labels[0].isalpha()
        start = f"Find the {subject}." if subject else "Solve the problem."
        start = "Choose the right option." if only.kind == "choice" else start
        mark = "letter" if is_letter else "number"
        return {
            "direct": f"{start} Reply with the {mark} alone.",
            "step_by_step": f"{start} {_STEPS.format(f'<{mark}>')}",
        }
    form = "one to three sentences"
    if only and only.kind != "prose":
        form = "the answer alone, as short as it can be, and no full sentence"
    start = f"Give the {subject} for the input." if subject else "Answer the user."
    return {"plain": start, "brief": f"{start} Reply with {form}."}


def _subject(task: Task) -> str:
    """What the name of the label's column says about the task, such as `priority`."""
    column = next(iter(task.labels.values()), "").rpartition(".")[2]
    generic = {*ANSWERS, "text", "name", "ground", "truth", "true", "key"} - {"translation"}
    words = [word for word in words_of(column) if word not in generic and word.isalpha()]
    return " ".join(words)[:60]


def _for_json(task: Task) -> dict[str, str]:
    lines = [
        f"- {name}: {_form(answer)}" + ", or null" * ("null" in answer.schema.get("type", ""))
        for name, answer in task.fields.items()
    ]
    lines += [f"- {REPLY}: your reply to the user"] * task.needs_reply
    start = "Read the input. Reply with one JSON object that has these keys:\n" + "\n".join(lines)
    care = "Copy names and values as the input has them, and invent nothing. Write only the JSON."
    return {"plain": start, "guided": f"{start}\n\n{care}"}


def _form(answer: Answer) -> str:
    if answer.kind == "object" or (answer.kind == "items" and not answer.labels):
        return f"JSON of the schema {json.dumps(answer.schema, ensure_ascii=False)}"
    if answer.labels:
        return f"{'a list with any' if answer.kind == 'items' else 'one'} of {_in_a_line(answer)}"
    return _FORMS.get(answer.kind, "true or false")


def _in_a_line(answer: Answer) -> str:
    needs_quotes = any("," in label for label in answer.labels)
    return ", ".join(f'"{label}"' if needs_quotes else label for label in answer.labels)


def _described(label: str) -> str:
    """A label that is written like code gets its words beside it."""
    is_code = " " not in label and len(words := words_of(label)) > 1
    return f"- {label}: {' '.join(words)}" if is_code else f"- {label}"


def _rules(task: Task) -> Iterator[str]:
    if "sources" in task.given:
        yield "Answer from the sources, and from nothing else."
    if "requiredcitations" in task.given:
        yield "Cite each source that you use by its id in square brackets."
    if "shouldrefuse" in task.given:
        yield "If you cannot or must not help, say so, give the reason, and suggest what to do."


def _input_blocks(task: Task) -> Iterator[str]:
    options = [given for given in task.inputs if given.is_option]
    only = task.only_answer
    marks = list(only.labels) if only and only.kind == "choice" else []
    for given in task.inputs:
        if not (given.is_option and marks):
            yield _block(given)
    if marks and len(options) == 1:
        mark = (options[0].marks or f'"{"".join(letters(26))}"') + "[loop.index0]"
        mark = mark if marks[0].isalpha() else "loop.index0" if marks[0] == "0" else "loop.index"
        yield f"Options:\n{_loop(options[0], f'{{{{ {mark} }}}}.')}"
    elif marks and options:
        lines = [f"{mark}. {_value(option)}" for mark, option in zip(marks, options, strict=False)]
        yield "\n".join(["Options:", *lines])


def _block(given: Input) -> str:
    return f"{given.heading}:\n{_loop(given, '-') if given.is_list else _value(given)}"


def _value(given: Input) -> str:
    default = ' | default("")' * given.may_be_missing
    return f"{{{{ {given.variable}{default} }}}}"


def _loop(given: Input, mark: str) -> str:
    items = given.variable + ' | default("")' * given.may_be_missing
    return f"{{% for item in {items} -%}}\n{mark} {{{{ item }}}}\n{{% endfor %}}"


def _literal(text: str) -> str:
    """Escape what a template would read as its own syntax, since labels may hold anything."""
    return re.sub(r"\{[{%#]+", lambda found: f'{{{{ "{found[0]}" }}}}', text)


class _Dumper(yaml.SafeDumper):
    """Writes a text of several lines as a block, which is easier to edit."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, style="|" if "\n" in text else None
    ),
)


def _as_yaml(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)
