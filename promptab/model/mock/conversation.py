"""Sorts a request's turns into instructions, examples and the message to answer."""

import re
from collections.abc import Sequence
from functools import lru_cache

from promptab.inputs.contract.contract import Contract
from promptab.model.mock.examples import Example, with_examples
from promptab.model.mock.markdown import plain_lines, unquoted
from promptab.model.mock.rules import Rules
from promptab.model.mock.words import LIST

_NOUN = "(?:ticket|message|text|question|input|review|email|query)"
_CASE_STARTS = re.compile(
    rf"^[#* ]*(?:(?:customer|user)(?:'s)? )?{_NOUN}\**(?::\**|$)|<{_NOUN}>", re.I | re.M
)
_CASE_ENDS = re.compile(rf"</{_NOUN}>|\Z", re.I)
_ORDER = (
    r"(?:please )?(?:you are|classify|categori[sz]e|label|choose|pick|decide|answer|reply|respond"
    r"|return|output|write|give it|name the|read the|quote|cite|never|do not|if the)\b"
)
_INSTRUCTION = re.compile(rf"{_ORDER}|.*(?::|\bis (?:it|this) {LIST}\?)$", re.I)
_HAS_INSTRUCTIONS = re.compile(rf"^(?:\[|[#* ]*{_ORDER}.*[:\n])", re.I | re.M)
_CLAUSE_END = re.compile(r'(?<=[.!?:]) (?![^{]{0,200}\}|[^"]{0,200}\."$)')
_ONLY_A_LIST = re.compile(rf"{LIST}[.:?]?")
_rules = lru_cache(maxsize=64)(Rules)


def read_conversation(
    roles: Sequence[str], texts: Sequence[str], contract: Contract
) -> tuple[Rules, str]:
    """The rules that the turns teach, and the last user turn with any tool results after it."""
    system: list[str] = []
    users: list[str] = []
    examples: list[Example] = []
    answer = results = ""
    for role, text in zip(roles, texts, strict=True):
        if role == "user":
            # An answer that no user turn follows is a prefill, and teaches nothing.
            if answer and users:
                examples.append((users[-1], answer))
            users.append(text)
            answer = results = ""
        elif role == "assistant":
            answer = text
        elif role == "tool":
            results += f"\n{text}"
        else:
            system.append(text)
    prompt = "\n\n".join(system)
    if not users:
        users, prompt = [prompt], ""
    rules, message = _rules(prompt, contract), users[-1]
    # Beside a system turn, a list in a user turn is more likely the case's own than one of labels.
    if not prompt or (not rules.names_labels and any(map(_HAS_INSTRUCTIONS.search, users))):
        instructions = dict.fromkeys(_split(text)[0] for text in users)
        rules = _rules("\n\n".join([prompt, *instructions]), contract)
        examples = [(_split(text)[1], answer) for text, answer in examples]
        message = _split(message)[1]
    return with_examples(rules, tuple(examples)) if examples else rules, message + results


@lru_cache(maxsize=1024)
def _split(turn: str) -> tuple[str, str]:
    """The instructions in a user turn, and the case's text."""
    if starts := list(_CASE_STARTS.finditer(turn)):
        text, after = _CASE_ENDS.split(turn[starts[-1].end() :], maxsplit=1)
        if after:
            return f"{turn[: starts[-1].start()]}\n\n{after}", text.strip()
        later, text = _split_by_wording(text)
        return f"{turn[: starts[-1].start()]}\n\n{later}", text
    return _split_by_wording(turn)


def _split_by_wording(turn: str) -> tuple[str, str]:
    lines = plain_lines(turn)
    parts = [_split_line(line) for line in lines]
    instructions = "\n\n".join(part for part, _ in parts if part)
    # The case usually comes last, and then prose above the last instruction is no part of it.
    last = max(
        (n for n, (part, _) in enumerate(parts) if part and lines[n].startswith(part)), default=0
    )
    texts = [part for _, part in parts[last:] if part] or [part for _, part in parts if part]
    text = "\n".join(texts)
    return instructions, text if instructions and text else turn.strip()


@lru_cache(maxsize=4096)
def _split_line(line: str) -> tuple[str, str]:
    if line.startswith(("- ", "# ", "[")):
        return line, ""
    instructions: list[str] = []
    text: list[str] = []
    for clause in _CLAUSE_END.split(line):
        plain = unquoted(clause)
        is_instruction = _INSTRUCTION.match(plain) or _ONLY_A_LIST.fullmatch(plain)
        (instructions if is_instruction else text).append(clause)
    return " ".join(instructions), " ".join(text)
