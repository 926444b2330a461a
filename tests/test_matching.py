"""Comparing answers with expected values, by the schema's types and by `Contract.Match`."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import promptab
from promptab.inputs.contract.contract import Contract, object_of
from promptab.inputs.contract.expected_values import read_expected
from promptab.inputs.settings.match import MatchRule
from promptab.scoring.matchers.comparison import compare
from tests.support.cases import ASKED, refusal, scored, use_cases, use_schema

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def array(items):
    return {"type": "array", "items": items}


LINE = {"type": "object", "properties": {"name": TEXT, "price": NUMBER}}
MOOD = object_of({"mood": {"enum": ["calm", "angry"]}})


def use_field(project, schema, match):
    """Make `answer` the one field: plain text if `schema` is None."""
    if schema is None:
        project.configure(Contract={"Format": "text", "Match": match})
    else:
        use_schema(project, object_of({"answer": schema}), Match=match)


def run(project, server, schema, rule, pairs, **more_rules):
    """Return the stored result of each expected value and answer."""
    use_field(project, schema, {"answer": rule, **more_rules})
    cases = [{"UserMessage": str(n), "ExpectedAnswer": pair[0]} for n, pair in enumerate(pairs)]
    use_cases(project, [case | {"Id": f"{n:03}"} for n, case in enumerate(cases)])

    def reply(body):
        answer = pairs[int(body["messages"][-1]["content"])][1]
        return answer if schema is None else json.dumps({"answer": answer})

    server.script = reply
    return sorted(promptab.evaluate(project.root).rows("results"), key=lambda row: row["case_id"])


def line(name, price):
    return {"name": name, "price": price}


def any_of(*values):
    return {"AnyOf": list(values)}


# The schema, the rule, and each expected value with an answer and its credit.
CREDITS = {
    "decorated labels": (
        None,
        {},
        [("B", said, 1) for said in ["**B**", "$B$", "b.", '"B".', "(B)", r"$\boxed{B}$", "`B`"]]
        + [("yes", "Yes!", 1), ("(B)", "B", 1), ("B", "**D**", 0), ("B", "B or C", 0)],
    ),
    "marks that mean something": (
        None,
        {},
        [(a, b, 0) for a, b in [("C", "C++"), ("C", "C#"), ("5", "-5"), ("5", "(5)"), ("5", ".5")]]
        + [("ls .", "ls", 0), ("B", "B)", 1), ("yes", "<thought>no</thought>yes", 1)]
        + [(a, b, 0) for a, b in [("7", "007"), ("5", "5!"), ("5", "5%"), ("init", "__init__")]]
        + [
            ("$5", "\u20ac5", 0),
            ("15", "1,5", 0),
            ("$", "$$$", 0),
            ("*", "***", 0),
            ("1000", "1e3", 0),
        ],
    ),
    "an Extract that cuts through bold type": (
        None,
        {"Extract": "Answer: *(.*)"},
        [("B", said, 1) for said in ["**Answer: B**.", "**Answer:** B", "**Answer:** **B**"]]
        + [("a", "Answer: a**", 0), ("B", "**Answer:**", 0), ("23", "**Answer: 2**3", 0)],
    ),
    "LaTeX": (
        None,
        {},
        [(r"\frac{1}{2^{n}}", r"$\boxed{\frac{1}{2^{n}}}$", 1), ("1", r"\boxed{1}\boxed{2}", 0)]
        + [("1000", said, 1) for said in [r"\boxed{1{,}000}", r"\$1,\!000", r"1\,000"]],
    ),
    "units": (
        None,
        {"As": "number"},
        [("5", "$5", 1), ("5%", "5.0 %", 1), ("0.5", "0.5%", 0), ("5%", "5", 0), ("5", "$5%", 0)],
    ),
    "a range is no date": (
        None,
        {"As": "date"},
        [("2024-03-05", said, 0) for said in ["2024-03-05/06", "March 5, 2024, 2025"]]
        + [("2006-03-05", "March 5-6, 2024", 0), ("2024-03-05", "5 Mar 2024 10:00:00 +0100", 1)],
    ),
    "an optional item": (
        array(TEXT),
        {},
        [
            (["a", any_of("b") | {"Optional": True}], said, credit)
            for said, credit in [(["a"], 1), (["b", "a"], 1), (["a", "c"], 2 / 3), ([], 0)]
        ],
    ),
    "items in prose": (
        None,
        {"As": "set"},
        [("a; b; c", "a, b, and c.", 1), ("a; b", "[b, a]", 1), ("a", r'["\ud800"]', 0)],
    ),
    "numbers in plain text": (
        None,
        {},
        [("1000", "1,000", 1), ("2.5", "$2.50", 1), ("2000", "20,000", 0), (-3, "\u22123", 1)],
    ),
    "choices that look alike": ({"enum": ["no", "no!"]}, {}, [("no", "No!", 0), ("no", "No", 1)]),
    "a string is no number": (TEXT, {}, [("1.1", "1.10", 0), ("1000", "1,000", 0)]),
    "a number or a string": (
        {"anyOf": [NUMBER, TEXT]},
        {},
        [("12.50", 12.5, 1), ("40.00", "40", 1), ("n/a", "N/A", 1), ("007", 7, 0)],
    ),
    "several right answers": (
        None,
        {},
        [
            (["6", "six"], "Six", 1),
            ('["6", "six"]', "6.0", 1),
            ('{"anyOf": [6, "six"]}', "six", 1),
            (any_of("6", "six"), "seven", 0),
            ("[1, 2]", "1", 0),
            ("[1, 2]", "[1, 2]", 1),
        ],
    ),
    "exact": (TEXT, {"As": "exact"}, [("aB", "aB", 1), ("aB", "ab", 0), ("a", "a ", 0)]),
    "date": (
        None,
        {"As": "date"},
        [
            ("2024-03-05", said, 1)
            for said in ["March 5th, 2024", "Tue, 5 Mar 2024.", "2024/3/5", "5 March 2024 at 3pm"]
        ]
        + [("2024-03-05", said, 0) for said in ["03/05/2024", "05/03/2024", "March 5", "May"]]
        + [("13.03.2024", "3/13/2024", 1), ("2024-03-01", "March 2024", 0)],
    ),
    "float noise": (
        NUMBER,
        {},
        [
            (0.3, 0.1 + 0.2, 1),
            ("$1,200", 1200, 1),
            (10**17, 10**17 + 1, 0),
            (1e-20, 2e-20, 0),
            (12345678901234.56, 12345678901240, 0),
            (12345678901.23, 12345678901.24, 0),
        ],
    ),
    "tolerance": (NUMBER, {"Tolerance": 0.1}, [(1, 1.1, 1), (1, 0.9, 1), (1, 1.11, 0)]),
    "relative": (NUMBER, {"RelativeTolerance": 0.1}, [(-200, -220, 1), (200, 221, 0)]),
    "words": (
        None,
        {"As": "words"},
        [("The Big Apple", "big apple!", 1), (["x", "a b c"], "b d", 0.5), ("A", "the", 0)],
    ),
    "set": (
        array(TEXT),
        {},
        [
            ("a; b", ["B.", "a"], 1),
            ("a; b; c", ["a"], 0.5),
            ("a", ["a", "a", "a"], 0.5),
            ([any_of("a", "b"), any_of("a", "c")], ["a", "b"], 1),
            (any_of(["a"], ["b", "c"]), ["c", "b"], 1),
        ],
    ),
    "set in text": (None, {"As": "set"}, [("a; b", "- b\n- a", 1), (["a", "b", "c"], "a", 0.5)]),
    "list": (array(NUMBER), {}, [([1, 2, 3, 4], [2, 1, 3, 4], 0.5), ([1], [1, 1], 0.5)]),
    "tuple": ({"type": "array", "prefixItems": [TEXT, TEXT]}, {}, [("a; b", ["b", "a"], 0)]),
    "near numbers": (array(NUMBER), {"As": "set", "Tolerance": 1}, [([2, 3], [2, 1], 1)]),
    "leaves": (
        {"type": "object"},
        {},
        [
            (
                {"a": 1, "b": {"c": 1, "d": 1, "e": 1}},
                {"a": 2, "b": {"c": 1, "d": 1, "e": 1}},
                0.75,
            ),
            ({"a": 1}, {"a": 1, "b": 2}, 0.5),
            ({"a": 1, "b": None}, {"a": 1, "c": None}, 1),
            ({"a": 1, "b": any_of(2) | {"Optional": True}}, {"a": 1}, 1),
        ],
    ),
    "best assignment": (
        array(LINE),
        {},
        [([line("a", 1), line("a", 2)], [line("a", 3), line("b", 1)], 0.5)],
    ),
    "extracted": (
        None,
        {"Extract": "Answer: (.*)", "ExtractExpected": "#### (.*)", "As": "number"},
        [("3*4\n#### 1,200", "Answer: 7\nNo.\nAnswer: **$1200**.", 1), ("#### 9", "Answer: 8", 0)],
    ),
}


@pytest.mark.parametrize("kind", CREDITS)
def test_credit(project, server, kind):
    schema, rule, pairs = CREDITS[kind]
    rows = run(project, server, schema, rule, pairs)
    assert [
        (*pair[:2], row["credit_answer"]) for pair, row in zip(pairs, rows, strict=True)
    ] == pairs
    assert [row["passed"] for row in rows] == [pair[2] == 1 for pair in pairs]


def test_a_rule_reaches_through_an_array_and_the_note_names_the_leaf(project, server):
    wanted = [line("green tea", 2), line("bun", 3)]
    answers = [[line("bun", 3.01), line("tea", 2)], [line("bun", 4), line("green tea", 2)], []]
    rules = {"answer.price": {"Tolerance": 0.01}, "Answer[].name": {"As": "words", "Min": 0.6}}
    near, off, none = run(project, server, array(LINE), {}, [(wanted, a) for a in answers], **rules)
    assert near["passed"] and near["credit_answer"] == pytest.approx(11 / 12)
    assert off["notes"] == "answer[0].price: expected 3, got 4 (credit 0.75)"
    assert none["notes"].startswith('answer: missing {"name": "green tea"')


def test_reports_name_the_leaf_and_show_a_nested_label_as_json(project, server):
    run(project, server, array(LINE), {}, [([line("tea", 2)], [line("tea", 3)])])
    assert "such as 000 (answer[0].price: expected 2, got 3" in project.cli("report").out
    assert '[{"name": "tea", "price": "2"}]' in project.cli("report", "--case", "000").out


def test_min_lets_partial_credit_pass_and_accuracy_is_the_mean_credit(project, server):
    pairs = [("a; b; c", ["a", "b"]), ("a; b; c", ["a"])]
    rows = run(project, server, array(TEXT), {"Min": 0.8}, pairs)
    assert [row["notes"] for row in rows] == ["", "answer: missing b, c (credit 0.50)"]
    (variant,) = project.run().json["variants"]
    assert (variant["passed"], variant["field_accuracy"]) == (1, {"answer": pytest.approx(0.65)})


def test_a_note_shows_where_long_texts_differ(project, server):
    (row,) = run(project, server, None, {}, [("word " * 50 + "left", "word " * 50 + "right")])
    assert "word left, got …" in row["notes"] and row["notes"].endswith("word right")


def test_labels_and_answers_are_stored_as_extracted(project, server):
    rule = {"Extract": "Answer: (.*)", "ExtractExpected": "#### (.*)"}
    pairs = [("So\n#### B", text) for text in ("Answer: **B**", "Answer: D.", "B")]
    rows = run(project, server, None, rule, pairs)
    assert [(row["expected_answer"], row["answer_answer"], row["reasons"]) for row in rows] == [
        ("B", "B", []),
        ("B", "D", ["wrong answer"]),
        ("B", None, ["no match of Extract"]),
    ]


@pytest.mark.parametrize(
    ("rule", "reply", "reasons"),
    [
        ({}, "**Calm**.", []),
        ({"Extract": "So: (.*)"}, "Calm words. So: calm.", []),
        ({"Extract": "So: (.*)"}, "So: glad", ["does not fit the contract"]),
    ],
)
def test_a_texts_schema_describes_the_bare_label(project, server, rule, reply, reasons):
    use_schema(project, MOOD["properties"]["mood"], Format="text", Match={"answer": rule})
    assert scored(project, server, reply, ASKED | {"ExpectedAnswer": "calm"})["reasons"] == reasons


def test_a_texts_schema_describes_what_the_prompt_extracts(project, server):
    use_schema(project, {"enum": ["yes", "no"]}, Format="text")
    project.write("prompts/a.txt", "---\nextract: the answer is (.*)\n---\nThink first.")
    case = ASKED | {"ExpectedAnswer": "yes"}
    assert scored(project, server, "So the answer is **Yes**.", case)["passed"]


def test_a_prompts_extract_overrides_sends_nothing_and_is_verified(project, server):
    use_field(project, None, {"answer": {"Extract": "first (.)"}})
    use_cases(project, [ASKED | {"ExpectedAnswer": "B"}])
    server.script = lambda body: "first A, then B"
    assert project.run().passed == {"a": 0}
    server.take()
    project.write("prompts/a.txt", "---\nextract: then (.)\n---\nTriage.")
    assert (project.run().passed, server.take()) == ({"a": 1}, [])
    assert (project.cli("promote").code, project.cli("verify").code) == (0, 0)
    use_field(project, None, {"answer": {"Extract": "first (..)"}})
    assert project.cli("verify").code == 1
    use_field(project, None, {"answer": {"Extract": "first (.)"}})
    project.write("prompts/a.txt", "---\nextract: first (.)\n---\nTriage.")
    assert "a.txt has changed" in project.cli("verify").err
    project.write("prompts/a.txt", "---\nextract: first\n---\nTriage.")
    assert "a.txt, front matter, Extract: has no groups" in refusal(project)


@pytest.mark.parametrize(
    ("schema", "match", "label", "said"),
    [
        (None, {"answer": {"Extract": "(a"}}, "a", "answer.Extract: not a regular expression"),
        (None, {"answer": {"Extract": "a"}}, "a", "answer.Extract: has no groups"),
        (None, {"answer": {"Extract": "A: ((?:a|aa)+)+$"}}, "a", "answer.Extract: backtracks"),
        (None, {"answer": {"Tolerance": 1}}, "a", "answer.Tolerance: is for numbers"),
        (None, {"anser": {}}, "a", "Match.anser: no field is named anser. Did you mean answer?"),
        (array(LINE), {"answer.prize": {}}, [], "no field is named prize. Did you mean price?"),
        (NUMBER, {"answer": {"As": "set"}}, 1, "answer.As: set is for an array or a text"),
        (LINE, {"answer": {"As": "date"}}, {}, "Name a field within it"),
        (None, {"answer": {"As": "date"}}, "03/05/2024", "Write 2024-03-05 or 2024-05-03"),
        (None, {"answer": {"As": "number"}}, "many", '(A): ExpectedAnswer "many" should be a num'),
        (None, {"answer": {"ExtractExpected": "# (.)"}}, "a", "(A): ExpectedAnswer has no match"),
        (LINE, {}, {"price": "low"}, 'ExpectedAnswer at price "low" should be a number'),
        (None, {}, [], "lists no right answer"),
        (None, {}, "icontains:danke", "holds another tool's assertion"),
    ],
)
def test_a_bad_rule_or_label_is_refused(project, server, schema, match, label, said):
    use_field(project, schema, match)
    use_cases(project, [ASKED | {"ExpectedAnswer": label}])
    done = project.run()
    assert (done.code, server.bodies) == (2, []) and said in done.err


def test_null_expects_null_where_the_schema_allows_it(project, server):
    pairs = [(None, None), (None, "null"), ("a", None)]
    rows = run(project, server, {"type": ["string", "null"]}, {}, pairs)
    assert [row["notes"] for row in rows] == [
        "",
        'answer: expected null, got the text "null"',
        "answer: expected a, got null",
    ]


def test_an_assertion_is_no_keyword(project):
    use_cases(project, [ASKED | {"MustContainKeywords": "icontains:gracias"}])
    assert "MustContainKeywords holds another tool's assertion" in refusal(project)


def test_a_prompts_extract_needs_a_field_and_its_schema_is_for_the_match(project, server):
    project.write("prompts/a.txt", "---\nextract: so (.*)\n---\nTriage.")
    use_schema(project, MOOD)
    use_cases(project, [ASKED | {"ExpectedMood": "calm"}])
    assert "a.txt: has an extract, but no field" in refusal(project)
    use_schema(project, MOOD["properties"]["mood"], Format="text")
    assert scored(project, server, "Hm, so calm.", ASKED | {"ExpectedAnswer": "calm"})["passed"]


def test_format_is_checked(project, server):
    pairs = [("5 March 2024", "2024-03-05"), ("2024-03-05", "March 5, 2024")]
    rows = run(project, server, TEXT | {"format": "date"}, {}, pairs)
    assert [row["reasons"] for row in rows] == [[], ["does not fit the contract"]]


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("s.json", {"name": "mood", "strict": True, "schema": MOOD}),
        ("s.json", {"type": "json_schema", "json_schema": {"name": "mood", "schema": MOOD}}),
        ("s.json", {"type": "function", "function": {"name": "mood", "parameters": MOOD}}),
        ("s.yml", "properties:\n  mood: {type: [string, null], maxLength: 5}\nrequired: [mood]"),
    ],
)
def test_a_schema_may_be_wrapped_or_yaml_and_an_answer_repeated(project, server, file, content):
    project.write(file, content)
    project.configure(Contract={"Schema": file})
    reply = '```json\n{"mood":"angry"}\n```\nSo, finally:\n```json\n{"mood": "angry"}\n```'
    assert scored(project, server, reply, ASKED | {"ExpectedMood": "angry"})["passed"]


def values_of(leaves):
    keys = st.text("abAB", min_size=1, max_size=1)
    return st.recursive(
        leaves | st.none(),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.lists(st.tuples(keys, inner), max_size=3, unique_by=lambda e: e[0].lower()).map(
                dict
            )
        ),
        max_leaves=8,
    )


NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
TEXTS = st.text(max_size=6) | st.text('ab 1.,*"$(-', max_size=6)
SCALARS = NUMBERS | TEXTS | st.booleans()
LEAVES = dict.fromkeys([None, "label", "exact", "words", "set", "list"], SCALARS)
LEAVES |= {"number": NUMBERS, "date": st.dates().map(str)}


def reversed_keys(value):
    if isinstance(value, dict):
        return {key: reversed_keys(value[key]) for key in reversed(value)}
    return list(map(reversed_keys, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("kind", LEAVES)
@settings(derandomize=True, max_examples=60, deadline=None, phases=[Phase.generate])
@given(data=st.data())
def test_a_value_matches_itself_credit_is_a_share_and_key_order_never_counts(kind, data):
    shape = Contract(object_of({"a": {}}), match={"a": MatchRule(kind=kind)}).fields["a"]
    value, other = data.draw(values_of(LEAVES[kind])), data.draw(values_of(SCALARS))
    expected = read_expected(value, shape)
    itself = compare(reversed_keys(value), expected, shape)
    assert (itself.credit, itself.passed) == (1, True)
    match = compare(other, expected, shape)
    assert 0 <= match.credit <= 1 and match.passed == (match.credit == 1)
    turned = compare(reversed_keys(other), reversed_keys(expected), shape)
    assert (turned.credit, turned.note("a")) == (match.credit, match.note("a"))
