"""`improve --by trim`: removing the parts of a prompt that make no difference."""

from collections.abc import Iterator
from contextlib import suppress

from promptab.errors import InputError
from promptab.records.call import passed
from promptab.text import counted, excerpt
from promptab.tuning.improve.allowance import OutOfCalls
from promptab.tuning.improve.method import Finalist, Method
from promptab.tuning.improve.search import Search
from promptab.tuning.improve.trim.outline import Outline
from promptab.tuning.improve.trim.trials import Trials

MAX_PARTS = 1000
# What a trial is expected to take: two runs of all cases, and so many answers for each part.
ANSWERS_PER_PART = 8
LONGEST_QUOTE = 200


def find(search: Search) -> Iterator[Finalist]:
    outline, name = Outline(search.parts, search.parent), search.parent.id
    if not outline.removable:
        yield Finalist(None, [f"{name} has nothing to trim: every line is part of its template."])
        return
    if (count := len(outline.removable)) > MAX_PARTS:
        raise InputError(
            f"{name} has {count:,} lines and sentences, and trim takes at most {MAX_PARTS:,}. "
            "Pass its long texts as variables, which are left as they are."
        )
    trials = Trials(search, outline)
    # Nothing has been scored yet, so this is the price of one run.
    run = search.cost([search.parent], search.cases)
    per_part = ANSWERS_PER_PART * run // len(search.cases)
    untried = sorted(range(count), key=lambda part: -len(outline.removable[part].text))
    with suppress(OutOfCalls):
        if not any(passed(search.score([search.parent], [c])[0][c.id]) for c in search.cases):
            yield Finalist(None, [f"{name} passes no working case, so no part can show its use."])
            return
        while untried and search.calls_left >= run:
            # A trial that is cut short gains nothing, so it takes only the parts that can be paid.
            size = max(search.calls_left - 2 * run, (search.calls_left - run) // 4) // per_part or 1
            search.status = f"trying without {min(size, len(untried))} of {count} parts"
            trials.remove(frozenset(untried[:size]))
            del untried[:size]
    prompt = trials.prompt(trials.accepted)
    notes = [
        f'Removed {place}: "{excerpt(text, LONGEST_QUOTE)}"'
        for place, text in outline.removals(trials.accepted)
    ]
    if prompt and notes:
        before, after = len(search.parent.text), len(prompt.text)
        notes = [
            f"Cut {1 - after / before:.0%} of the prompt, from {before:,} characters to {after:,}.",
            f"None of the {len(search.cases):,} cases searched needs what was removed. A rule may "
            "still matter to cases that the set lacks, or that were kept from the search, so read "
            "the list. To keep a rule, add a critical case that needs it.",
            *notes,
        ]
    elif not untried:
        notes = [f"Nothing was removed: no part of {name} could be spared."]
    if untried:
        notes.append(
            f"The calls ran out with {len(untried):,} of {counted(count, 'part')} untried. "
            f"Raise --calls by about {2 * run + per_part * len(untried):,}."
        )
    yield Finalist(None if prompt is search.parent else prompt, notes)


METHOD = Method(find, question="no_worse", runs_every_case=True)
