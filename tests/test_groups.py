"""Cases that share a `Group` or a request are one unit of evidence."""

import itertools
import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptab
from benchmarks import simulations
from promptab.decision.comparisons import compare, compare_in_hindsight
from promptab.decision.drift import Night, find_drift
from promptab.decision.groups import Total, find_groups, group_totals, members
from promptab.decision.outcomes import Outcome
from promptab.decision.racing import Bet
from promptab.decision.statistics import difference_interval, rate_interval
from promptab.records.case import Case
from promptab.records.prompt import Prompt
from promptab.reports import wording
from promptab.store.comparison import compare_runs
from tests.support.cases import use_cases
from tests.test_nights import night

PLAIN = Prompt(file="a.txt", text="Answer.")
WITH_PLAN = Prompt(file="b.txt", text="Answer for {{plan}}.", variables=("plan",))


def grouping(cases, *prompts):
    groups = find_groups(cases, prompts or [PLAIN])
    return ["".join(ids) for ids in members([case.id for case in cases], groups)]


def passages(column="Group"):
    return [
        {"UserMessage": f"Question {n} on passage {name}", "ExpectedAnswer": "yes", column: name}
        for name in "xyz"
        for n in range(8)
    ]


def evaluate(folder, cases, prompts=("old", "new"), race=False, **experiment):
    """The prompt `old` fails on the passage x."""

    async def model(messages):
        return "no" if messages[0]["content"] == "old" and "x" in messages[1]["content"] else "yes"

    settings = {"Contract": {"Format": "text"}, "Experiment": experiment}
    texts = {name: name for name in prompts}
    return promptab.evaluate(
        folder, prompts=texts, cases=cases, model=model, settings=settings, race=race
    )


def compared(rows, repeats=1):
    """Each row is a case's group, and its passes under the new variant and the old."""
    outcomes = {
        name: {str(n): Outcome(row[at], repeats, group=row[0]) for n, row in enumerate(rows)}
        for at, name in enumerate(["new", "old"], 1)
    }
    return compare([("new", "old")], outcomes)[0]


def test_names_and_requests_link_cases_and_a_blank_links_none():
    rows = zip("abcdefg", "1223456", ["x", "x ", "y", "y", "", "", "z"], strict=True)
    cases = [Case(name, message, other={"GROUP": group}) for name, message, group in rows]
    assert grouping(cases) == ["abcd", "e", "f", "g"]


def test_a_request_is_its_message_history_tools_and_used_variables():
    cases = [
        Case("a", "Hi", other={"Plan": "free", "Note": "1"}),
        Case("b", "Hi", variables={"plan": "free"}),
        Case("c", "Hi", other={"Plan": "paid"}),
        Case("d", "Hi", history=({"role": "user", "content": "Before"},)),
        Case("e", "Hi", tools=({"name": "search"},)),
    ]
    assert grouping(cases) == ["abc", "d", "e"]
    assert grouping(cases, PLAIN, WITH_PLAN) == ["ab", "c", "d", "e"]


def test_a_gain_on_one_passage_of_three_proves_nothing(tmp_path):
    apart = evaluate(tmp_path, passages("passage"))
    assert (apart.comparisons[0].verdict, apart.comparisons[0].groups) == ("better", None)
    assert not [*wording.notices(apart.summary)]

    run = evaluate(tmp_path, passages("passage"), Columns={"Group": "passage"})
    (found,) = run.comparisons
    assert (found.verdict, found.fixed, found.groups, found.p_value) == ("inconclusive", 8, 3, 1)
    assert [s.pass_rate for s in run.ranking] == [s.pass_rate for s in apart.ranking]
    assert run.ranking[0].interval[0] < 0.5 < apart.ranking[0].interval[0]
    (notice,) = wording.notices(run.summary)
    assert notice.startswith("The 24 cases count as 3 independent groups")


@pytest.mark.parametrize("cases", [passages(), passages("Note")[:1] * 8 + passages("Note")[8:10]])
def test_stored_runs_are_compared_by_group(tmp_path, cases):
    run = evaluate(tmp_path, [case | {"Id": n} for n, case in enumerate(cases)])
    (found,) = run.comparisons
    assert (found.verdict, found.fixed, found.groups) == ("inconclusive", 8, 3)
    assert compare_in_hindsight(("new", "old"), run.ranking, run.outcomes()) == found

    earlier, later = (evaluate(tmp_path, cases, [name]) for name in ("old", "new"))
    (found,) = compare_runs(later, earlier)
    assert (found.verdict, found.fixed, found.groups) == ("inconclusive", 8, 3)
    assert "count as 3 independent groups" in next(wording.comparison_details(found, None))


def test_groups_of_copies_have_the_intervals_of_one_case_each():
    changes = [1] * 9 + [-1] * 2 + [0] * 19
    copies = [Total(5 * change, 5) for change in changes]
    assert difference_interval(changes * 5, copies)[0] == pytest.approx(
        difference_interval(changes)[0]
    )
    passes = [Total(5, 5)] * 24 + [Total(0, 5)] * 6
    assert rate_interval(120, 150, passes) == pytest.approx(rate_interval(24, 30))


def test_a_gain_in_many_groups_is_shown():
    rows = [(f"g{n}", 1, int(n >= 8)) for n in range(20) for _ in range(n % 4 + 2)]
    found = compared(rows)
    assert (found.verdict, found.p_value) == ("better", 2 / 2**8)


def test_gains_in_many_small_groups_do_not_beat_the_loss_of_a_large_one():
    found = compared([(None, 1, 0)] * 40 + [("large", 0, 1)] * 20)
    assert found.p_value < 0.05
    assert found.verdict == "inconclusive"


def test_changes_that_cancel_out_in_a_group_are_none():
    changes = {"a": 1 - 2 / 3, "b": 1 - 2 / 3, "c": -2 / 3}
    assert group_totals(changes, dict.fromkeys("abc", "a")) == [Total(0, 3)]


@given(
    st.lists(st.tuples(st.sampled_from([None, *"abcdefgh"]), *[st.integers(0, 3)] * 2), min_size=1)
)
def test_groups_never_add_confidence(rows):
    found, apart = compared(rows, 3), compared([(None, *row[1:]) for row in rows], 3)
    assert found.p_value >= apart.p_value
    assert found.verdict in ("inconclusive", apart.verdict)
    assert found.interval[0] <= apart.interval[0] <= apart.interval[1] <= found.interval[1]
    shares = {str(n): row[1] / 3 for n, row in enumerate(rows)}
    totals = group_totals(shares, {str(n): row[0] for n, row in enumerate(rows) if row[0]})
    low, high = rate_interval(sum(shares.values()), len(rows), totals)
    low_apart, high_apart = rate_interval(sum(shares.values()), len(rows))
    assert low - 1e-9 <= low_apart <= high_apart <= high + 1e-9


@pytest.mark.parametrize(("size", "dropped"), [(20, False), (2, True)])
def test_a_night_drops_only_if_many_groups_do(size, dropped):
    before, tonight = (
        Night(run_id="", model="", shares={f"hash {n}": n >= lost for n in range(100)})
        for lost in (0, 40)
    )
    drift = find_drift("v", tonight, before, 1, {str(n): f"g{n // size}" for n in range(100)})
    assert (drift.dropped, len(drift.broken_cases)) == (dropped, 40)


def test_a_bet_on_groups_gains_nothing_on_average_where_the_cases_are_level():
    means = {"a": -1, "b": 1, "c": 1, "d": 0.5}
    wealth = []
    for order in itertools.permutations("aaabcdd"):
        bet, groups = Bet(len(order)), members(order, {})
        wealth.append([bet.observe(means[ids[0]], len(ids)) or bet.wealth for ids in groups])
    for after_each_group in zip(*wealth, strict=True):
        assert math.fsum(after_each_group) / len(wealth) <= 1 + 1e-12


def test_a_race_sends_whole_groups(tmp_path):
    cases = [
        {"UserMessage": f"{'xy'[n % 5 == 0]} {n}", "ExpectedAnswer": "yes", "Group": n // 3}
        for n in range(150)
    ]
    run = evaluate(tmp_path, cases, race=True)
    assert [(s.id, s.cases) for s in run.ranking] == [("new", 150), ("old", 60)]
    sent = Counter(outcome.group for outcome in run.outcomes()["old"].values())
    assert set(sent.values()) == {3}


def test_the_record_and_the_baseline_night_are_compared_by_group(project, server):
    project.workload(40, [1])
    cases = enumerate(project.read("data/cases.json"))
    project.write("data/cases.json", [case | {"Group": n // 20} for n, case in cases])
    night(project)
    assert project.cli("promote").code == 0
    server.set(forgets=1, size=2)
    summary = night(project)
    (found,), (drift,) = summary.since_promotion.comparisons, summary.drift
    assert (found.broken, found.groups, found.verdict) == (40, 2, "inconclusive")
    assert (len(drift.broken_cases), drift.p_value, drift.dropped) == (40, 0.25, False)


def test_check_counts_groups_and_says_when_they_are_too_few(project):
    project.write("prompts/a.txt", "Say P1.")
    use_cases(
        project,
        [{"UserMessage": n, "ExpectedPriority": "P1", "Group": n // 20} for n in range(100)],
    )
    said = project.cli("check").out
    assert "The 100 cases count as 5 independent groups" in said
    assert "With 100 cases in 5 groups, no challenger" in said


def test_check_does_not_say_that_copies_count_twice(project):
    project.write("prompts/a.txt", "Say P1.")
    use_cases(project, [{"Id": n, "UserMessage": "Hi", "ExpectedPriority": "P1"} for n in "ab"])
    said = project.cli("check").out
    assert "The 2 cases count as 1 independent group," in said
    assert "twice" not in said


@pytest.mark.parametrize("world", [simulations.whole_groups, simulations.rare_losses])
def test_equal_variants_are_seldom_called_better_on_groups(world):
    found = simulations.with_groups(world, groups=20, repeats=1, experiments=200)
    assert found.false_better <= 0.05 < found.false_better_by_case
    # 92% is two standard errors under 95%.
    assert min(found.rate_coverage, found.difference_coverage) >= 0.92
