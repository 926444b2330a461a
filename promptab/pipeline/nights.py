"""Nightly runs against their baseline nights."""

from collections.abc import Mapping
from datetime import UTC, datetime

from promptab.decision.drift import Night, find_drift
from promptab.decision.outcomes import Outcomes, groups_of, with_examples
from promptab.decision.summary import Drift, Summary
from promptab.errors import InputError
from promptab.inputs.project import Project
from promptab.store.nights import night_key, night_shares, pin_nights
from promptab.store.records import exclusive, state_folder, write_whole
from promptab.store.runs import Run, find_run, stored_runs


def drift_tonight(
    pinned: Mapping[str, Night],
    summary: Summary,
    outcomes: Mapping[str, Outcomes],
    hashes: Mapping[str, str],
) -> list[Drift]:
    nights = _nights(summary, outcomes, hashes)
    return [
        find_drift(
            name,
            night,
            pinned.get(night_key(summary, name)),
            len(nights),
            groups_of(with_examples(outcomes[name])),
        )
        for name, night in nights.items()
    ]


def pin_first_nights(project: Project, run: Run) -> None:
    if first := [drift.variant for drift in run.summary.drift if drift.baseline_run is None]:
        _pin(project, run, first)


def accept(project: Project, run_name: str | None) -> Run:
    """Make a nightly run, by default the last complete one, the baseline of its prompts."""
    nightly = (run for run in stored_runs(project) if run.summary.drift)
    run = find_run(project, run_name) if run_name else next(nightly, None)
    if run is None or not run.summary.drift:
        raise InputError("Only a complete nightly run can be a baseline. See `promptab history`.")
    _pin(project, run, [drift.variant for drift in run.summary.drift])
    return run


def claim_night(project: Project, scheduled_at: datetime) -> bool:
    """False if a nightly has started since this one was due, as when several were missed."""
    path = state_folder(project, "runs", project.name) / "last-night.txt"
    with exclusive(project, "nights"):
        now = datetime.now(UTC)
        if (
            path.exists()
            and scheduled_at.astimezone(UTC).isoformat() < path.read_text() <= now.isoformat()
        ):
            return False
        write_whole(path, now.isoformat())
    return True


def _pin(project: Project, run: Run, variants: list[str]) -> None:
    nights = _nights(run.summary, run.outcomes(), run.case_hashes())
    pin_nights(project, {night_key(run.summary, name): nights[name] for name in variants})


def _nights(
    summary: Summary, outcomes: Mapping[str, Outcomes], hashes: Mapping[str, str]
) -> dict[str, Night]:
    return {
        name: Night(
            run_id=summary.run_id,
            model=summary.setups[name].description,
            # The prompt is the same on both nights, so its examples favour neither.
            shares=night_shares(with_examples(cases), hashes),
            scoring_version=summary.scoring_version,
        )
        for name, cases in outcomes.items()
    }
