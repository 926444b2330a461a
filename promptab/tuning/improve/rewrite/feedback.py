"""What the `Optimizer` model is told of a failure, within a bounded length."""

from promptab.inputs.prompts.rendering import Renderer
from promptab.inputs.prompts.values import for_template, printed
from promptab.records.call import Result
from promptab.records.case import Case

# For each of a failure's three parts.
MOST_CHARACTERS = 1500


def feedback_on(renderer: Renderer, result: Result) -> dict[str, str]:
    """Return a failure under the headings that gepa's own adapter uses."""
    assert result.answer and result.score
    notes = [failure.note for failure in result.score.failures if failure.note]
    expected = {f"Expected {name}": text for name, text in expected_of(result.case).items()}
    return {
        "Inputs": _listed(inputs_of(renderer, result.case)),
        "Generated Outputs": shortened(f"{result.answer.text}\n{result.answer.tool_calls}".strip()),
        "Feedback": _listed({"What is wrong": "; ".join(notes)} | expected),
    }


def inputs_of(renderer: Renderer, case: Case) -> dict[str, str]:
    """Return only what the prompt sends of a case: other columns are not the optimizer's to see."""
    turns = {f"Turn {n}, {t['role']}": t.get("content") for n, t in enumerate(case.history, 1)}
    values = renderer.values(case)
    used = {name: values[key] for key, (name, _) in renderer.names.items() if key in values}
    return _as_texts(turns | used | ({} if renderer.uses_message else {"Message": case.message}))


def expected_of(case: Case) -> dict[str, str]:
    others = {"tool calls": case.expected_tool_calls, "reference": case.column("Reference")}
    return _as_texts(others | case.expected)


def shortened(text: str, most: int = MOST_CHARACTERS) -> str:
    """Keep both ends, since a question often follows a long document."""
    return text if len(text) <= most else f"{text[: most // 2]} [...] {text[-(most // 2) :]}"


def _as_texts(values: dict[str, object]) -> dict[str, str]:
    texts = {name: printed(for_template(v)) for name, v in values.items() if v is not None}
    return {name: text for name, text in texts.items() if text}


def _listed(texts: dict[str, str]) -> str:
    """The long texts are shortened first, so that none crowds out a short one."""
    share = max(MOST_CHARACTERS // max(sum(len(t) > 200 for t in texts.values()), 1), 200)
    lines = [f"{name}: {shortened(text, share)}" for name, text in texts.items()]
    return shortened("\n".join(lines), MOST_CHARACTERS * 4 // 3)
