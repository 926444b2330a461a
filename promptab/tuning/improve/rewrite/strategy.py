"""What gepa reflects on, what it accepts, and when it stops.

By default it validates each promising proposal on every case, which takes most of its calls. Here
a proposal that fixes a failure races the best prompt on cases that it was not written from, and
the winner's failures in that race are what the next proposal is written from.
"""

from collections import Counter, deque
from itertools import islice
from typing import Any

from gepa.core.state import GEPAState
from gepa.proposer.base import CandidateProposal

from promptab.model.gaps import ContextTooSmall
from promptab.records.call import passed
from promptab.records.variant import Variant
from promptab.tuning.improve.rewrite.adapter import TOO_LONG, Adapter
from promptab.tuning.improve.rewrite.feedback import inputs_of
from promptab.tuning.improve.search import Search, cases_in

GROUPS_PER_LOOK = 10
# A race may take this share of the search's calls, or more to have so many groups.
RACE_SHARE, LEAST_GROUPS_RACED = 0.08, 30
# It may be loose, since other cases decide what is claimed.
RACE_LEVEL = 0.25
# The search ends after so many rounds in a row without a better prompt.
PATIENCE = 20
# Or when its first so many proposals are all dropped for one reason, which more would not change.
MOST_DROPPED_ALIKE = 5

State = GEPAState[Any, Any]


class RacingStrategy:
    """gepa's batch sampler, acceptance criterion, evaluation policy and candidate selector.

    gepa knows a case by its place in `Search.cases`.
    """

    def __init__(self, search: Search, adapter: Adapter) -> None:
        self._search, self._adapter = search, adapter
        self.best, self.wins, self._last_win = search.parent, 0, -1
        self.ending = "Then its calls ran out."
        self._places = {case.id: place for place, case in enumerate(search.cases)}
        # The groups that were used longest ago come first.
        self._queue = deque(search.groups)
        self._times_shown: Counter[str] = Counter()
        per_group = 2 * search.cost([search.parent], search.cases) / len(search.groups)
        affordable = int(search.calls_left * RACE_SHARE / per_group)
        self._race_size = max(affordable, LEAST_GROUPS_RACED)
        renderer = adapter.instructions.renderer
        self._longest = max(search.cases, key=lambda case: len(str(inputs_of(renderer, case))))

    def should_stop(self, gepa_state: State) -> bool:
        if self._adapter.error:
            raise self._adapter.error
        known = self._search.known(self.best)
        if len(known) == len(self._places) and all(map(passed, known.values())):
            self.ending = "No working case fails, so there is no more to learn from."
        elif [*self._adapter.dropped.values()] == [self._adapter.proposals] == [MOST_DROPPED_ALIKE]:
            self.ending = "It stopped early, since all had the same fault."
        elif gepa_state.i - self._last_win >= PATIENCE:
            self.ending = f"It stopped after {PATIENCE} rounds in a row without a gain."
        else:
            return False
        return True

    def next_minibatch_ids(self, loader: object, state: State) -> list[int]:
        """Return the best prompt's failures that were shown least, and look for more if need be."""
        search, wanted = self._search, self._adapter.failures_shown
        search.status = "looking for failures"
        failed = {name: None for name, r in search.known(self.best).items() if not passed(r)}
        for looked_at in range(0, len(self._queue), GROUPS_PER_LOOK):
            new = sum(not self._times_shown[name] for name in failed)
            if new >= wanted or (failed and looked_at >= self._race_size):
                break
            cases = cases_in(islice(self._queue, GROUPS_PER_LOOK))
            [results] = search.score([self.best], cases)
            failed |= {name: None for name, result in results.items() if not passed(result)}
            self._queue.rotate(-GROUPS_PER_LOOK)
        shuffled = search.random.sample([*failed], len(failed))
        chosen = sorted(shuffled, key=lambda name: self._times_shown[name])[:wanted]
        self._times_shown.update(chosen)
        return [self._places[name] for name in chosen]

    def should_accept(self, proposal: CandidateProposal[int], state: State) -> bool:
        if not any(proposal.subsample_scores_after or ()):
            return False
        prompt = self._adapter.instructions.prompt(proposal.candidate)
        shown = {self._search.cases[place].id for place in proposal.subsample_indices or ()}
        self._search.status = f"racing proposal {self._adapter.proposals:,}"
        try:
            if not self._wins_race(prompt, shown):
                return False
            # Or the finalist could overflow the window later, when it is too late for another.
            self._search.score([prompt], [self._longest])
            fault = "broke a critical case" if self._breaks_critical(prompt) else None
        except ContextTooSmall:
            fault = TOO_LONG
        if fault:
            self._adapter.dropped[fault] += 1
            return False
        self.best, self.wins, self._last_win = prompt, self.wins + 1, state.i
        return True

    def get_seed_eval_batch(self, loader: object) -> list[int]:
        return [self._places[self._longest.id]]

    def get_eval_batch(
        self, loader: object, state: State, target_program_idx: int | None = None
    ) -> list[int]:
        """Return the cases that the winner has been scored on, so that validation takes no call."""
        return [self._places[name] for name in self._search.known(self.best)]

    def get_valset_score(self, program_idx: int, state: State) -> float:
        return state.get_program_average_val_subset(program_idx)[0]

    def get_best_program(self, state: State) -> int:
        """Return the last: each beat the one before, and their scores are on different cases."""
        return len(state.program_candidates) - 1

    select_candidate_idx = get_best_program

    def _wins_race(self, prompt: Variant, shown: set[str]) -> bool:
        """A tie goes to the proposal, which has also fixed a failure."""
        search, pair = self._search, [prompt, self.best]
        others = (group for group in self._queue if shown.isdisjoint(case.id for case in group))
        groups = list(islice(others, self._race_size))
        # Too few calls for one look end the search, so that nothing wins untested.
        search.score(pair, cases_in(groups[:GROUPS_PER_LOOK]))
        raced = search.race(pair, groups, level=RACE_LEVEL, groups_per_look=GROUPS_PER_LOOK)
        self._queue.rotate(-len({search.group_of(case)[0].id for case in raced.cases}))
        return raced.standing[0] is prompt

    def _breaks_critical(self, prompt: Variant) -> bool:
        critical = [case for case in self._search.cases if case.critical]
        new, old = self._search.score([prompt, self.best], critical)
        return any(passed(old[name]) and not passed(new[name]) for name in old)
