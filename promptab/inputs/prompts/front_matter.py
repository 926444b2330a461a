"""What a prompt file says besides its messages: sampling, tools, notes and other tools' keys."""

from typing import Any

from pydantic import Field

from promptab.errors import InputError, Problems
from promptab.inputs.documents import typed
from promptab.inputs.messages import read_tools
from promptab.inputs.settings.match import Extract
from promptab.inputs.settings.schema import Sampling
from promptab.inputs.settings.sections import Texts, key_names, read_section
from promptab.text import nearest, squash

NEAR_MISS = 0.8
# Common in other tools' front matter. Some are near to one of ours, and no miss.
FOREIGN_KEYS = {"title", "description", "tags", "name", "mode", "author", "authors", "version"}
FOREIGN_KEYS |= {"agent", "applyTo", "category", "labels", "license", "summary", "id", "type"}
# Other tools send these to the model, so keeping them as metadata would change the answers.
_PARAMETERS = {"topk", "minp", "frequencypenalty", "presencepenalty", "toolchoice", "logitbias"}
_PARAMETERS |= {"repeatpenalty", "repetitionpenalty", "paralleltoolcalls", "maxcompletiontokens"}
_GROUPS = {"config", "parameters", "modelparameters"}


class FrontMatter(Sampling):
    model_id: str | None = Field(None, alias="Model")
    owner: str | None = None
    date: str | None = None
    notes: str | None = None
    parent: str | None = None
    method: str | None = None
    cases_shown: Texts = ()
    variables: Texts | None = None
    tools: Any = None
    extract: Extract | None = None


def is_front_matter_key(key: str) -> bool:
    return key in FOREIGN_KEYS or bool(nearest(key, key_names(FrontMatter), NEAR_MISS))


def read_front_matter(data: dict[Any, Any], place: str) -> dict[str, Any]:
    """Return the fields of a `Prompt` that these keys give."""
    ours, metadata, problems = {}, {}, Problems()
    for key, value in ((str(key), value) for key, value in data.items()):
        if squash(key) in _PARAMETERS:
            problems.append(f"{place}, {key}: would not be sent. Move it under extra_body.")
        elif squash(key) in _GROUPS or (squash(key) == "model" and isinstance(value, dict)):
            problems.append(
                f"{place}, {key}: another tool's settings, which would not be sent. Write each as "
                "a key of its own, such as temperature, or under extra_body."
            )
        elif key.lower() not in FOREIGN_KEYS and is_front_matter_key(key):
            ours[key] = typed(value) if squash(key) == "extrabody" else value
        else:
            metadata[key] = value
    with problems.collect():
        front = read_section(FrontMatter, ours, place)
    problems.raise_any()
    try:
        tools = read_tools(front.tools) if front.tools else ()
    except ValueError as error:
        raise InputError(f"{place}, tools: {error}.") from None
    sampling = set(Sampling.model_fields)
    return {
        **front.model_dump(exclude={*sampling, "tools"}),
        "overrides": front.model_dump(include=sampling, exclude_unset=True),
        "tools": tools,
        "metadata": metadata,
    }
