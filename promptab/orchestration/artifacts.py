"""What a run shows in Prefect's UI. The keys are stable, so that each forms a history."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast
from uuid import UUID

import httpx
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)

from promptab.inputs.project import DEFAULT_CONFIG
from promptab.model.meter import Progress
from promptab.reports import edits, formats, sections, views
from promptab.reports.blocks import Block, Facts
from promptab.reports.markdown import as_markdown, inert
from promptab.store.records import write_whole
from promptab.store.runs import Run

SECONDS_BETWEEN_UPDATES = 2


def publish(run: Run) -> None:
    """Write the HTML report beside the Parquet files, and make the artifacts."""
    summary = run.summary
    write_whole(run.folder / "report.html", formats.render(run, "html"))
    files = Facts([(path.name, str(path)) for path in sorted(run.folder.iterdir())])

    def show(subject: str, blocks: Iterable[Block], caption: str) -> None:
        publish_blocks(run.folder.parent.name, subject, blocks, caption)

    mock = " (mock)" if summary.mode == "mock" else ""
    show("results", [*sections.overview(summary), files], f"Run {run.id}{mock}")
    changes = [*edits.details(summary, edits.notes_of(run))]
    if run.winner:
        show("failing-cases", views.failing_cases(run), f"Each with its reason{mock}")
        ranking = [*sections.leaderboard(summary), *sections.comparisons(summary)]
        show("leaderboard", [*changes, *ranking], f"{run.winner} leads{mock}")
    # A race that stopped early has no leaderboard to hold them.
    gate = [*sections.conclusion(summary), *(changes if summary.partial else ())]
    show("gate", gate, f"{summary.status.capitalize()}{mock}")


def publish_blocks(experiment: str, subject: str, blocks: Iterable[Block], caption: str) -> None:
    create_markdown_artifact(as_markdown(blocks), _key(experiment, subject), inert(caption))


@contextmanager
def progress_artifact(experiment: str, progress: Progress) -> Iterator[None]:
    artifact = cast(UUID, create_progress_artifact(0, _key(experiment, "progress")))

    is_heard = True

    def update() -> None:
        nonlocal is_heard
        share = progress.done / max(progress.total, progress.done, 1)
        try:
            if is_heard:
                update_progress_artifact(artifact, 100 * share, str(progress))
        except httpx.HTTPError:
            # A run is worth more than its progress bar.
            is_heard = False

    with progress.watched(update, SECONDS_BETWEEN_UPDATES):
        yield
    update()


def _key(experiment: str, subject: str) -> str:
    own = "" if experiment == Path(DEFAULT_CONFIG).stem else experiment.lower()
    return re.sub("[^a-z0-9]+", "-", f"promptab-{own}-{subject}")
