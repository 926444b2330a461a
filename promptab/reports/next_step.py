"""What to do after a run."""

from promptab.decision.basis import Basis, challenger_basis, given_up_after, is_loss
from promptab.decision.confirmed import basis_under_holdout
from promptab.decision.gate import hidden_losses
from promptab.decision.holdout import HoldoutState
from promptab.decision.summary import HOW_TO_EXPECT, Comparison, Summary
from promptab.reports.edits import step_after_edit
from promptab.reports.grid import entries_of, has_grid
from promptab.reports.holdout import HOW_TO_RENEW
from promptab.reports.wording import judge_failed
from promptab.scoring.forbidden import FORBIDDEN_KEYWORD


def next_step(summary: Summary) -> str:
    if summary.status == "unscored":
        return HOW_TO_EXPECT
    if step := step_after_edit(summary):
        return step
    if summary.partial:
        return (
            "See a failing case with `promptab report --case ID`, edit the prompt, and run again. "
            "Without --race, the run finishes and has figures."
        )
    if summary.winner is None:
        return "Fix the error above, then run again. A plain run sends only the missing calls."
    if judge_failed(summary):
        return "Fix the judge as said above, and run again."
    if any(drift.dropped for drift in summary.drift):
        return "Find what changed. If the drop is to stay, `promptab accept` moves the baseline."
    if summary.trial and summary.status != "failed":
        flags = summary.selection.flags if summary.selection else "its filters"
        return f"Run without {flags} for the gate's verdict. These answers are reused."
    if summary.status == "failed":
        return _step_after_failure(summary, summary.winner)
    if summary.mode == "mock":
        return "Start your model server, and run without the mock."
    if not summary.is_on_model:
        return "To promote a run on this function, name it in the settings, as Llm.Function."
    return _step_to_promote(summary, summary.winner)


def _step_after_failure(summary: Summary, winner: str) -> str:
    since = None if summary.trial else summary.since_promotion
    has_shortfalls = summary.standing(winner).shortfalls
    if since and not has_shortfalls and any(hidden_losses(summary, since)):
        return "Restore the cases and run again, so that the other change is judged alone."
    if since and since.compares_with_record and not has_shortfalls:
        return _step_to_promote(summary, winner)
    edit = "edit the prompt"
    if _is_function(summary, winner):
        edit += " or the function"
    elif has_grid(summary):
        edit += " or try another model"
    return f"See a failing case with `promptab report --case ID`, {edit}, and run again."


def _step_to_promote(summary: Summary, winner: str) -> str:
    since, holdout = summary.since_promotion, summary.exposure and summary.exposure.holdout
    is_held = since is not None and since.compares_with_record
    if winner == summary.champion and not is_held and (cheaper := _no_worse(summary)):
        return cheaper
    if winner == summary.champion and not is_held:
        is_outdated = since and (
            since.scoring_changes
            or since.has_other_rules
            or since.cases_changed
            or summary.champion_file != winner
            or (holdout and not holdout.is_as_promoted)
        )
        if is_outdated:
            return f"The champion still leads. {_promoting(summary, winner, 'renews its evidence')}"
        return "Nothing to do: the champion still leads."
    with_champion = (c for c in summary.comparisons if c.baseline == summary.champion)
    in_run = next((c for c in with_champion if c.variant == winner), None)
    basis, found = challenger_basis(winner, in_run, since, summary.gate.margin)
    if basis == "no_worse" and _gives_up_too_much(summary, found):
        return (
            f"With earlier promotions as no worse, {winner} would give up all of Gate.Margin. "
            "Before it can replace the champion, fix some of the cases that it breaks."
        )
    if holdout and (in_run or is_held):
        basis, found = basis_under_holdout(winner, in_run, since, holdout.answers.get(winner))
        can_confirm = not is_held or (
            since and holdout.reruns_champion and not since.scoring_changes
        )
        if found and can_confirm and (step := _step_to_confirm(holdout, found, basis)):
            return step
    if not (in_run or is_held) or basis != "forced":
        is_champion = winner == summary.champion
        effect = "records the new setup" if is_champion else "makes the winner the champion"
        model = summary.prompt(winner).model
        if len(entries_of(summary)) > 1 and model and not is_champion:
            effect += f", with its model {model}"
        return _promoting(summary, winner, effect)
    if since is None or not is_held:
        return "Before it can replace the champion, fix the cases that it breaks, or add cases."
    remedy = "Undo that change of the champion's setup, or fix the cases that it breaks"
    if since.scoring_changes or not since.comparisons:
        remedy = "Make one change at a time"
    elif summary.champion_absence:
        remedy = "Restore what the champion needs to run, or fix the cases that the winner breaks"
    elif since.has_other_rules:
        remedy = "Renew the champion in the clone that holds its run"
    elif since.has_dropped:
        place = "behind the function" if _is_function(summary, since.ran_as) else "on the server"
        remedy = f"Find what changed {place}, and run again with --fresh"
    return f"{remedy}. `promptab promote --force --reason TEXT` accepts the run as it is."


def _no_worse(summary: Summary) -> str | None:
    """The step for a challenger that is behind the champion, but within the margin."""
    since, holdout = summary.since_promotion, summary.exposure and summary.exposure.holdout
    for found in summary.comparisons:
        name = found.variant
        basis = challenger_basis(name, found, since, summary.gate.margin)[0]
        is_barred = summary.standing(name).shortfalls or _gives_up_too_much(summary, found)
        if basis != "no_worse" or is_barred:
            continue
        if holdout:
            basis = basis_under_holdout(name, found, since, holdout.answers.get(name))[0]
            if step := _step_to_confirm(holdout, found, basis):
                return step
        return (
            f"The champion leads, but {name} is shown no worse. If you prefer it, "
            f"`promptab promote --variant {name}` makes it the champion."
        )
    return None


def _gives_up_too_much(summary: Summary, found: Comparison | None) -> bool:
    """With a holdout, the loss that counts is on its cases, which no run knows."""
    since, margin = summary.since_promotion, summary.gate.margin
    if not (since and found and margin) or (summary.exposure and summary.exposure.holdout):
        return False
    return given_up_after(since.given_up, found.net_gain) >= margin


def _step_to_confirm(holdout: HoldoutState, found: Comparison, basis: Basis) -> str | None:
    """None if the challenger has a yes, or can be promoted without one and has none in sight."""
    name, answer = found.variant, holdout.answers.get(found.variant)
    can_ask = holdout.is_open and answer is None
    if basis != "forced" and not (can_ask and found.verdict == "better"):
        return None
    if is_loss(found):
        return None
    if answer == "no":
        return f"The holdout said no to {name}. Improve it on the working cases, and run again."
    if not can_ask:
        return f"{name} needs a yes, which this holdout cannot give it. {HOW_TO_RENEW}"
    if found.verdict == "better":
        return f"`promptab confirm {name}` asks the holdout whether its gain is real."
    if found.no_worse:
        return (
            f"`promptab confirm {name} --no-worse` asks the holdout whether that holds there too."
        )
    return None


def _is_function(summary: Summary, variant: str | None) -> bool:
    return variant in summary.setups and "Function" in summary.setups[variant].settings


def _promoting(summary: Summary, winner: str, effect: str) -> str:
    since = summary.since_promotion
    command = f"promptab promote{' --reason TEXT' if since and since.dropped_cases else ''}"
    leaks = any(found.reason == FORBIDDEN_KEYWORD for found in summary.standing(winner).reasons)
    return f"`{command}` {effect}{', unless its forbidden keywords are new' if leaks else ''}."
