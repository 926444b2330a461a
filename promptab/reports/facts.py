"""What was run, and on which models."""

from collections.abc import Iterator

from promptab.decision.summary import Calls, Setup, Summary
from promptab.reports.grid import entries_of, has_grid, model_name
from promptab.text import listing


def run_facts(summary: Summary) -> Iterator[tuple[str, str]]:
    yield "Run", f"{summary.run_id} ({summary.trigger}, {summary.seconds:,.1f} s)"
    if summary.commit:
        yield "Commit", summary.commit
    yield "Mode", summary.mode
    repeats = f", each asked {summary.repeats} times" if summary.repeats > 1 else ""
    yield "Cases", f"{summary.cases:,}{repeats}"
    if summary.selection:
        yield "Trial", summary.selection.flags
    if has_grid(summary):
        yield "Prompts", listing([*dict.fromkeys(v.prompt_id for v in summary.prompts)], 20)
        for entry in entries_of(summary):
            yield f"Model {model_name(entry)}", model_description(summary, entry)
    else:
        yield "Variants", listing([prompt.id for prompt in summary.prompts], 20)
        yield "Provider", summary.provider
        yield "Model", summary.model
        yield "Endpoint", summary.endpoint
    missing = f", {summary.unanswered:,} unanswered" if summary.unanswered else ""
    yield "Calls", f"{summary.calls.sent:,} sent, {summary.calls.cached:,} cached{missing}"
    if summary.unanswered_cases:
        yield "Unanswered cases", listing(summary.unanswered_cases, 20)
    if summary.judge:
        yield "Judge model", summary.judge.description
    if judged := summary.judge_calls:
        yield "Judge", _usage(judged)
    if embedding := next((s.embedding for s in summary.setups.values() if s.embedding), None):
        yield "Embedding model", embedding.description
    if embedded := summary.embedding_calls:
        yield "Embeddings", _usage(embedded)


def brief_facts(summary: Summary) -> Iterator[tuple[str, str]]:
    """The run's facts on fewer lines, less what the ranking shows."""
    facts = dict(run_facts(summary))
    yield "Run", f"{facts['Run']}; cases: {facts['Cases']}"
    if summary.mode == "mock":
        yield "Mode", summary.mode
    else:
        models = [model_description(summary, entry) for entry in entries_of(summary)]
        yield "Mode", f"{summary.mode}; {listing(models, 3)}"
    shown = ("Calls", "Unanswered cases", "Judge", "Embeddings")
    yield from ((name, facts[name]) for name in shown if name in facts)


def _usage(calls: Calls) -> str:
    parts = [f"{calls.sent:,} sent, {calls.cached:,} cached"]
    if calls.prompt_tokens:
        written = f", {calls.completion_tokens:,} out" if calls.completion_tokens else ""
        parts.append(f"{calls.prompt_tokens:,} tokens in{written}")
    if calls.cost is not None:
        parts.append(f"cost {calls.cost:.4g}")
    return "; ".join(parts)


def model_description(summary: Summary, entry: str | None) -> str:
    """The model that answered for an entry of `Models`, with its provider and address."""
    setups = _setups(summary, entry)
    address = summary.endpoints.get(model_name(entry), "")
    at = f" at {address}" if "://" in address else ""
    if not setups:
        return f"not asked{at}"
    models, settings = listing([*dict.fromkeys(s.model for s in setups)]), setups[0].settings
    if not summary.is_on_model:
        return models if models == summary.provider else f"{models}, {summary.provider}"
    if "Function" in settings:
        version = f", version {settings['Version']}" if "Version" in settings else ""
        return f"function {settings['Function']}{version}"
    return f"{models}, {settings['Provider']}{at}"


def _setups(summary: Summary, entry: str | None) -> list[Setup]:
    ids = [variant.id for variant in summary.prompts if variant.model == entry]
    return [summary.setups[name] for name in ids if name in summary.setups]
