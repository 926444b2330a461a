"""`promptab check`: what would mislead in an eval set, and what a run would send."""

import pytest

from promptab.inputs.contract.contract import object_of
from tests.support.cases import (
    ORDER,
    SHIPPED,
    refusal,
    use_cases,
    use_schema,
)

PROMPT = "Give the priority: P1 or P2."


def sound_cases(count=40):
    return [
        {"Id": f"C{n}", "UserMessage": f"Ticket {n} says that it is down.", "ExpectedPriority": p}
        for n, p in enumerate((["P1", "P2", "P2", "P2"] * count)[:count])
    ]


def checked(project, cases, prompt=PROMPT):
    project.write("prompts/a.txt", prompt)
    use_cases(project, cases)
    project.configure(Gate={"MinPassRate": 0.8})
    done = project.cli("check")
    assert done.code == 0, done.err
    return done.out.splitlines()


def warnings(*arguments):
    return [line for line in checked(*arguments) if line.startswith("Warning: ")]


def test_a_sound_set_gets_its_baseline_and_its_count_with_no_call(project, server):
    assert checked(project, sound_cases()) == [
        'Always answering priority "P2" would score 75.0% on that field.',
        "For an 80% chance of a clear result:",
        "- A gain of 10 points takes about 130 cases.",
        "- A gain of 5 points takes about 500 cases.",
        "- With 40 cases, a run can show a gain of 18.5 points or more.",
        "That assumes that variants disagree on 15% of the cases. "
        "A run on a model, of two variants that differ, will measure it.",
        "40 cases, 1 prompt: no error, 0 warnings.",
        "A run would send 40 calls.",
    ]
    assert server.heads == []


def test_the_commonest_object_is_shown_as_it_is_written(project):
    use_schema(project, object_of({"address": {"type": "object"}}))
    same = {"ExpectedAddress": {"city": "Oslo", "lift": None}}
    assert 'Always answering address {"city": "Oslo", "lift": null} would' in "\n".join(
        checked(project, [{"UserMessage": f"Order {n}"} | same for n in range(4)])
    )


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"UserMessage": "ticket 4 says  that it is DOWN."}, "as evidence twice: C0 = C4."),
        ({"UserMessage": "Ticket 1 says that it is down."}, "one must fail: C0 = C1."),
        ({"MustContainKeywords": "Reset link", "ForbiddenKeywords": "reset"}, 'C0 ("reset")'),
        ({"ExpectedPriority": "P"}, "No prompt mentions these expected values of priority: P."),
        ({"Variables": {"plan": "free"}}, "no model sees them: plan."),
        ({"Sources": {"a": "b"}}, "no model sees them: sources."),
    ],
)
def test_a_misleading_case(project, change, said):
    first, *rest = sound_cases()
    (warning,) = warnings(project, [first | change, *rest])
    assert said in warning


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        (f'{PROMPT} Example: "ticket 7 says that it is down"', "a holds the message of C7,"),
        (f"---\npersona: me\n---\n{PROMPT}", "none of its keys (persona), so that part is sent"),
    ],
)
def test_a_misleading_prompt(project, prompt, said):
    (warning,) = warnings(project, sound_cases(), prompt)
    assert said in warning


def test_a_forbidden_keyword_inside_a_required_word_is_no_clash(project):
    first, *rest = sound_cases()
    first |= {"MustContainKeywords": "issue", "ForbiddenKeywords": "sue"}
    assert warnings(project, [first, *rest]) == []


@pytest.mark.parametrize(
    ("text", "column", "said"),
    [
        ("For {plan}.", {"Plan": "free"}, "a sends {plan} as written"),
        ("For ${plan}.", {"Plan": "free"}, "Write {{ plan }}."),
        ("Read {user_message}.", {}, "a sends {user_message} as written"),
        ("", {"Label": "bug"}, 'add {"ExpectedCategory": "Label"} to Experiment.Columns'),
        ("", {"gold_category": "bug"}, "gold_category looks like a label, but is not scored"),
        ("", {"Referense": "It is down."}, "Did you mean Reference?"),
        ("", {"References": "It is down."}, "Did you mean Reference?"),
        ("", {"Criterion": "Is it kind?"}, "Did you mean Criteria?"),
    ],
)
def test_what_has_no_effect_is_named_by_check_and_by_run(project, text, column, said):
    (warning,) = warnings(project, [c | column for c in sound_cases()], f"{PROMPT} {text}")
    assert said in warning
    assert project.run("--mock").json["remarks"] == [warning.removeprefix("Warning: ")]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('Answer like {"a": {count}}.', {}),
        ("For {{ plan }}, which is {plan}.", {"Plan": "free"}),
        ("Rate {{ answer }}.", {"Answer": "Restart it."}),
        ("", {"Preference": "a", "Reference no": 1, "References": ["a"], "Age group": 3}),
    ],
)
def test_common_columns_and_braces_get_no_warning(project, text, columns):
    assert warnings(project, [c | columns for c in sound_cases()], f"{PROMPT} {text}") == []


def test_one_message_with_other_values_is_no_duplicate(project):
    cases = [case | {"UserMessage": "Same", "Plan": case["Id"]} for case in sound_cases()]
    assert warnings(project, cases, f"---\nvariables: plan\n---\n{PROMPT} {{{{plan}}}}") == []


@pytest.mark.parametrize(
    ("schema", "expected", "barred"),
    [
        (ORDER, {"ExpectedIntent": "Upgrade"}, "intent: Upgrade"),
        (ORDER, {"ExpectedAmount": "-1.5"}, "amount: -1.5"),
        (ORDER, {"ExpectedTopics": "refund; x"}, 'topics: ["Refund", "x"]'),
        ({"oneOf": [object_of({"a": {"const": x}}) for x in "xy"]}, {"ExpectedA": "z"}, "a: z"),
    ],
)
def test_a_label_that_the_schema_does_not_allow(project, schema, expected, barred):
    use_schema(project, schema)
    said = warnings(project, [{"UserMessage": "x"} | expected])[0]
    assert said == f"Warning: The schema does not allow these expected values of {barred}."


def test_labels_in_a_list_need_a_mention_and_free_values_do_not(project):
    use_schema(project, ORDER)
    same = {"ExpectedTopics": "refund; cancel", "ExpectedIsUrgent": True}
    same |= {"ExpectedAmount": "null", "ExpectedAddress": {"floor": 2}}
    cases = [{"UserMessage": n, "ExpectedCode": f"X{n}"} | same for n in range(40)]
    assert warnings(project, cases, "Is it a refund?") == [
        "Warning: No prompt mentions these expected values of topics: Cancel."
    ]


@pytest.mark.parametrize(
    ("answers", "rule", "said"),
    [
        (["1,000", "18"], {}, []),
        (["2024-03-01", "5 May 2024"], {}, []),
        (
            ["Ask your bank to stop the card at once", "Use the link at the foot of the page"],
            {},
            [],
        ),
        (["the moon", "the sun"], {"As": "words"}, []),
        ([{"AnyOf": ["urgent", "P1"]}, "P2"], {}, []),
        (["ticket", "down"], {}, []),
        ([{"AnyOf": ["low", "P3"]}, "P2"], {}, ["answer: low."]),
    ],
)
def test_only_labels_need_a_mention(project, answers, rule, said):
    project.configure(Contract={"Format": "text", "Match": {"answer": rule}})
    cases = [
        {"UserMessage": f"Ticket {n} down", "ExpectedAnswer": answers[n % 2]} for n in range(40)
    ]
    assert [line.partition(" values of ")[2] for line in warnings(project, cases)] == said


def test_each_of_several_right_answers_counts_on_its_own(project):
    use_schema(project, {"enum": ["P1", "P2"]}, Format="text")
    answers = [["P1", "P2"], "P2", ["P2", "P9"], "P1"]
    cases = [{"UserMessage": n, "ExpectedAnswer": answers[n % 4]} for n in range(40)]
    assert checked(project, cases)[:2] == [
        "Warning: The schema does not allow these expected values of answer: P9.",
        'Always answering answer "P2" would score 75.0% on that field.',
    ]


def test_a_rubric_that_grades_no_case(project):
    project.configure(Contract={"Rubrics": SHIPPED})
    (warning,) = warnings(project, sound_cases())
    assert "grade no case: refusal, citation" in warning


def test_a_set_too_small_to_show_a_challenger_better(project):
    # Six fixed and none broken is the least that gives p < 0.05, and 80% of 30 leaves six.
    assert warnings(project, sound_cases(30)) == []
    (warning,) = warnings(project, sound_cases(29))
    assert "With 29 cases, no challenger" in warning and "would have to fix 6" in warning


def test_blank_labels_are_counted(project):
    first, *rest = sound_cases()
    lines = checked(project, [first | {"ExpectedCategory": "bug"}, *rest])
    assert "ExpectedCategory is blank in 39 cases, and not scored there." in lines


def test_the_count_is_what_a_run_then_sends(project, server):
    def agreed_count():
        promised = project.cli("check").out.splitlines()[-1]
        project.run()
        count = len(server.take())
        assert promised.startswith(f"A run would send {count} calls")
        return count

    cases = sound_cases(5)
    use_cases(project, [*cases, cases[0] | {"Id": "twin"}], Repeats=2)
    project.write("prompts/b.txt", PROMPT)
    project.write("prompts/same_as_b.txt", PROMPT)
    assert [agreed_count(), agreed_count()] == [20, 0]
    project.write("prompts/a.txt", "Edited.")
    assert agreed_count() == 10


def test_a_ceiling_on_cost_needs_a_price_except_on_the_mock(project):
    use_cases(project, sound_cases(1))
    project.configure(Budget={"MaxCost": 1})
    done = project.cli("check")
    assert done.code == 2 and "Llm.Prices" in done.err
    assert project.cli("check", "--mock").code == project.run("--mock").code == 0


def test_faults_in_prompts_and_cases_come_together(project):
    use_cases(project, [{"UserMessage": "x", "ExpectedPrority": "P1"}])
    project.write("prompts/a.txt", "")
    message = refusal(project)
    assert "the prompt is empty" in message and "ExpectedPrority" in message


def test_a_judge_that_names_no_server_is_said_to_inherit_none(project):
    project.configure(Llm={"BaseUrl": project.url, "ModelId": "big"}, Judge={"ModelId": "big"})
    assert "Judge names no server" in " ".join(checked(project, sound_cases()))
    project.configure(Judge={"BaseUrl": project.url})
    assert "Judge names no server" not in " ".join(checked(project, sound_cases()))
