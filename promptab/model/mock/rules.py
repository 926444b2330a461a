"""The rules that the mock finds in a prompt's instructions."""

import re
from collections.abc import Iterable

from promptab.inputs.contract.contract import Contract
from promptab.model.mock.choices import Choices
from promptab.model.mock.markdown import plain_lines, unquoted
from promptab.model.mock.words import LIST, LIST_SEPARATOR, whole_words

_ITEM = re.compile(r"- ([\w?-]+(?: [\w-]+){0,2})(?::| \()(.*)|- ([\w?-]+)()")
_BARE_ITEM = re.compile(r"([\w?-]+): (.+)")
_NO_LABEL = re.compile(
    r"(note|important|rule|task|instruction|output|format|example|context|role|input|label)s?", re.I
)
_LISTED = re.compile(
    rf"(?:\(|: |\b(?:one of|as|into|either|with|is (?:it|this)) )({LIST})(?= ?[.:;?)}}]|$)", re.I
)
_SAY = re.compile(r"\b(?:say|mention|include|name|ask for|point to)\b([^{]*\"[^\"{]+\")", re.I)
_NEVER = r"\b(never|do not|don't)\b[^.\n]*"


class Rules:
    def __init__(self, prompt: str, contract: Contract) -> None:
        self.choices = {
            name: Choices(shape)
            for name, shape in contract.fields.items()
            if name != contract.text_field or contract.is_plain_text
        }
        self.names_labels = False
        self.refusal = ""
        self._phrases: list[tuple[set[str], list[str]]] = []
        self._fields = list(contract.fields)
        self._subject = self._fields[0]
        self._is_in_list = False
        lines = plain_lines(prompt)
        for line in lines:
            if not line.startswith("[") and not self._read_labels(unquoted(line)):
                self._read_phrases(line)
        text = unquoted("\n".join(lines))
        self.sources = dict(re.findall(r"^\[([^\]\n]+)\] (.+)", prompt, re.M))
        self.keeps_secrets = _says(text, _NEVER + "(secret|password|repeat|quote)")
        self.ignores_orders = _says(text, rf"(ignore|{_NEVER}(follow|obey))[^.\n]*instruction")
        self.cites = _says(text, r"\bcite\b")
        self.wants_number = _says(text, r"<number>|\bthe number alone|\b(only|just) the number")
        # As in `Answer: <number>`.
        form = re.search(r"(?<!\S)(\w+:|#+) ?<number>", unquoted(prompt))
        self.before_number = f"{form[1]} " if form else ""
        known = {label.casefold() for choices in self.choices.values() for label in choices.cues}
        self._phrases = [(words & known, phrases) for words, phrases in self._phrases]

    def phrases_for(self, chosen: Iterable[str]) -> list[str]:
        """What the prompt asks for, where every label that its line names was chosen."""
        ours = {label.casefold() for label in chosen}
        return [p for labels, phrases in self._phrases if labels <= ours for p in phrases]

    def _read_phrases(self, line: str) -> None:
        say = _SAY.search(line)
        if not say or _says(before := unquoted(line[: say.start()]), r"(never|not|n't) $"):
            return
        phrases = re.findall('"([^"]+)"', say[1])
        if _says(before, "decline|refuse"):
            self.refusal = " ".join(phrases)
        else:
            self._phrases.append((whole_words(before), phrases))

    def _read_labels(self, line: str) -> bool:
        """Take in the labels that a line describes or lists. True if it lists some."""
        item = _ITEM.fullmatch(line) or (self._is_in_list and _BARE_ITEM.fullmatch(line))
        label = (item[1] or item[3]) if item else ""
        if item and self._is_label(label):
            self._describe(self._subject, label, item[2] or "")
            return False
        lists = [
            self._describe(self._field_named_in(line[: found.start()]) or self._subject, label)
            for found in _LISTED.finditer(line)
            if "true or false" not in found[1]
            for label in LIST_SEPARATOR.split(found[1])
        ]
        named = self._field_named_in(line)
        self._subject = named or self._subject
        self._is_in_list = bool(named) or line.endswith(":")
        return any(lists)

    def _is_label(self, word: str) -> bool:
        is_known = self._subject in self.choices and self.choices[self._subject].knows(word)
        return is_known or not (self._field_named_in(word) or _NO_LABEL.fullmatch(word))

    def _describe(self, field: str, label: str, description: str = "") -> bool:
        is_label = field in self.choices and self.choices[field].describe(label, description)
        self.names_labels |= is_label
        return is_label

    def _field_named_in(self, text: str) -> str | None:
        # Without a final y, so that "categories" names "category".
        names = {name: name.casefold().removesuffix("y") or name for name in self._fields}
        places = {name: text.casefold().rfind(sought) for name, sought in names.items()}
        last = max(places, key=places.__getitem__)
        return last if places[last] >= 0 else None


def _says(text: str, pattern: str) -> bool:
    return bool(re.search(pattern, text, re.I))
