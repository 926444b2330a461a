"""The stored summary of a run. Every report draws on it, so no two can disagree."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from promptab.decision.floors import is_under, told_apart
from promptab.decision.holdout import Exposure
from promptab.decision.judge_check import JudgeCheck
from promptab.decision.outcomes import Outcome
from promptab.decision.record import Record
from promptab.inputs.experiment import Selection, Trigger
from promptab.records.variant import Variant
from promptab.scoring.version import SCORING_VERSION
from promptab.text import counted, percent

Verdict = Literal["better", "worse", "inconclusive"]
Fate = Literal["removed", "excluded", "edited", "possibly edited"]
HOW_TO_EXPECT = (
    "To score the answers, give each case an Expected<Field> column such as ExpectedAnswer, "
    "MustContainKeywords or Criteria, or map a column of yours to one in Experiment.Columns."
)


class Reason(Record):
    reason: str
    count: int
    case_id: str
    note: str


class Slice(Record):
    # "tag", "expected <field>" or "column <name>".
    by: str
    value: str
    cases: int
    pass_rate: float


class Standing(Record):
    """How one variant or baseline did."""

    id: str
    name: str
    role: Literal["variant", "baseline"]
    model: str
    # Dropped from a race, so measured on only some of the cases.
    partial: bool
    cases: int
    passed: int | float
    pass_rate: float
    interval: tuple[float, float] | None
    structured_output_rate: float
    field_accuracy: dict[str, float]
    keyword_coverage: float
    safety_pass_rate: float
    rubric_scores: dict[str, float]
    average_latency_ms: float
    unqueued_latency_ms: float
    p50_latency_ms: float
    p95_latency_ms: float
    prompt_tokens: int | None
    completion_tokens: int | None
    cost: float | None
    # The part of `cost` that is the judge's.
    judge_cost: float | None = None
    flaky_cases: list[str]
    failed_critical_cases: list[str]
    reasons: list[Reason]
    slices: list[Slice]
    # The floors that it misses.
    shortfalls: list[str] = []
    # By case: its own examples and their groups, which the figures above leave out.
    examples: dict[str, Outcome] = {}


class Comparison(Record):
    """Two variants, paired by case. A partial one gets no interval or p-value."""

    variant: str
    baseline: str
    cases: int
    # How many groups the cases were tested as, if fewer.
    groups: int | None = None
    fixed: int
    broken: int
    difference: float
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    verdict: Verdict = "inconclusive"
    smallest_detectable: float | None = None
    # With `Gate.Margin`: the margin, the largest loss that the cases allow, and whether the loss
    # is shown to be under the margin.
    margin: float | None = None
    largest_loss: float | None = None
    no_worse: bool | None = None
    # If not: about how many cases would show it. None if no number would.
    cases_needed: int | None = None
    fixed_cases: list[str]
    broken_cases: list[str]
    broken_by_check: dict[str, list[str]]
    # Of either side's example cases, which the counts leave out.
    broken_examples: list[str] = []

    @property
    def all_broken(self) -> list[str]:
        return [*self.broken_cases, *self.broken_examples]

    @property
    def net_gain(self) -> float:
        """The difference, with each broken example case as a whole case lost."""
        lost = len(self.broken_examples)
        return (self.difference * self.cases - lost) / max(self.cases + lost, 1)


class Drift(Record):
    """A prompt tonight against its baseline night, on the cases that are unchanged."""

    variant: str
    baseline_run: str | None = None
    cases: int = 0
    difference: float = 0
    fixed_cases: list[str] = []
    broken_cases: list[str] = []
    p_value: float | None = None
    level: float | None = None
    dropped: bool = False
    # The baseline night's model, if tonight's is another.
    model_was: str | None = None


class SincePromotion(Record):
    """A run against the champion's entry in the promotion record."""

    # The id under which the champion's text ran, if it could.
    ran_as: str | None
    # Why the champion did not run as it was promoted.
    model_changes: list[str]
    scoring_changes: list[str]
    # With no such change, it is shown worse than its recorded outcomes all the same.
    has_dropped: bool
    # Another release scored the record, and its run is not there to be scored again.
    has_other_rules: bool = False
    cases_changed: bool
    # Of the cases that the champion was judged on.
    dropped_cases: dict[str, Fate]
    # The pass rate that promotions as no worse have lost so far, less later gains.
    given_up: float = 0
    # Against the recorded outcomes, on the cases that are unchanged.
    comparisons: list[Comparison]

    @property
    def compares_with_record(self) -> bool:
        """Whether the recorded outcomes, and not the champion in this run, are what to match."""
        return bool(self.model_changes) or self.has_dropped

    @property
    def explanation(self) -> str:
        """Why the recorded outcomes are what to match."""
        why = "; ".join(self.model_changes) or (
            "it does worse under the same settings, so the model may have changed unannounced"
        )
        rules = "another release scored its record, and its run is not here to be scored again"
        also = "; ".join([*self.scoring_changes, *[rules] * self.has_other_rules])
        return f"The champion did not run as it was promoted: {why}." + (
            f" The scoring differs too, which may move the outcomes: {also}." if also else ""
        )


# Unknown keys are kept, since the promotion record seals those that a later release wrote.
class Setup(Record, extra="allow"):
    """All that decides a variant's answers besides its text."""

    model: str
    identity: str
    settings: dict[str, Any]
    # Whether the identity pins the weights.
    is_exact: bool = False
    # Of the schema with its keys in order, where it is sent.
    schema_hash: str | None = None
    tools_hash: str | None = None
    # The body of each request, less its messages.
    parameters: dict[str, Any] | None = None
    # The model by which the answers' meaning was compared, if it was.
    embedding: "Setup | None" = None

    @property
    def description(self) -> str:
        return f"{self.model} {self.identity}".strip()


class Previous(Record):
    """An edited variant as it last ran. Its prompt's id is the variant's, then `@previous`."""

    run_id: str
    prompt: Variant
    setup: Setup | None
    # Before and after the edit, on the cases that are compared.
    pass_rates: tuple[float, float]
    # Whatever else has changed between the two runs, or limits the comparison.
    remarks: list[str] = []


class Calls(Record):
    sent: int = 0
    cached: int = 0
    # Of a judge or an embedding model, cached calls included. None if unknown.
    prompt_tokens: int | None = Field(None, exclude_if=lambda count: count is None)
    completion_tokens: int | None = Field(None, exclude_if=lambda count: count is None)
    cost: float | None = Field(None, exclude_if=lambda cost: cost is None)


class CaseAnswers(Record):
    """The start of a case's message, and of each variant's answer to it."""

    case_id: str
    message: str
    answers: dict[str, str]


class GateVerdict(Record):
    floor: float
    margin: float | None = None
    reasons: list[str] = []


class Summary(Record):
    version: Literal[1, 2] = 2
    run_id: str
    status: Literal["passed", "failed", "incomplete", "unscored"]
    winner: str | None = None
    # Those that only latency or the id puts behind the winner.
    tied_on_quality: list[str] = []
    mode: Literal["live", "mock"]
    provider: str
    model: str
    endpoint: str
    # By entry of `Models`, or `Llm`.
    endpoints: dict[str, str] = {}
    results_path: str = ""
    calls: Calls
    judge_calls: Calls | None = None
    embedding_calls: Calls | None = None
    unanswered: int = 0
    unanswered_cases: list[str] = []
    # Why the run is incomplete.
    failure: str | None = None
    gate: GateVerdict
    variants: list[Standing] = []
    # The first cases of an unscored run, in which nothing is expected.
    answers: list[CaseAnswers] = []
    comparisons: list[Comparison] = []
    # With `Gate.Margin` and no champion: each other variant against the winner.
    against_winner: list[Comparison] = []
    # Each changed prompt against its previous version: the commit's parent, or its last run.
    edits: list[Comparison] = []
    # In a manual run, what each of `edits` is compared with, by variant.
    previous: dict[str, Previous] = {}
    # In a manual run, each new prompt against the one in this run that it was likely copied from.
    copies: list[Comparison] = []
    drift: list[Drift] = []
    # Only in a complete run on a model, in a project with a champion.
    since_promotion: SincePromotion | None = None

    exposure: Exposure | None = None
    judge_check: JudgeCheck | None = None

    # On some of the cases or variants, so never evidence for a promotion or a trend.
    trial: bool = False
    selection: Selection | None = None
    # Stopped by a race, once the gate was sure to fail. It then has no winner and no standings.
    partial: bool = False
    trigger: Trigger
    commit: str | None
    started_at: datetime
    seconds: float
    cases: int
    # How many independent groups the cases form. None if the run is incomplete, or did not count.
    groups: int | None = None
    repeats: int
    fields: list[str]
    text_field: str | None
    rubrics: list[str]
    # Whether any case has such keywords. A summary of version 1 does not say.
    has_keywords: bool = True
    has_forbidden_keywords: bool = True
    dataset_hash: str
    contract_hash: str
    # A summary of version 1 did not store it.
    scoring_version: int = Field(
        default_factory=lambda known: 1 if known["version"] == 1 else SCORING_VERSION
    )
    check_modules: dict[str, str] | None = None
    champion: str | None
    champion_file: str | None = None
    # Why the champion could not run, if it could not.
    champion_absence: str | None = None
    prompts: list[Variant]
    setups: dict[str, Setup]
    judge: Setup | None = None
    excluded_cases: list[str]
    skipped_files: list[str]
    remarks: list[str]

    def standing(self, variant_id: str) -> Standing:
        return next(standing for standing in self.variants if standing.id == variant_id)

    def prompt(self, variant_id: str) -> Variant:
        return next(prompt for prompt in self.prompts if prompt.id == variant_id)

    @property
    def is_on_model(self) -> bool:
        """Whether what the settings name answered, and not the mock or a function passed in."""
        is_named = any("Function" in setup.settings for setup in self.setups.values())
        return self.mode == "live" and (self.provider != "function" or is_named)

    @property
    def has_picked_cases(self) -> bool:
        """Whether a trial chose its cases by name or by outcome, so that no test is made."""
        return bool(self.selection and self.selection.is_picked)

    @property
    def gated(self) -> set[str | None]:
        """The variants that could ship, so that the run fails if one is shown worse."""
        return {self.winner, self.champion, self.champion_file}

    @property
    def verdict(self) -> str:
        """What the gate said and why, or why the run is incomplete."""
        if self.status == "unscored":
            return "Nothing is expected of these cases, so there is no verdict."
        floor, reasons = self.gate.floor, self.gate.reasons
        gate = f"{'Trial' if self.trial else 'Gate'} {self.status}"
        if self.selection:
            gate += f" on {self.cases:,} of {counted(self.selection.out_of, 'case')}"
        if self.mode == "mock":
            gate += f"{',' * self.trial} on the mock"
        if self.partial:
            stop = f"{gate}: the race stopped early, since finishing would not change that"
            return " ".join(f"{sentence}." for sentence in [stop, *reasons])
        if self.winner is None:
            return f"Incomplete, so no winner. {self.failure}"
        rate = self.standing(self.winner).pass_rate
        winner = f"the winner {self.winner} passes"
        if is_under(rate, floor):
            rate_shown, floor_shown = told_apart(rate, floor)
            verdict = f"{gate}: {winner} {rate_shown}, under the floor of {floor_shown}"
            # The first reason says the same.
            reasons = reasons[1:]
        else:
            joint = ", although" if reasons else ":"
            verdict = f"{gate}{joint} {winner} {percent(rate)}, floor {percent(floor)}"
        caveat = ["Only a full run can pass the gate"] * (self.trial and not self.gate.reasons)
        return " ".join(f"{sentence}." for sentence in [verdict, *reasons, *caveat])
