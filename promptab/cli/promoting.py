"""Freezing the cases, and the champion's life."""

import sys

from promptab.cli.app import PROMOTE, Config, RunName, app, print_stderr, print_stdout

_GROUNDS = {
    "first": "as the first champion",
    "better": "since it is shown better than the last champion",
    "no_worse": "since it is shown no worse than the last champion",
    "breaks_nothing": "since it breaks no case that the last champion passes",
    "renewed": "again, on new evidence",
    "forced": "by force",
}


@app.command(group=PROMOTE, sort_key=0)
def freeze(*, config: Config = None) -> None:
    """Lock the cases, so that a run on any others stops.

    Example: promptab freeze
    """
    from promptab.inputs.contract.contract import load_contract
    from promptab.inputs.files import shown
    from promptab.inputs.project import open_project
    from promptab.pipeline.loading import working_cases
    from promptab.store.lock import lock_path, write_lock
    from promptab.text import counted

    project = open_project(config, live=False)
    dataset = working_cases(project, load_contract(project))
    if changes := write_lock(project, dataset):
        print_stdout(changes)
    held = f", and {len(dataset.held.cases):,} held out" if dataset.held else ""
    print_stdout(
        f"Froze {counted(len(dataset.cases), 'case')}{held}. Commit {shown(lock_path(project))}."
    )


@app.command(group=PROMOTE, sort_key=0.5)
def confirm(
    variant: str | None = None,
    /,
    *,
    config: Config = None,
    no_worse: bool = False,
    against: str | None = None,
    renew: bool = False,
    json: bool = False,
) -> int:
    """Ask the held-out cases whether a challenger beats the champion: yes (0) or no (1).

    Example: promptab confirm support_triage_v3

    Args:
        variant: The challenger. By default the best one of the last full run.
        no_worse: Ask whether its loss is under Gate.Margin, and not whether it is better.
        against: The rival, in a project that has no champion.
        renew: Ask nothing, and make the held-out cases that are used up working cases.
        json: Print the answer as one JSON object.
    """
    from contextlib import redirect_stdout

    from promptab.cli.progress import SECONDS_BETWEEN_LINES
    from promptab.errors import InputError
    from promptab.inputs.files import shown
    from promptab.inputs.project import open_project
    from promptab.model.meter import Progress
    from promptab.promotion import confirm, wording
    from promptab.store.tries import tries_folder
    from promptab.text import printable_json

    project = open_project(config)
    commit = f"Commit {shown(tries_folder(project))}."
    if renew:
        if variant or no_worse or against or json:
            raise InputError("--renew asks no question. Give it alone.")
        print_stdout(f"{wording.renewed(confirm.renew(project))} {commit}")
        return 0
    # The streams are silenced during the calls, and a server's trouble may quote a case.
    progress, stderr = Progress(), sys.stderr
    show = progress.watched(
        lambda: progress.total and print(progress, file=stderr, flush=True), SECONDS_BETWEEN_LINES
    )
    with show, redirect_stdout(stderr):
        done = confirm.confirm(
            project,
            variant,
            no_worse=no_worse,
            against=against,
            progress=progress,
            announce=print_stderr,
        )
    if json:
        print(printable_json(done.model_dump_json(indent=2)))
    said = "\n".join([*wording.answer(done), *[commit] * (not done.repeated)])
    (print_stderr if json else print_stdout)(said)
    return 0 if done.confirmed else 1


@app.command(group=PROMOTE, sort_key=1)
def promote(
    name: RunName = None,
    /,
    *,
    config: Config = None,
    variant: str | None = None,
    force: bool = False,
    allow_forbidden: bool = False,
    reason: str | None = None,
) -> None:
    """Make a run's winner the champion, if the evidence allows it.

    Example: promptab promote --variant support_triage_v3

    Args:
        variant: Promote this variant, not the winner.
        force: Promote a challenger that breaks cases and is not shown better.
        allow_forbidden: Promote although it says a forbidden keyword where the champion does not.
        reason: Why. An override needs one, as does dropping the champion's cases. It is recorded.
    """
    from promptab.inputs.files import shown
    from promptab.inputs.project import open_project
    from promptab.pipeline.judged_cases import dropped_sentence
    from promptab.promotion.promote import Overrides, promote
    from promptab.promotion.wording import caveats
    from promptab.store.champion import record_path
    from promptab.store.runs import find_full_run
    from promptab.text import listing, percent

    project = open_project(config, live=True)
    overrides = Overrides(force, allow_forbidden, reason)
    done = promote(project, find_full_run(project, name), variant, overrides)
    print_stdout(f"Promoted {done.prompt.id} at {percent(done.pass_rate)}, {_GROUNDS[done.basis]}.")
    for caveat in caveats(done):
        print_stdout(caveat)
    if done.dropped_cases:
        print_stdout(dropped_sentence(done.dropped_cases))
    if done.forbidden_found:
        print_stdout(f"It says a forbidden keyword in {listing(list(done.forbidden_found))}.")
    print_stdout(f"Commit {shown(record_path(project.config))} together with the prompt.")


@app.command(group=PROMOTE, sort_key=2)
def rollback(*, config: Config = None) -> None:
    """Restore the previous champion, its file included.

    Example: promptab rollback
    """
    from promptab.inputs.files import shown
    from promptab.inputs.project import open_project
    from promptab.promotion.record import prompt_path
    from promptab.promotion.rollback import rollback
    from promptab.promotion.verify import changes_since
    from promptab.store.champion import record_path

    project = open_project(config, live=True)
    restored = rollback(project)
    file = shown(prompt_path(project, restored.prompt))
    print_stdout(
        f"The champion is {restored.prompt.id} again, as promoted on {restored.at:%Y-%m-%d}."
    )
    print_stdout(f"Commit {shown(record_path(project.config))} and {file}.")
    if changes := list(changes_since(project, restored)):
        print_stdout(
            f"Since then, {'; '.join(changes)}. `promptab verify` fails until you undo that, or "
            f"evaluate it: `promptab run`, then `promptab promote --variant {restored.prompt.id}`."
        )


@app.command(group=PROMOTE, sort_key=3)
def verify(*, config: Config = None) -> None:
    """Check that the champion is still what was evaluated. Needs no model.

    Example: promptab verify
    """
    from promptab.inputs.project import open_project
    from promptab.promotion.verify import verify
    from promptab.promotion.wording import caveats
    from promptab.text import percent

    champion = verify(open_project(config, live=True))
    print_stdout(
        f"Verified: {champion.prompt.id} is what was evaluated. It passed "
        f"{percent(champion.pass_rate)} on {champion.setup.model}, and was promoted by "
        f"{champion.by} on {champion.at:%Y-%m-%d}, {_GROUNDS[champion.basis]}."
    )
    for caveat in caveats(champion):
        print_stdout(caveat)
