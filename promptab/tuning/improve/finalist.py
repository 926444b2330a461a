"""A finalist before and after the question: whether it is worth a try, and its file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from promptab.decision.comparisons import compare
from promptab.decision.outcomes import scored_outcomes
from promptab.decision.statistics import chance_of_at_most
from promptab.decision.summary import Comparison
from promptab.errors import StorageError
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.inputs.prompts.files import read_prompt
from promptab.records.case import Case
from promptab.records.variant import Variant
from promptab.store.records import state_folder, write_whole
from promptab.text import counted, digest, listing
from promptab.tuning.improve.budget import GROUPS_COMPARED
from promptab.tuning.improve.search import Search, cases_in
from promptab.tuning.parts import parts_of
from promptab.tuning.prompt_file import as_variant, save_new

# A lead that luck gives more often than this is not worth a try.
MOST_LUCK = 0.25


def compared_on_working(search: Search, finalist: Variant, rival: Variant) -> Comparison:
    """Score both on the critical cases and on some more, and count on all that both have."""
    pair = [finalist, rival]
    search.score(pair, [case for case in search.cases if case.critical])
    groups = search.groups_for([finalist])[:GROUPS_COMPARED]
    search.score(pair, cases_in(search.affordable(pair, groups)))
    outcomes = {
        prompt.id: scored_outcomes(result for _, result in sorted(search.known(prompt).items()))
        for prompt in pair
    }
    return compare([(finalist.id, rival.id)], outcomes, partial=outcomes)[0]


def why_not_worth_a_try(found: Comparison, cases: list[Case], margin: float | None) -> str | None:
    broken = set(found.broken_cases)
    if critical := [case.id for case in cases if case.critical and case.id in broken]:
        return f"The finalist breaks a critical case ({listing(critical)}), so no try was used."
    if margin is None:
        is_promising = chance_of_at_most(found.broken, found.fixed + found.broken) <= MOST_LUCK
    else:
        is_promising = found.difference > -margin
    if is_promising:
        return None
    return (
        f"The finalist fixed {found.fixed:,} and broke {found.broken:,} of "
        f"{counted(found.cases, 'working case')}, which shows no promise, so no try was used."
    )


def as_file(search: Search, finalist: Variant, method: str) -> Variant:
    """Return it as its file will load, with its origin in the front matter."""
    project, parent = search.project, search.parent
    origin: dict[str, object] = {"parent": parent.prompt_id, "method": method}
    origin |= {"cases_shown": "; ".join(finalist.cases_shown)} if finalist.cases_shown else {}
    parts = parts_of(finalist, search.cases[0])
    # The parent's date and notes are not true of it.
    notes = "Found on the mock, which is no evidence." if project.is_mock else None
    like = parent.model_copy(update={"date": None, "notes": notes, "cases_shown": ()})
    parts = replace(parts, settings=origin | parts.settings)
    made = as_variant(project, parts, like, is_text=not finalist.messages)
    assert made.fingerprint == finalist.fingerprint
    return Variant.of(made, f"{Path(made.file).stem}_{method}", made.model)


def save(project: Project, prompt: Variant, method: str) -> tuple[Path, Variant]:
    """Write it as a new file, and return that with the variant that a run will find there."""
    try:
        path = save_new(project, prompt, method)
    except StorageError as error:
        # A search without a cache may never find it again.
        name = f"{prompt.prompt_id}{Path(prompt.file).suffix}"
        kept = state_folder(project, "improve", digest(prompt.source)[:12]) / name
        write_whole(kept, prompt.source)
        raise StorageError(
            f"{error} The finalist was confirmed, and is kept as {shown(kept)}, "
            "which you can also copy to the prompt folder."
        ) from error
    saved = Variant.of(read_prompt(project, path), path.stem, prompt.model)
    assert saved.fingerprint == prompt.fingerprint
    return path, saved


def next_steps(project: Project, saved: Variant, margin: float | None) -> Iterator[str]:
    if project.is_mock:
        yield "Next: start your model server, and run `promptab improve` without the mock."
        return
    steps = [f"`promptab run`, then `promptab promote --variant {saved.id}`"]
    if margin is not None and project.settings.gate.margin is None:
        steps.insert(0, f"set Gate.Margin to {margin:g}")
    if project.settings.experiment.prompt_files is not None:
        steps.insert(0, f"add {saved.file} to Experiment.PromptFiles")
    yield f"Next: {', then '.join(steps)}."
