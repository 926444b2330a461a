"""A prompt's example cases in a run: they are asked, and can count against it but never for it."""

from collections.abc import Iterator, Sequence

from promptab.decision.examples import example_cases
from promptab.decision.summary import Standing
from promptab.inputs.experiment import Experiment
from promptab.records.call import Result
from promptab.text import counted, listing, percent


def examples_in(experiment: Experiment) -> dict[str, set[str]]:
    """The example cases of each variant that has any."""
    cases = experiment.dataset.cases
    found = {variant.id: example_cases(variant, cases) for variant in experiment.lineup.variants}
    return {name: ids for name, ids in found.items() if ids}


def with_no_evidence(experiment: Experiment) -> Iterator[str]:
    for name, ids in examples_in(experiment).items():
        if len(ids) == len(experiment.dataset.cases):
            yield (
                f"{name}: every case is one of its examples, or in the group of one, so none can "
                "be evidence for it. Add other cases."
            )


def split_results(
    experiment: Experiment, results: list[Result]
) -> tuple[list[Result], list[Result]]:
    """Return the results that count, and those of example cases.

    Where a trial or a race asked a variant nothing else, its results stay: they prove nothing.
    """
    examples = examples_in(experiment)
    if not examples or experiment.dataset.expects_nothing:
        return results, []
    with_others = {r.variant.id for r in results if r.case.id not in examples.get(r.variant.id, ())}
    counting, apart = list[Result](), list[Result]()
    for result in results:
        name = result.variant.id
        is_example = name in with_others and result.case.id in examples.get(name, ())
        (apart if is_example else counting).append(result)
    return counting, apart


def example_remarks(
    experiment: Experiment, standings: Sequence[Standing], on_common: Sequence[Standing]
) -> Iterator[str]:
    """`on_common` are the standings on the cases that count for every variant."""
    for standing in standings:
        if ids := list(standing.examples):
            failed = [case for case, outcome in standing.examples.items() if outcome.reasons]
            yield (
                f"The figures of {standing.id} leave out {counted(len(ids), 'case')} that it has "
                f"as examples, or in their groups: {listing(ids, 5)}."
            ) + f" It fails {len(failed):,} of them: {listing(failed, 5)}." * bool(failed)
    shown = {case for standing in standings for case in standing.examples}
    if shown and len(standings) > 1 and (rest := len(experiment.dataset.cases) - len(shown)):
        rates = [f"{s.id} {percent(s.pass_rate)}" for s in on_common if not s.partial]
        yield (
            f"The ranking is on the {counted(rest, 'case')} that no prompt has as an example: "
            f"{listing(rates, 5)}."
        )
    if experiment.selection and not shown and (names := [*examples_in(experiment)]):
        yield f"These cases are examples in {listing(names)}, so a pass proves nothing."
