"""gepa's adapter: scoring through the search, and asking the `Optimizer` model for proposals."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from gepa.core.adapter import EvaluationBatch, ProposalFn
from gepa.strategies.instruction_proposal import InstructionProposalSignature as Signature

from promptab.errors import InputError
from promptab.model.gaps import ContextTooSmall
from promptab.records.call import Result, passed
from promptab.records.case import Case
from promptab.scoring.reading import Unreadable, final_part
from promptab.tuning.improve.rewrite.feedback import feedback_on, shortened
from promptab.tuning.improve.rewrite.instructions import Candidate, Dropped, Instructions
from promptab.tuning.improve.search import Search

FAILURES_SHOWN = 8
TOO_LONG = "did not fit the model's context window"
# It follows gepa's own request.
LIMITS = (
    "Keep what already works, and the form of the answer. Write general rules, and quote no "
    "input or long answer from the examples. Use at most {length:,} characters."
)

Batch = EvaluationBatch[Result, None]
Failures = Mapping[str, Sequence[Mapping[str, Any]]]


class Adapter:
    def __init__(self, search: Search) -> None:
        self._search, self.instructions = search, Instructions(search)
        self.failures_shown, self.proposals = FAILURES_SHOWN, 0
        # By the reason.
        self.dropped: Counter[str] = Counter()
        # gepa logs an error in a proposal and goes on, so it is kept here to be raised later.
        self.error: Exception | None = None
        self.propose_new_texts: ProposalFn | None = self._propose_or_keep_error
        self._times_asked: Counter[str] = Counter()

    def evaluate(
        self, batch: list[Case], candidate: Candidate, capture_traces: bool = False
    ) -> Batch:
        prompt = self.instructions.prompt(candidate)
        try:
            results = [*self._search.score([prompt], batch)[0].values()]
        except ContextTooSmall:
            if prompt is self._search.parent:
                raise
            self.dropped[TOO_LONG] += 1
            return Batch([None] * len(batch), [0.0] * len(batch))
        return Batch([None] * len(batch), [*map(passed, results)], results)

    def make_reflective_dataset(
        self, candidate: Candidate, eval_batch: Batch, components_to_update: list[str]
    ) -> Failures:
        results = [{"result": result} for result in eval_batch.trajectories or ()]
        return dict.fromkeys(components_to_update, results)

    def _propose_or_keep_error(
        self, candidate: Candidate, reflective_dataset: Failures, components_to_update: list[str]
    ) -> dict[str, str]:
        """gepa scores nothing if no text is returned."""
        [place] = components_to_update
        failures = [failure["result"] for failure in reflective_dataset[place]]
        try:
            return {place: self._propose(candidate, place, failures)}
        except Dropped as reason:
            self.dropped[str(reason)] += 1
        except ContextTooSmall:
            self.failures_shown = max(len(failures) // 2, 1)
            if len(failures) == 1 and not self.proposals:
                self.error = InputError(
                    "Optimizer's context window is too small for the instructions and one failure. "
                    "Give that model a larger window, or lower Optimizer.MaxTokens."
                )
        except Exception as error:
            self.error = error
        return {}

    def _propose(self, candidate: Candidate, place: str, failures: list[Result]) -> str:
        self._search.status = f"asking for proposal {self.proposals + 1:,}"
        instructions = self.instructions
        instructions.note_shown(result.case for result in failures)
        request = {
            "current_instruction_doc": candidate[place],
            "dataset_with_feedback": [feedback_on(instructions.renderer, r) for r in failures],
            "prompt_template": self._template(candidate, place),
        }
        text = Signature.run(self._reflect, request)["new_instruction"]
        instructions.check(candidate, place, text)
        return text

    def _reflect(self, prompt: str | list[dict[str, Any]]) -> str:
        assert isinstance(prompt, str)
        # A request that comes up again is a new draw, and not the answer that did not help.
        answer = self._search.ask([{"role": "user", "content": prompt}], self._times_asked[prompt])
        self._times_asked[prompt] += 1
        self.proposals += 1
        text = answer.text.strip() if answer.ending == "complete" else ""
        with suppress(Unreadable):
            # Within the fence, a mark such as </think> belongs to the instructions.
            text = text if text.startswith("```") else final_part(text)
        if answer.ending == "cut_off" or (text.count("```") == 1 and not text.endswith("```")):
            raise Dropped("ended early (see Optimizer.MaxTokens)")
        return text

    def _template(self, candidate: Candidate, place: str) -> str:
        instructions = self.instructions
        parts = [LIMITS.format(length=instructions.longest(place))]
        if names := ", ".join(instructions.variables(instructions.original[place]).values()):
            parts.append(f"It is a template. Keep each of its variables, and add none: {names}.")
        if others := "\n\n".join(text for key, text in candidate.items() if key != place):
            parts.append(f"The assistant is also told this, which stays:\n{shortened(others)}")
        return "\n\n".join([Signature.default_prompt_template, *parts])
