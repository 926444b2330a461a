"""Faults in an eval set that would not stop a run, but would mislead its reader."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from promptab.decision.groups import Groups, count_groups, find_groups, group_totals, members
from promptab.decision.statistics import ALPHA, least_convincing_mean, smallest_detectable
from promptab.decision.summary import HOW_TO_EXPECT
from promptab.errors import InputError
from promptab.inputs.experiment import Experiment, left_out
from promptab.inputs.prompts.text_file import opening_keys
from promptab.inputs.remarks import remarks_on, used_variables
from promptab.model.cache import CACHE_FILE, Cache
from promptab.pipeline.controls import most_controls
from promptab.pipeline.evaluation import Options
from promptab.pipeline.holdout import holdout_facts
from promptab.pipeline.label_checks import label_facts, label_warnings
from promptab.pipeline.plan import plan
from promptab.pipeline.runner import Runner
from promptab.pipeline.sample_size import family_size, planning_facts
from promptab.records.case import Case
from promptab.reports.wording import groups_sentence
from promptab.scoring.embedding import EMBEDDING
from promptab.scoring.judge import JUDGE
from promptab.scoring.keyword_search import clashing_keyword
from promptab.scoring.scorer import Scorer
from promptab.store.champion import read_champions
from promptab.text import (
    counted,
    digest,
    fold,
    fold_label,
    listing,
    percent,
    squash,
    suggestion,
)

# A shorter message, such as "help", may stand in a prompt by chance.
FEWEST_WORDS_COPIED = 5


class Findings(NamedTuple):
    warnings: list[str]
    facts: list[str]
    # Calls whose answers are stored, for the model last seen.
    stored: int
    to_send: int


def check(
    experiment: Experiment, gains: Sequence[float] = (), margin: float | None = None
) -> Findings:
    cases = experiment.dataset.cases
    messages = [fold(case.message) for case in cases]
    groups = find_groups(cases, experiment.lineup.variants)
    warnings = [
        *_repeated_messages(experiment, messages, groups),
        *_impossible_keywords(cases),
        *label_warnings(experiment),
        *_copied_cases(experiment, messages),
        *_unused_parts(experiment),
        *remarks_on(experiment),
    ]
    if experiment.dataset.expects_nothing:
        warnings.append(
            "Nothing is expected, so a run will show the answers, give no verdict and exit 2. "
            + HOW_TO_EXPECT
        )
    else:
        warnings += _too_few_cases(experiment, groups)
    facts = list(label_facts(experiment))
    if groups:
        facts.append(groups_sentence(len(cases), count_groups(len(cases), groups)))
    facts += left_out(experiment.dataset.excluded, experiment.lineup.skipped_files)
    if not experiment.dataset.expects_nothing:
        margin = margin or experiment.project.settings.gate.margin
        facts += planning_facts(experiment, groups, gains, margin)
    facts += holdout_facts(experiment)
    facts += _scoring_calls(experiment)
    with _dry_runner(experiment) as runner:
        calls = plan(experiment, runner).calls
        runner.send(calls)
        stored = {
            c.request.key for c in calls if c.request.key in runner.session(c.variant).answers
        }
    # Calls that would make the same request are sent once.
    to_send = len({call.request.key for call in calls}) - len(stored)
    return Findings(warnings, facts, len(stored), to_send)


def requests_for(experiment: Experiment, case_id: str) -> dict[str, dict[str, Any]]:
    """The body that each variant would send for one case."""
    ids = [case.id for case in experiment.dataset.cases]
    if case_id not in ids:
        raise InputError(f"There is no case {case_id}. {suggestion(case_id, ids)}")
    with _dry_runner(experiment) as runner:
        targets = runner.targets(experiment.lineup.variants)
    case = experiment.dataset.cases[place := ids.index(case_id)]
    return {
        v.id: targets[v.id].request(experiment.messages(v)[place], case_id, 0, case.tools).body
        for v in experiment.lineup.variants
    }


def _dry_runner(experiment: Experiment) -> Runner:
    """One that contacts no server and writes nothing."""
    open_cache = partial(Cache, experiment.project.state_directory / CACHE_FILE, is_read_only=True)
    return Runner(experiment, Options(offline=True, is_dry=True, open_cache=open_cache))


def _scoring_calls(experiment: Experiment) -> Iterator[str]:
    scorer = Scorer(experiment.contract)
    answers_per_case = len(experiment.lineup.variants) * experiment.repeats
    for section, model in (JUDGE, "judge"), (EMBEDDING, "embedding model"):
        if most := sum(scorer.most_questions(case, section) for case in experiment.dataset.cases):
            controls = most_controls(experiment) if section == JUDGE else 0
            calls = counted(most * answers_per_case + controls, "call")
            among = f", {controls:,} of them controls" if controls else ""
            yield f"The {model} would get up to {calls} besides{among}."


def _repeated_messages(
    experiment: Experiment, messages: list[str], groups: Groups
) -> Iterator[str]:
    alike, declared = defaultdict(list), sorted(used_variables(experiment))
    for case, message in zip(experiment.dataset.cases, messages, strict=True):
        context = (case.history, case.tools, [case.values.get(name) for name in declared])
        alike[message, digest(context) if any(context) else ""].append(case)
    duplicates: list[str] = []
    conflicts: list[str] = []
    for group in (group for group in alike.values() if len(group) > 1):
        labels = {(n, fold_label(label)) for case in group for n, label in case.labels.items()}
        is_conflict = len(labels) > len(dict(labels))
        is_conflict |= {True, False} <= {case.should_refuse for case in group}
        ids = [case.id for case in group]
        if is_conflict:
            conflicts.append(" = ".join(ids[:4]))
        elif len(apart := members(ids, groups)) > 1:
            duplicates.append(" = ".join(first for first, *_ in apart[:4]))
    if duplicates:
        yield (
            "Messages that differ only in how they are typed count as evidence twice: "
            f"{listing(duplicates)}. Keep one each, or give them the same Group."
        )
    if conflicts:
        yield f"The same message has conflicting labels, so one must fail: {listing(conflicts)}."


def _impossible_keywords(cases: list[Case]) -> Iterator[str]:
    clashes: dict[tuple[tuple[str, ...], tuple[str, ...]], str | None] = {}
    found = []
    for case in cases:
        if (lists := (case.must_contain, case.forbidden)) not in clashes:
            clashes[lists] = clashing_keyword(*lists, case.id)
        if keyword := clashes[lists]:
            found.append(f'{case.id} ("{keyword}")')
    if found:
        yield f"A keyword is both required and forbidden, so no answer can pass: {listing(found)}."


def _copied_cases(experiment: Experiment, messages: list[str]) -> Iterator[str]:
    for variant in experiment.lineup.variants:
        text = fold(variant.text)
        copied = [
            case.id
            for case, message in zip(experiment.dataset.cases, messages, strict=True)
            if message.count(" ") + 1 >= FEWEST_WORDS_COPIED or len(message) >= 30
            if message.rstrip(".?!") in text
        ]
        if copied:
            yield f"{variant.id} holds the message of {listing(copied)}, which flatters its score."


def _unused_parts(experiment: Experiment) -> Iterator[str]:
    """What was written to have an effect, and has none."""
    cases, declared = experiment.dataset.cases, used_variables(experiment)
    given = {name for case in cases for name in case.variables}
    given |= {"sources" for case in cases if case.sources}
    if unseen := sorted(name for name in given if squash(name) not in declared):
        yield (
            f"No prompt uses these variables, so no model sees them: {listing(unseen)}. "
            "Write {{ name }} in the text."
        )
    if idle := experiment.idle_rubrics:
        yield f"These rubrics grade no case: {listing(idle)}. Give cases their `cases_with` column."
    for variant in experiment.lineup.variants:
        if keys := opening_keys(variant.text):
            yield (
                f"{variant.id} opens like front matter, but has none of its keys "
                f"({listing(keys, 3)}), so that part is sent. Keep remarks under `notes`."
            )


def _too_few_cases(experiment: Experiment, groups: Groups) -> Iterator[str]:
    cases, family = len(experiment.dataset.cases), family_size(experiment)
    needed = round((smallest_detectable(0, 1000, family) or 1) * 1000)
    least, units = needed / cases, count_groups(cases, groups)
    # A champion is at or above the floor, which leaves a challenger only so many cases to fix.
    room = 1 - experiment.project.settings.gate.min_pass_rate
    record = read_champions(experiment.project.files, experiment.project.config)
    if record.champion:
        room = 1 - record.champion.pass_rate
    size, task = counted(cases, "case"), f"fix {needed}, and break none. Add cases"
    if groups:
        unchanged = {case.id: 0.0 for case in experiment.dataset.cases}
        totals = group_totals(unchanged, groups)
        least = max(least, least_convincing_mean([0.0] * cases, ALPHA / family, totals))
        size += f" in {counted(units, 'group')}"
        points = f", and {least * 100:.1f} points or more in all" if needed <= units else ""
        task = f"gain in {needed} groups{points}. Add groups"
    if needed > units or least > room + 1e-9:
        yield (
            f"With {size}, no challenger can be shown better than a champion "
            f"at {percent(1 - room)}: it would have to {task}."
        )
