"""The promotion record: a history that only grows, in a text file for git."""

import json
import math
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import Field

from promptab.decision.basis import Basis
from promptab.decision.record import Record
from promptab.decision.summary import Fate, Setup, Summary
from promptab.inputs.files import Files
from promptab.records.variant import Variant
from promptab.store.records import read_record, write_whole
from promptab.text import digest

SUFFIX = ".champion.json"
VERSION: Final = 2


class Evidence(Record):
    """What a variant was evaluated on. Version 1 did not store the parts that may be None."""

    run_id: str
    prompt: Variant
    dataset_hash: str
    holdout_hash: str | None = None
    contract_hash: str
    scoring_version: int = 1
    check_modules: dict[str, str] | None = None
    setup: Setup
    judge: Setup | None = None

    @staticmethod
    def of(summary: Summary, variant_id: str) -> "Evidence":
        return Evidence(
            run_id=summary.run_id,
            prompt=summary.prompt(variant_id),
            dataset_hash=summary.dataset_hash,
            holdout_hash=summary.exposure and summary.exposure.holdout_hash,
            contract_hash=summary.contract_hash,
            scoring_version=summary.scoring_version,
            check_modules=summary.check_modules,
            setup=summary.setups[variant_id],
            judge=summary.judge,
        )


class _Entry(Record, extra="allow"):
    """An entry keeps the keys that it was written with, known to this release or not."""

    version: int = 1
    by: str
    at: datetime
    # Each seal covers the one before, so it shows an accidental edit and a bad merge alike.
    seal: str = ""

    def seal_after(self, previous: str) -> str:
        # Version 1 left defaults out, which a release that lacks the key could not reproduce.
        content = self.model_dump(
            mode="json", exclude={"seal"}, exclude_unset=True, exclude_defaults=self.version == 1
        )
        return digest([previous, json.dumps(content, sort_keys=True)])

    def sealed(self, previous: str) -> Self:
        whole = self.model_validate(self.model_dump() | {"version": VERSION})
        return whole.model_copy(update={"seal": whole.seal_after(previous)})


class Promotion(Evidence, _Entry, extra="allow"):
    action: Literal["promote"] = "promote"
    basis: Basis
    reason: str | None
    allowed_forbidden: bool
    # Against the champion before it.
    comparison: dict[str, Any] | None
    prompt_hash: str
    pass_rate: float
    forbidden_found: dict[str, list[str]]
    # Whether every case had a message, and the name that their file gives it.
    needs_message: bool = True
    message_column: str | None = None
    excluded_cases: list[str] = []
    # Of the cases that the champion before it was judged on.
    dropped_cases: dict[str, Fate] = {}
    outcomes: dict[str, int | float]
    # Those of its example cases, which the pass rate leaves out.
    example_outcomes: dict[str, int | float] = {}
    case_hashes: dict[str, str] | None = None
    # How many versions had run on these cases, and a short hash of each, between spaces.
    versions_tried: int | None = None
    versions: str = ""
    # The pass rate that promotions as no worse have lost so far, less later gains.
    given_up: float = 0
    # The yes of `confirm` that the basis rests on.
    confirmation: dict[str, Any] | None = None
    # As in the run's summary, with the `status` checked or unchecked. None without a judge.
    judge_check: dict[str, Any] | None = None


class Rollback(_Entry):
    action: Literal["rollback"] = "rollback"
    restored: str


Entry = Annotated[Promotion | Rollback, Field(discriminator="action")]


class ChampionRecord(Record, extra="allow"):
    version: Literal[1, 2] = VERSION
    history: list[Entry] = []

    @property
    def reigns(self) -> list[Promotion]:
        """The champion last, and before it those that a rollback would restore."""
        stack: list[Promotion] = []
        for entry in self.history:
            if isinstance(entry, Rollback) or entry.basis == "renewed":
                stack = stack[:-1]
            if isinstance(entry, Promotion):
                stack.append(entry)
        return stack

    @property
    def champion(self) -> Promotion | None:
        return next(reversed(self.reigns), None)

    def extended(self, entry: Promotion | Rollback) -> "ChampionRecord":
        last = self.history[-1].seal if self.history else ""
        history = [*self.history, entry.sealed(last)]
        return self.model_copy(update={"version": VERSION, "history": history})

    def faults(self) -> Iterator[str]:
        last = ""
        for number, entry in enumerate(self.history, 1):
            if isinstance(entry, Promotion):
                total = entry.pass_rate * len(entry.outcomes)
                if entry.prompt.hash != entry.prompt_hash:
                    yield f"in entry {number}, the prompt's text does not have the recorded hash"
                if not math.isclose(math.fsum(entry.outcomes.values()), total, abs_tol=1e-6):
                    yield f"in entry {number}, the outcomes do not give the recorded pass rate"
            if entry.seal_after(last) != entry.seal:
                yield f"entry {number} was changed, or no longer follows the entry that it followed"
            last = entry.seal


def record_path(config: Path) -> Path:
    return config if config.name.endswith(SUFFIX) else config.with_name(config.stem + SUFFIX)


def read_champions(files: Files, config: Path) -> ChampionRecord:
    path = record_path(config)
    return read_record(ChampionRecord, files, path) if files.exists(path) else ChampionRecord()


def write_champions(record: ChampionRecord, config: Path) -> None:
    # An earlier entry must gain no key, since its seal covers the keys that it has.
    write_whole(record_path(config), record.model_dump_json(indent=2, exclude_unset=True) + "\n")
