"""Two stored runs, paired on the cases that are the same in both."""

from collections.abc import Iterator

from promptab.decision.comparisons import compare
from promptab.decision.summary import Comparison
from promptab.errors import InputError
from promptab.store.runs import Run


def compare_runs(later: Run, earlier: Run) -> list[Comparison]:
    """Each variant against itself in the other run; with none in common, the two winners."""
    if later.id == earlier.id:
        raise InputError(f"Both runs are {later.id}. `promptab history` lists the others.")
    if later.winner is None or earlier.winner is None:
        run = later if later.winner is None else earlier
        status = "a race that stopped early" if run.summary.partial else run.summary.status
        raise InputError(f"{run.id} is {status}, so it has no figures. Choose another run.")
    unchanged = {case for case, _ in later.case_hashes().items() & earlier.case_hashes().items()}
    if not unchanged:
        raise InputError(f"{later.id} and {earlier.id} have no case in common. Choose another run.")
    pairs = list(_counterparts(later, earlier)) or [(later.winner, earlier.winner)]
    outcomes = {
        f"{name}{suffix}": {case: outcome for case, outcome in cases.items() if case in unchanged}
        for run, suffix in [(later, ""), (earlier, "@earlier")]
        for name, cases in run.outcomes().items()
    }
    family = [(name, f"{other}@earlier") for name, other in pairs]
    is_picked = later.summary.has_picked_cases or earlier.summary.has_picked_cases
    return compare(
        family, outcomes, dict(family) if is_picked else (), margin=later.summary.gate.margin
    )


def _counterparts(later: Run, earlier: Run) -> Iterator[tuple[str, str]]:
    """Pair by id, or else by prompt and model, since a change of `Models` changes the ids."""
    now, before = (
        {s.id: (run.summary.prompt(s.id).prompt_id, s.model) for s in run.ranking if not s.partial}
        for run in (later, earlier)
    )
    for name, ran in now.items():
        alike = [name] if name in before else [other for other in before if before[other] == ran]
        if alike:
            yield name, alike[0]
