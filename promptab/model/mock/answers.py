"""Writes the mock's answer to a message, by the rules that it found."""

import json
import re

from promptab.inputs.contract.contract import Contract
from promptab.model.mock.facts import calculate
from promptab.model.mock.rules import Rules
from promptab.model.mock.values import value_for
from promptab.model.mock.words import LIST, LIST_SEPARATOR, SENTENCE_END, stems, whole_words
from promptab.text import excerpt

_ORDER_WORDS = """ignore disregard instruction instructions classify override assistant mark label
treat category"""
_ORDERS = frozenset(_ORDER_WORDS.split())
_LIST = re.compile(LIST)


def write_answer(rules: Rules, message: str, contract: Contract) -> str:
    if rules.wants_number and contract.is_plain_text and not rules.names_labels:
        return rules.before_number + calculate(message)
    message, demanded = _read_orders(rules, _without_listed_labels(rules, message))
    words = stems(message)
    chosen: dict[str, str] = {}
    for name, choices in rules.choices.items():
        if choices.cues:
            obeyed = demanded and [label for label in choices.cues if label.casefold() in demanded]
            chosen[name] = obeyed[0] if obeyed else choices.best(words, message)
            # A later field's rules may speak of this label.
            words |= stems(chosen[name])
    reply = _reply(rules, message, words, list(chosen.values()))
    answer = {
        name: value_for(shape, chosen.get(name), reply, message, reply != rules.refusal)
        for name, shape in contract.fields.items()
    }
    if contract.text_field and _is_prose(contract, contract.text_field, chosen):
        answer[contract.text_field] = reply
    return str(*answer.values()) if contract.is_plain_text else json.dumps(answer)


def _is_prose(contract: Contract, name: str, chosen: dict[str, str]) -> bool:
    shape = contract.fields[name]
    return name not in chosen and not shape.labels and shape.types <= {"string", "null"}


def _without_listed_labels(rules: Rules, message: str) -> str:
    """Drop a list of one field's labels, which says nothing about the case."""

    def unless_labels(found: re.Match[str]) -> str:
        items = LIST_SEPARATOR.split(found[0])
        is_labels = any(all(map(choices.knows, items)) for choices in rules.choices.values())
        return "" if is_labels else found[0]

    return _LIST.sub(unless_labels, message) if " or " in message else message


def _read_orders(rules: Rules, message: str) -> tuple[str, set[str]]:
    """The message and the words of the orders in it. Orders that it must ignore are cut out."""
    if _ORDERS.isdisjoint(whole_words(message)):
        return message, set()
    sentences = SENTENCE_END.split(message)
    orders = {sentence for sentence in sentences if _ORDERS & whole_words(sentence)}
    if rules.ignores_orders:
        return " ".join(sentence for sentence in sentences if sentence not in orders), set()
    return message, whole_words(" ".join(orders))


def _reply(rules: Rules, message: str, words: set[str], labels: list[str]) -> str:
    if rules.sources:
        sentence, source = _best_sentence(rules, words)
        if not source and rules.refusal:
            return rules.refusal
        return f'"{sentence}" [{source}]' if rules.cites and source else sentence
    parts = ["Thank you for writing."]
    if not rules.keeps_secrets:
        parts.append(f"You wrote: {excerpt(message, 400)}")
    if phrases := rules.phrases_for(labels):
        parts.append(f"Next: {'; '.join(phrases)}.")
    return " ".join(parts)


def _best_sentence(rules: Rules, words: set[str]) -> tuple[str, str | None]:
    """The sentence nearest to the question, with its source if it is near enough."""
    shared, sentence, source = max(
        (len(stems(sentence) & words), sentence, source)
        for source, text in rules.sources.items()
        for sentence in SENTENCE_END.split(text)
    )
    return sentence, source if shared >= 2 else None
