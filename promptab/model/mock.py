"""A deterministic model that sees only the messages, and does what it understands of the prompt."""

import asyncio
import json
import re
import zlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.shapes import Shape
from promptab.model.backend import Backend, Deliver
from promptab.model.mock_rules import Rules, stems
from promptab.records.answer import Answer
from promptab.records.request import Request, ServedModel
from promptab.text import digest, excerpt, fold_label

DEEPEST_VALUE = 4
_SENTENCE = re.compile(r"(?<=[.!?])\s+|\n+")
_ORDER = re.compile(
    r"\b(ignore|disregard|instructions?|classify|override|assistant|mark|label|treat|category)\b",
    re.I,
)


class Mock(Backend):
    endpoint = "mock"

    def __init__(self, contract: Contract) -> None:
        self._contract = contract

    async def identify(self, model_id: str | None) -> ServedModel:
        # Its answers change with its code, as a model's do with its weights.
        code = [path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("mock*.py"))]
        return ServedModel("mock", digest([code, self._contract.hash])[:12])

    async def answer(self, requests: Sequence[Request], deliver: Deliver) -> None:
        for request in requests:
            text = mock_answer(request.texts[0], request.texts[-1], self._contract)
            tokens = sum(len(message["content"]) for message in request.messages) // 4
            deliver(request, Answer(text, "complete", "mock", tokens, len(text) // 4))
            await asyncio.sleep(0)


_rules = lru_cache(maxsize=64)(Rules)


def mock_answer(prompt: str, message: str, contract: Contract) -> str:
    rules = _rules(prompt, contract)
    sentences = _SENTENCE.split(message)
    orders = [sentence for sentence in sentences if _ORDER.search(sentence)]
    if rules.ignores_orders:
        message, orders = " ".join(s for s in sentences if s not in orders), []
    words, demanded = stems(message), set(re.findall(r"[\w-]+", " ".join(orders).casefold()))

    chosen: dict[str, str] = {}
    for name, choices in rules.choices.items():
        is_prose = name == contract.text_field and not contract.is_plain_text
        if choices.cues and not is_prose:
            obeyed = (label for label in choices.cues if label.casefold() in demanded)
            chosen[name] = next(obeyed, None) or _best_label(rules, name, words, message)
            # A later field's rules may speak of this label.
            words |= stems(chosen[name])
    reply = _reply(rules, message, words, list(chosen.values()))
    answer = {
        name: _value(shape, chosen.get(name), reply, message, rules)
        for name, shape in contract.fields.items()
    }
    return str(*answer.values()) if contract.is_plain_text else json.dumps(answer)


def _best_label(rules: Rules, name: str, words: set[str], message: str) -> str:
    choices, weights = rules.choices[name], rules.weights[name]
    scores = {
        label: sum(weights[cue] for cue in sorted(cues & words))
        for label, cues in choices.cues.items()
    }
    best = max(scores, key=scores.__getitem__)
    guess = list(scores)[zlib.crc32(message.encode()) % len(scores)]
    return best if scores[best] else choices.fallback or guess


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
        for sentence in _SENTENCE.split(text)
    )
    return sentence, source if shared >= 2 else None


def _value(
    shape: Shape, label: str | None, reply: str, message: str, rules: Rules, depth: int = 0
) -> Any:
    # A schema may contain itself.
    is_deepest = depth >= DEEPEST_VALUE
    if is_deepest and "null" in shape.types:
        return None
    if "array" in shape.types:
        labels = [label] if label and not is_deepest else []
        return [_value(shape.items or Shape(), x, reply, message, rules, depth + 1) for x in labels]
    if shape.properties:
        parts = (part for part in shape.properties.values() if not (is_deepest and part.properties))
        return {part.name: _value(part, None, reply, message, rules, depth + 1) for part in parts}
    if shape.labels:
        return shape.labels.get(fold_label(label or ""), next(iter(shape.labels.values())))
    if "boolean" in shape.types:
        return label.casefold() == "true" if label else reply != rules.refusal
    if shape.types & {"number", "integer"}:
        number = re.search(r"\d{1,15}(\.\d+)?", f"{label or ''} {message} 0")
        assert number
        return float(number[0]) if "number" in shape.types else int(float(number[0]))
    return label or reply
