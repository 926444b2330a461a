"""What to do after a run."""

from promptab.decision.basis import challenger_basis
from promptab.decision.gate import hidden_losses
from promptab.decision.summary import HOW_TO_EXPECT, Summary
from promptab.reports.grid import entries_of, has_grid
from promptab.scoring.forbidden import FORBIDDEN_KEYWORD


def next_step(summary: Summary) -> str:
    if summary.status == "unscored":
        return HOW_TO_EXPECT
    if summary.winner is None:
        return "Fix the error above, then run again. A plain run sends only the missing calls."
    if any(drift.dropped for drift in summary.drift):
        return "Find what changed. If the drop is to stay, `promptab accept` moves the baseline."
    if summary.status == "failed":
        return _step_after_failure(summary, summary.winner)
    if summary.mode == "mock":
        return "Start your model server, and run without the mock."
    if not summary.is_on_model:
        return "To promote a run on this function, name it in the settings, as Llm.Function."
    return _step_to_promote(summary, summary.winner)


def _step_after_failure(summary: Summary, winner: str) -> str:
    since, has_shortfalls = summary.since_promotion, summary.standing(winner).shortfalls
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
    since = summary.since_promotion
    is_held = since is not None and since.compares_with_record
    if winner == summary.champion and not is_held:
        is_outdated = since and (
            since.scoring_changes
            or since.has_other_rules
            or since.cases_changed
            or summary.champion_file != winner
        )
        if is_outdated:
            return f"The champion still leads. {_promoting(summary, winner, 'renews its evidence')}"
        return "Nothing to do: the champion still leads."
    with_champion = (c for c in summary.comparisons if c.baseline == summary.champion)
    in_run = next((c for c in with_champion if c.variant == winner), None)
    if not (in_run or is_held) or challenger_basis(winner, in_run, since)[0] != "forced":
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


def _is_function(summary: Summary, variant: str | None) -> bool:
    return variant in summary.setups and "Function" in summary.setups[variant].settings


def _promoting(summary: Summary, winner: str, effect: str) -> str:
    since = summary.since_promotion
    command = f"promptab promote{' --reason TEXT' if since and since.dropped_cases else ''}"
    leaks = any(found.reason == FORBIDDEN_KEYWORD for found in summary.standing(winner).reasons)
    return f"`{command}` {effect}{', unless its forbidden keywords are new' if leaks else ''}."
