"""The contract: the shape of an answer, and the rubrics and checks that it must meet."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jsonschema_rs

from promptab.errors import InputError, Problems
from promptab.inputs.contract.checks import OwnCheck, load_check
from promptab.inputs.contract.expected_values import read_expected
from promptab.inputs.contract.match_rules import attach_rules
from promptab.inputs.contract.rubrics import Rubric, read_rubric
from promptab.inputs.contract.shapes import NO_RULE, Shape
from promptab.inputs.documents import parse_json, parse_yaml, typed
from promptab.inputs.files import shown
from promptab.inputs.messages import read_tools
from promptab.inputs.project import Project
from promptab.inputs.settings.match import MatchRule
from promptab.records.case import Tool
from promptab.text import digest, excerpt, fold_label, squash, suggestion


def object_of(fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields)}


# The keys under which providers' requests hold a schema.
_WRAPPERS = (
    "response_format",
    "format",
    "json_schema",
    "schema",
    "function",
    "parameters",
    "input_schema",
)
SOME_TEXT = {"type": "string", "minLength": 1}
TRIAGE_SCHEMA = object_of(dict.fromkeys(("category", "priority", "suggestedReply"), SOME_TEXT))


class Contract:
    """A plain-text answer counts as an object with one field, so one rule scores both kinds."""

    def __init__(
        self,
        schema: dict[str, Any],
        text_field: str | None = None,
        *,
        is_plain_text: bool = False,
        rubrics: Sequence[Rubric] = (),
        checks: Sequence[OwnCheck] = (),
        tools: Sequence[Tool] = (),
        match: Mapping[str, MatchRule] | None = None,
        is_free_text: bool = False,
    ) -> None:
        self.schema = schema
        self.is_plain_text = is_plain_text
        # Plain text with no schema, which may be a number as well as a label.
        self.is_free_text = is_free_text
        self.rubrics = rubrics
        self.checks = checks
        self.tools = tools
        # The hash of each project module that the checks import, by its path from the root.
        self.check_modules = dict(sorted(item for c in checks for item in c.modules.items()))
        self.validator = jsonschema_rs.validator_for(schema, offline=True, validate_formats=True)
        self.shape = Shape.of(schema)
        self.fields = {shape.name: shape for shape in self.shape.properties.values()}
        self.text_field = self._named(text_field, "Contract.TextField") if text_field else None
        for shape in self.fields.values():
            shape.is_free_text = is_free_text
        self.match = attach_rules(self.shape, match or {})
        # The fields that a prompt's `extract` is for.
        self.extracted_fields = [n for n, shape in self.fields.items() if shape.rule.extract] or (
            [self.text_field] if self.text_field else []
        )
        for rubric in rubrics:
            if rubric.citation_field:
                self._named(rubric.citation_field, f"The citation_field of {rubric.name}")

    @property
    def rubric_names(self) -> list[str]:
        return [rubric.name for rubric in self.rubrics] + [check.name for check in self.checks]

    @property
    def hash(self) -> str:
        schema = json.dumps(self.schema, sort_keys=True)
        rubrics = [rubric.model_dump(exclude_defaults=True) for rubric in self.rubrics]
        checks = [(check.name, check.source_hash) for check in self.checks]
        parts = [schema, self.text_field, self.is_plain_text, rubrics, checks]
        rules = {path: rule.model_dump(exclude_none=True) for path, rule in self.match.items()}
        return digest([*parts, sorted(rules.items())] if rules else parts)

    def field(self, name: str) -> Shape:
        return self.shape.properties[fold_label(name)]

    def allows(self, name: str, expected: str) -> bool:
        """Whether an answer could have this value in this field."""
        shape = self.fields[name]
        if fold_label(expected) in shape.labels:
            return True
        if shape.rule != NO_RULE or shape.has_rules_within or "AnyOf" in expected:
            # The right answers are then others than the label itself.
            return True
        try:
            value = json.loads(json.dumps(read_expected(expected, shape), default=float))
        except ValueError:
            # The field takes several types, and the text no longer tells which this was.
            return True
        return not _blames(self.validator.iter_errors({name: value}), name)

    def _named(self, name: str, place: str) -> str:
        if fold_label(name) not in self.shape.properties:
            raise InputError(f"{place}: no field is named {name}. {suggestion(name, self.fields)}")
        return self.field(name).name


def _blames(faults: Iterable[Any], name: str) -> bool:
    """Whether a fault lies in this field, in every alternative if the schema has several."""
    for fault in faults:
        alternatives = getattr(fault.kind, "context", [])
        in_all = alternatives and all(_blames(found, name) for found in alternatives)
        if in_all or fault.instance_path[:1] == [name]:
            return True
    return False


def load_contract(project: Project, schema: dict[str, Any] | None = None) -> Contract:
    """Read the project's contract, with `schema` in place of its schema file if given."""
    wanted, problems = project.settings.contract, Problems()
    rubrics, checks = [], []
    for file in wanted.rubrics:
        with problems.collect():
            rubrics.append(read_rubric(project, file))
    for function in wanted.checks:
        with problems.collect():
            checks.append(load_check(project, function))
    with problems.collect():
        if schema is not None:
            schema = _usable_schema(project, schema, "<schema>")
        elif wanted.schema_file:
            schema = _read_schema(project, wanted.schema_file)
        contract = Contract(
            *_schema_and_text_field(project, schema),
            is_plain_text=wanted.format == "text",
            is_free_text=wanted.format == "text" and schema is None,
            match=wanted.match,
            rubrics=rubrics,
            checks=checks,
            tools=_read_tools(project, wanted.tools) if wanted.tools else (),
        )
        problems.extend(_contradictions(contract))
    problems.raise_any()
    return contract


def _schema_and_text_field(
    project: Project, schema: dict[str, Any] | None
) -> tuple[dict[str, Any], str | None]:
    wanted = project.settings.contract
    if wanted.format == "text":
        name = wanted.text_field or "answer"
        own = dict(schema or SOME_TEXT)
        # References count from the top of the file, so what they point at stays there.
        top = {
            key: own.pop(key) for key in ("$schema", "$id", "$defs", "definitions") if key in own
        }
        return top | object_of({name: own}), name
    if schema is None:
        return TRIAGE_SCHEMA, wanted.text_field or "suggestedReply"
    return schema, wanted.text_field


def _read_tools(project: Project, written: str) -> tuple[Tool, ...]:
    path = project.path(written)
    parse = parse_json if path.suffix.lower() == ".json" else parse_yaml
    document = parse(project.files.read_text(path), shown(path))
    try:
        return read_tools(document.get("tools") if isinstance(document, dict) else document)
    except ValueError as error:
        raise InputError(f"{shown(path)}: {error}.") from None


def _read_schema(project: Project, written: str) -> dict[str, Any]:
    path = project.path(written)
    text, is_yaml = project.files.read_text(path), path.suffix.lower() in (".yaml", ".yml")
    document = (
        _from_yaml(parse_yaml(text, shown(path))) if is_yaml else parse_json(text, shown(path))
    )
    return _usable_schema(project, document, shown(path))


def _usable_schema(project: Project, document: Any, file: str) -> dict[str, Any]:
    schema = _unwrapped(document)
    try:
        jsonschema_rs.validator_for(schema, offline=True)
        shape = Shape.of(schema)
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        where = "/".join(map(str, getattr(error, "instance_path", []))) or "the top"
        reason = excerpt(getattr(error, "message", str(error)), 200)
        raise InputError(
            f"{file}, at {where}: not a usable JSON Schema ({reason}). "
            "Correct it; a $ref must point into the same file."
        ) from error
    if project.settings.contract.format == "text":
        if "string" not in shape.types:
            raise InputError(f'{file}: a text answer needs a schema of "type": "string".')
    elif not shape.properties:
        raise InputError(
            f'{file}: names no field. Describe an object with "properties", '
            "or set Contract.Format to text."
        )
    return dict(schema)


def _from_yaml(document: Any) -> Any:
    """Return a schema as JSON has it. An unquoted `null` among the types is that type's name."""
    if isinstance(document, list):
        return list(map(_from_yaml, document))
    if not isinstance(document, dict):
        return typed(document)
    schema = {str(key): _from_yaml(value) for key, value in document.items()}
    if isinstance(types := schema.get("type", ""), list):
        schema["type"] = [name or "null" for name in types]
    elif types is None:
        schema["type"] = "null"
    return schema


def _unwrapped(document: Any) -> Any:
    """Return the schema within a response format or a tool, or else the document itself."""
    while isinstance(document, dict) and not document.keys() & {"properties", "$ref", "enum"}:
        inner = next((document[key] for key in _WRAPPERS if key in document), None)
        if not isinstance(inner, dict):
            break
        document = inner
    return document


def _contradictions(contract: Contract) -> list[str]:
    found = []
    for kind, names in [("fields", list(contract.fields)), ("rubrics", contract.rubric_names)]:
        if len({squash(name) for name in names}) < len(names):
            found.append(f"Contract: two {kind} among {', '.join(names)} are alike. Rename one.")
    if contract.rubrics and not contract.text_field:
        found.append("Contract.Rubrics: a rubric reads the text field. Set Contract.TextField.")
    return found
