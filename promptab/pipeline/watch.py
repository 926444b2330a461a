"""Running a project again on each save, with each case's result as soon as it is known."""

import time
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from promptab.inputs.experiment import Experiment
from promptab.inputs.functions import code_hashes
from promptab.inputs.project import Project, locate_config, open_project
from promptab.inputs.watched import Stamps, WatchedFiles
from promptab.model.meter import Progress
from promptab.pipeline import stages
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import assemble, load_experiment, load_lineup
from promptab.pipeline.runner import Runner
from promptab.pipeline.stream import Stream
from promptab.pipeline.trial import Shares, latest_shares
from promptab.records.call import Call, Result, passed
from promptab.store.runs import Run

# A save counts once two polls in a row agree, since an editor may write a file in several steps.
POLL_SECONDS = 0.02
# The rest between polls, as a multiple of the time that one takes. Cases may include many files.
LEAST_REST = 10
# Of the passes that a save stopped, so many may await their calls. Else quick saves would pile up.
MOST_STOPPED_PASSES = 3


class CaseResult(NamedTuple):
    """All the repeats of one case under one variant."""

    results: list[Result]
    # The share that passed, now and in the last stored run that had the case.
    share: float
    was: float | None


class Watch:
    def __init__(self, config: Path | None, live: bool | None, options: Options) -> None:
        self._config, self._live, self._options = locate_config(config), live, options
        self._files = WatchedFiles()
        self._polled: Stamps = {}
        self._saved: list[Path] = []
        self._next_poll = 0.0
        # As last loaded, and as last stored.
        self._whole: Experiment | None = None
        self._stored: Experiment | None = None
        # Fixed by the first pass, so that a case stays in view once it is fixed.
        self._failed: set[str] | None = None
        self._shares: Shares | None = None
        # By case, the last pass in which it flipped.
        self._flips: dict[str, int] = {}
        self._passes = 0
        self._under_way: list[Stream] = []

    def await_save(self) -> list[Path]:
        while not (self._saved or self._poll()):
            time.sleep(POLL_SECONDS)
        return self._saved

    def run(self, progress: Progress, show: Callable[[CaseResult], None]) -> Run | None:
        """Make one pass and store it. None if a newer save stopped it."""
        self._passes += 1
        experiment = self._load()
        if self._shares is None:
            self._shares = latest_shares(experiment)
        shares, seen = self._shares, Shares()

        def note(results: list[Result]) -> None:
            place = results[0].variant.id, results[0].case.id
            seen[place] = share = fmean(map(passed, results))
            if share != shares.get(place, share):
                self._flips[place[1]] = self._passes
            show(CaseResult(results, share, shares.get(place)))

        runner = Runner(experiment, replace(self._options, progress=progress))
        current = self._start(Stream(runner, self._urgency(shares), self._edited(experiment), note))
        while not (wait([current.evaluation], POLL_SECONDS).done or self._poll()):
            pass
        # The first new answer has dropped all the stored ones, so once is enough.
        if progress.done:
            self._options = replace(self._options, fresh=False)
        if self._saved:
            runner.stop()
            return None
        evaluation = current.evaluation.result()
        run = stages.store(evaluation, stages.rank(evaluation))
        shares |= seen
        self._stored = experiment if run.winner else None
        return run

    def close(self) -> None:
        """Cancel the calls in flight."""
        for each in self._under_way:
            each.runner.close()

    def _start(self, stream: Stream) -> Stream:
        stopped = [each for each in self._under_way if not each.evaluation.done()]
        for each in stopped[:-MOST_STOPPED_PASSES]:
            each.runner.close()
        self._under_way = [*stopped[-MOST_STOPPED_PASSES:], stream]
        stream.start()
        return stream

    def _poll(self) -> bool:
        """Whether a save has been seen."""
        if (began := time.monotonic()) < self._next_poll:
            return False
        before, self._polled = self._polled, self._files.changes()
        self._next_poll = began + LEAST_REST * (time.monotonic() - began)
        self._saved = list(before) if before == self._polled else []
        return bool(self._saved)

    def _load(self) -> Experiment:
        """Read again only the prompts, if nothing else was saved."""
        self._saved, self._polled = [], {}
        changes, whole = self._files.changes(), self._whole
        if whole and changes.keys() <= _prompt_paths(whole):
            self._files.stamps |= changes
            cases = whole.contract, whole.dataset
            whole = assemble(whole.project, load_lineup(whole.project), cases, earlier=whole)
        else:
            self._whole = self._stored = None
            whole = load_experiment(self._open())
        self._whole, trial = whole, self._options.trial
        if trial.failed and self._failed is None:
            self._failed = trial.failed_cases(whole)
        return trial.narrow(whole, self._failed)

    def _open(self) -> Project:
        self._files = files = WatchedFiles()
        files.watch(self._config)
        project = replace(open_project(self._config, live=self._live), files=files)
        # The user's code is read past `Project.files`.
        functions = [model.llm.function for model in project.models.values()]
        for written in filter(None, [*project.settings.contract.checks, *functions]):
            files.watch(project.path(written.rpartition(":")[0] or written))
        for name in code_hashes(project):
            files.watch(project.path(name))
        return project

    def _edited(self, experiment: Experiment) -> set[str]:
        """The variants whose results may differ from those of the last stored pass."""
        if experiment.dataset.expects_nothing:
            return set()
        before = self._stored.lineup.variants if self._stored else []
        return {v.id for v in experiment.lineup.variants if v.role == "variant" and v not in before}

    def _urgency(self, shares: Shares) -> Callable[[Call], tuple[int, float]]:
        """Order calls so that the cases that flipped last go first, and then those that fail."""
        flips = self._flips.copy()
        return lambda call: (
            -flips.get(call.case.id, 0),
            shares.get((call.variant.id, call.case.id), 0.5),
        )


def _prompt_paths(experiment: Experiment) -> set[Path]:
    folder = experiment.project.prompt_directory
    prompts = {folder / variant.file for variant in experiment.lineup.variants}
    return {folder, *prompts}.difference(experiment.dataset.files)
