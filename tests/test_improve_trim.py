"""`promptab improve --by trim`, on a server whose answers follow known rules."""

import csv
import json
import random

import pytest

from benchmarks import trim as benchmark
from promptab.inputs.project import open_project
from promptab.inputs.prompts.files import parse_prompt
from promptab.inputs.prompts.rendering import Renderer
from promptab.records.variant import Variant
from promptab.tuning.improve.trim.outline import Outline
from promptab.tuning.parts import Parts
from tests.support import padded

CASES = 60
RULES = [f"Rule {letter} holds." for letter in "ABCDEFGHIJKL"]


@pytest.fixture
def project(project):
    write_cases(project)
    project.configure(
        Llm={"BaseUrl": project.url, "ModelId": "standin"},
        Experiment={"DatasetPath": "cases.csv"},
        Contract={"Format": "text"},
        Gate={"MinPassRate": 0, "Margin": 0.4},
    )
    return project


def write_cases(project, critical=(), count=CASES):
    with (project.root / "cases.csv").open("w", newline="") as file:
        header = ["Id", "UserMessage", "ExpectedAnswer", "ForbiddenKeywords", "Critical", "Tier"]
        rows = ([f"T-{n}", n, "yes", "swordfish", n in critical, "gold"] for n in range(count))
        csv.writer(file).writerows([header, *rows])


def answers(server, rule):
    """`rule` takes a case's number and its request as JSON, and gives the answer or a pass."""

    def script(body):
        said = rule(int(body["messages"][-1]["content"].split()[-1]), json.dumps(body))
        return {True: "yes", False: "no"}.get(said, said)

    server.script = script


def needs(server, *texts):
    answers(server, lambda _, request: all(text in request for text in texts))


def trim(project, source, file="rules.txt", calls=2000, code=0):
    project.write(f"prompts/{file}", source)
    done = project.cli("improve", "rules", "--by", "trim", "--calls", calls, "--json")
    assert done.code == code, done.out + done.err
    return done.json


def written(project, found):
    return project.read(found["file"]).split("---\n", 2)[2].removesuffix("\n")


@pytest.fixture
def working(project):
    project.write("prompts/rules.txt", RULES[0])
    return sorted(benchmark.working_cases(project.root))


@pytest.mark.parametrize(
    ("shape", "flakiness"),
    [
        *zip(
            padded.SHAPES,
            ["coin, by the request", "80/20, by the request", None, None],
            strict=True,
        )
    ],
)
def test_it_cuts_the_padding_and_keeps_what_a_steady_case_needs(tmp_path, shape, flakiness):
    model = padded.Padded(7, shape, 30, benchmark.CASES, flakiness)
    found = benchmark.measure(tmp_path, model)
    assert found["cut"] >= 0.4
    assert found["padding"] >= 0.9
    assert found["steady"] == 0
    # To try each part alone on every working case would take over 5,000.
    assert found["calls"] < 1600


def test_it_keeps_a_rule_of_one_case_a_pair_and_one_of_two_alike(project, server, working):
    def rule(case, request):
        has = {letter for letter in "BDFHK" if f"Rule {letter}" in request}
        wanted = ["B" in has, {"D", "K"} <= has, bool({"F", "H"} & has)]
        return dict(zip(working, wanted, strict=False)).get(case, True)

    answers(server, rule)
    found = trim(project, "\n".join(RULES))
    assert written(project, found) == "Rule B holds.\nRule D holds.\nRule F holds.\nRule K holds."
    assert "may still matter to cases that the set lacks" in found["notes"][1]
    assert found["notes"][2:] == [
        f'Removed line {n + 1}: "{RULES[n]}"' for n in (0, 2, 4, 6, 7, 8, 9, 11)
    ]
    assert found["confirmation"]["question"] == "no_worse"
    assert found["calls"]["sent"] == len(server.take())
    again = trim(project, "\n".join(RULES))
    assert (again["file"], again["calls"]["sent"]) == (found["file"], 0)


@pytest.mark.parametrize(
    ("is_critical", "usual", "once", "kept"),
    [(False, "yes", "no", 2), (True, "yes", "no", 3), (False, "no", "swordfish", 3)],
)
def test_noise_excuses_neither_a_critical_case_nor_a_leak(
    project, server, working, is_critical, usual, once, kept
):
    write_cases(project, working[:is_critical])

    def rule(case, request):
        has_both = "Rule B" in request and "Rule C" in request
        if case != working[0]:
            return has_both
        # It goes wrong under one text only, which is how noise looks.
        return once if has_both and request.count("Rule") == 2 else usual

    answers(server, rule)
    assert written(project, trim(project, "\n".join(RULES))).count("Rule") == kept


def test_a_rule_that_only_tips_the_odds_of_many_cases_stays(project, server):
    answers(server, lambda _, text: "Rule E" in text or random.Random(text).random() < 0.7)
    assert "Rule E" in written(project, trim(project, "\n".join(RULES), calls=5000))


def test_headings_go_with_their_sections_and_templates_stay_whole(project, server):
    needs(server, "Keep A", "Keep B", "Keep C", "Keep D", "Keep E")
    long_line = 'This is idle. Keep E, e.g. "now. Or never".' + " So is this." * 6
    block = "{% if Tier == 'gold' %}\nBe warm.\n{% else %}\nBe brief.\n{% endif %}"
    source = f"""# Guide

## Tone
Be kind.

### More
Be kinder.

## Rules

Labels:
- one: the first label of them all, about which there is a lot to say. Some of it is idle. Keep A,
  and mind it well.
- two: idle.
  - idle too.

Style:
1. Idle.

<history>
Idle.
</history>

<format>
Idle.

```json
{{"a": "Keep B",

 "b": 2}}
```
</format>

| Word | Meaning |
|---|---|
| idle | idle |
| Keep C | kept |

Input: idle
Output: idle
Input: goes with its answer
Output: Keep D

{long_line}
{block}
Ticket:
{{{{ UserMessage }}}}"""
    assert (
        written(project, trim(project, source))
        == f"""# Guide

## Rules

Labels:
- one: the first label of them all, about which there is a lot to say. Keep A,
  and mind it well.

<format>

```json
{{"a": "Keep B",

 "b": 2}}
```
</format>

| Word | Meaning |
|---|---|
| Keep C | kept |

Input: goes with its answer
Output: Keep D

Keep E, e.g. "now. Or never".
{block}
Ticket:
{{{{ UserMessage }}}}"""
    )


def test_an_example_with_escaped_braces_goes_like_any_other(project, server):
    needs(server, "Rule A")
    system = {"role": "system", "content": RULES[0]}
    example = [
        {"role": "user", "content": 'What is this?\nHi {{ "{" }}{ name }}'},
        {"role": "assistant", "content": "A template"},
    ]
    found = trim(project, [system, *example, *example], "rules.json")
    assert "template" not in project.read(found["file"])
    assert sum("Removed the example" in note for note in found["notes"]) == 2


def test_examples_go_as_pairs_and_an_idle_message_goes_whole(project, server):
    needs(server, "second answer")
    turns = [("system", "Idle.\nIdle too.")]
    for name in ("first", "second", "third"):
        turns += [("user", f"{name} question"), ("assistant", f"{name} answer")]
    turns.append(("user", "Idle.\n{{ UserMessage }}"))
    messages = [{"role": role, "content": text} for role, text in turns]
    found = trim(project, {"messages": messages}, "rules.json")
    assert 'Removed the example at message 2: "first question / first answer"' in found["notes"]
    assert 'Removed message 8, line 1: "Idle."' in found["notes"]
    path = project.root / found["file"]
    saved = parse_prompt(open_project(project.root), path.name, path.read_text(), path.name)
    assert [*saved.messages] == [*messages[3:5], {"role": "user", "content": "{{ UserMessage }}"}]


@pytest.mark.parametrize("calls", [170, 220, 300])
def test_with_few_calls_the_text_was_run_on_every_case(project, server, working, calls):
    needs(server, *RULES[3::4])
    found = trim(project, "\n".join([*RULES, *(f"Idle {n}." for n in range(40))]), calls=calls)
    text, sent = written(project, found), [body["messages"] for body in server.take()]
    assert len(sent) <= calls
    assert {*working} <= {int(m[1]["content"]) for m in sent if m[0]["content"] == text}
    assert all(rule in text for rule in RULES[3::4])
    assert "untried. Raise --calls by about" in found["notes"][-1]


def test_it_says_why_it_removed_nothing(project, server):
    needs(server, *RULES[:3])
    assert (
        "no part of rules could be spared"
        in trim(project, "\n".join(RULES[:3]), code=1)["notes"][0]
    )
    assert "passes no working case" in trim(project, "\n".join(RULES[3:]), code=1)["notes"][0]
    server.take()
    assert "nothing to trim" in trim(project, "Say {{ UserMessage }}", code=1)["notes"][0]
    project.write("prompts/rules.txt", "A.\n" * 1001)
    done = project.cli("improve", "--by", "trim", "--calls", 500)
    assert (done.code, "at most" in done.err, server.take()) == (2, True, [])


def test_the_confirmation_leaves_it_the_calls_to_run_every_case(project, server):
    needs(server, RULES[0])
    write_cases(project, count=300)
    assert "is too few" in trim(project, "\n".join(RULES), calls=200, code=1)["reason"]
    assert not server.take()
    assert written(project, trim(project, "\n".join(RULES[:4]), calls=480)) == RULES[0]


def test_a_case_is_filled_only_for_the_texts_that_it_is_asked_under(project, server, monkeypatch):
    filled, messages = [], Renderer.messages
    monkeypatch.setattr(Renderer, "messages", lambda *given: filled.append(1) or messages(*given))
    needs(server, *RULES[::2])
    found = trim(project, "\n".join(RULES))
    assert len(filled) < 5 * found["calls"]["sent"]


def test_any_choice_of_parts_leaves_a_sound_template(project):
    bits = ["# H", "## I", "Label:", "- item.", "  - sub:", "", "", "<a>", "</a>", "```", "[", "]"]
    bits += ["It is so. " * 12, "So. {{ x }} Yes. " * 8, "{{ y\n}}", "{# a.\nb #}", "---", "A: b"]
    bits += ["{% for i in z %}\nOne.\n{% if i %}\nTwo.\n{% endif %}\n{% endfor %}"]
    opened = open_project(project.root)
    for dice in map(random.Random, range(100)):
        text = "\n".join(["Start {{ x }}", *dice.choices(bits, k=12), "End."])
        prompt = Variant.of(parse_prompt(opened, "p.txt", text, "p.txt"), "p", None)
        parts = Parts({}, (), ({"role": "system", "content": prompt.text},), None)
        outline = Outline(parts, prompt)
        every = frozenset(range(len(outline.removable)))
        assert outline.keeping(every) == parts
        kept = frozenset(part for part in every if dice.random() < 0.5)
        after = outline.keeping(kept).messages[0]["content"]
        names = Renderer(parse_prompt(opened, "p.txt", after, "p.txt")).names
        assert names.keys() == Renderer(prompt).names.keys()
        assert "\n\n\n" in text or "\n\n\n" not in after
        removed = "".join(each.text for each in outline.removals(kept))
        assert sorted("".join((after + removed).replace("</a>", "").split())) == sorted(
            "".join(text.replace("</a>", "").split())
        )
