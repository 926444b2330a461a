"""Which two prompts to compare: the ends of the last edit, or a variant and another."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from promptab.errors import InputError
from promptab.inputs.experiment import Lineup
from promptab.records.variant import Variant
from promptab.reports.prompt_diff import baseline_of
from promptab.store.runs import Run
from promptab.text import listing, suggestion

CHAMPION = "champion"


class Pair(NamedTuple):
    before: Variant
    after: Variant
    # The other variants that were edited as lately.
    others: Sequence[str] = ()


class _LastEdit(NamedTuple):
    # In runs. -1 if the newest run still has the old prompt.
    age: int
    broken: int
    pair: Pair


def find_pair(lineup: Lineup, runs: Sequence[Run], name: str | None, against: str | None) -> Pair:
    """`runs` are those that count, newest first."""
    variants = [variant for variant in lineup.variants if variant.role == "variant"]
    variants = _named(variants, name) if name else variants
    edits = [edit for v in variants if not against and (edit := _last_edit(v, runs))]
    if edits:
        first, *rest = sorted(edits, key=lambda edit: (edit.age, -edit.broken))
        return first.pair._replace(others=[e.pair.after.id for e in rest if e.age == first.age])
    if not against and not lineup.champion:
        raise InputError(
            f"No stored run has an earlier text of {name or 'any prompt'}, and there is no "
            "champion to compare with. Run, edit the prompt and try again, with --mock if the runs "
            "had it. To compare two files, use `promptab blame NEW --against OLD`."
        )
    bases = _bases(lineup, against or CHAMPION)
    pairs = [
        Pair(before, after)
        for after in variants
        for before in bases
        if before.fingerprint != after.fingerprint
        # A prompt that runs on several models is compared on the same one.
        if len(bases) == 1 or before.model == after.model
    ]
    if not pairs:
        raise InputError(
            f"Nothing to blame: {name or 'every prompt'} is the same as {bases[0].id}."
        )
    return _likeliest(pairs, lineup, runs)


def _named(variants: Sequence[Variant], name: str) -> list[Variant]:
    """By its id, or by its prompt's id or file, which may run on several models."""
    found = [variant for variant in variants if variant.id == name] or [
        v for v in variants if v.prompt_id == name or Path(v.file).name == Path(name).name
    ]
    if not found:
        raise InputError(
            f"There is no variant {name}. {suggestion(name, [v.id for v in variants])}"
        )
    return found


def _bases(lineup: Lineup, name: str) -> list[Variant]:
    if name != CHAMPION or (not lineup.champion and any(v.id == name for v in lineup.variants)):
        return _named(lineup.variants, name)
    if not lineup.champion:
        why = lineup.champion_absence or "no prompt has been promoted"
        raise InputError(
            f"There is no champion to compare with: {why}. Name a variant in --against."
        )
    return _named(lineup.variants, lineup.champion)


def _likeliest(pairs: list[Pair], lineup: Lineup, runs: Sequence[Run]) -> Pair:
    """The only one, or else that of the champion's own file, or else that of the last winner."""
    by_id = {pair.after.id: pair for pair in pairs}
    for name in [lineup.champion_file, runs[0].winner if runs else None]:
        if name in by_id:
            return by_id[name]
    if len(pairs) > 1:
        raise InputError(
            f"Which variant is to be compared with {pairs[0].before.id}? "
            f"Name one of {listing([*by_id])}, as in `promptab blame {pairs[0].after.id}`."
        )
    return pairs[0]


def _last_edit(variant: Variant, runs: Sequence[Run]) -> _LastEdit | None:
    """What full runs show comes first, as it does in a run's report."""
    edits = sorted(_edits(variant, runs), key=lambda found: found[0])
    return edits[0][1] if edits else None


def _edits(variant: Variant, runs: Sequence[Run]) -> Iterator[tuple[bool, _LastEdit]]:
    """Yield each earlier prompt that a run has, and whether that run was of only some cases."""
    for age, summary in enumerate(run.summary for run in runs):
        if variant.id not in summary.setups:
            continue
        ran, is_partial = summary.prompt(variant.id), summary.trial or summary.partial
        if ran.fingerprint == variant.fingerprint:
            for edit in (edit for edit in summary.edits if edit.variant == variant.id):
                yield (
                    is_partial,
                    _LastEdit(age, edit.broken, Pair(baseline_of(edit, summary), variant)),
                )
        # A commit's run may be of another branch.
        elif summary.trigger != "commit":
            before = ran.as_baseline(f"{variant.id}@previous")
            yield is_partial, _LastEdit(age - 1, 0, Pair(before, variant))
