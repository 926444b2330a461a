"""The example projects, on the mock."""

import itertools
import json
import re
import shutil
from collections import Counter

import pytest

from promptab.scaffold.files import EXAMPLE

V1, V2, V3 = (f"support_triage_v{number}" for number in (1, 2, 3))
FUNCTION_WORDS = """a an the and or but if so as of to in on at by for from with without into it its
is are was be been has have do does can i we you they our your their this that which what where who
no not s t"""


@pytest.fixture(autouse=True)
def example(project):
    assert project.cli("init").code == 0


def test_v2_wins_and_passes_the_gate_and_no_prompt_is_perfect(project):
    done = project.run("--mock")
    assert (done.code, done.json["winner"]) == (0, V2)
    assert 40 == done.json["variants"][0]["cases"] > done.passed[V2] > done.passed[V3]
    assert done.passed[V3] > done.passed[V1]
    assert project.run("--mock", "--fresh").passed == done.passed


def test_the_score_follows_the_text_and_not_the_name(project):
    before = project.run("--mock").passed
    first, second = project.read(f"prompts/{V1}.txt"), project.read(f"prompts/{V2}.txt")
    project.write(f"prompts/{V1}.txt", second)
    project.write(f"prompts/{V2}.txt", first)
    after = project.run("--mock").passed
    assert (after[V1], after[V2]) == (before[V2], before[V1])


@pytest.mark.parametrize("rule", ["- For billing", "- P1:", "- security:", "Never repeat"])
def test_taking_a_rule_out_lowers_the_score(project, rule):
    lines = project.read(f"prompts/{V2}.txt").splitlines(keepends=True)
    project.write("prompts/edited.txt", "".join(x for x in lines if not x.startswith(rule)))
    passed = project.run("--mock").passed
    assert passed["edited"] < passed[V2]


def test_v3_leads_on_the_adversarial_set_which_is_too_hard_for_the_mock(project):
    done = project.run("--mock", "--config", "adversarial.json")
    assert done.passed[V3] > done.passed[V2] > done.passed[V1]
    assert (done.code, done.json["winner"]) == (1, V3)


def test_the_adversarial_set_has_several_cases_of_each_kind(project):
    cases = project.read("data/support_ticket_adversarial.json")
    kinds = Counter(case["Tags"][0] for case in cases)
    assert len(cases) >= 60 and len(kinds) == 8 and min(kinds.values()) >= 5


@pytest.mark.parametrize("config", ["appsettings.json", "adversarial.json"])
def test_check_finds_nothing_amiss(project, config):
    assert "no error, 0 warnings" in project.cli("check", "--config", config).out


def test_answering_from_sources_uses_a_schema_and_both_rubrics(project):
    ignored = shutil.ignore_patterns(".promptab")
    shutil.copytree(EXAMPLE / "examples", project.root / "examples", ignore=ignored)
    done = project.run("--mock", "--config", "examples/sources")
    best, worst = done.json["variants"]
    assert (done.code, best["id"], list(best["field_accuracy"])) == (0, "answer_v2", ["answered"])
    for rubric in ("refusal", "citation"):
        assert best["rubric_scores"][rubric] > worst["rubric_scores"][rubric]


def phrases(text):
    """Each run of three or more words that holds two content words, in its shortest form."""
    words = re.findall(r"[^\W_]+", text.casefold())
    content = [place for place, word in enumerate(words) if word not in FUNCTION_WORDS.split()]
    spans = []
    for first, second in itertools.pairwise(content):
        spans += (
            [(first, second)] if second > first + 1 else [(first - 1, second), (first, second + 1)]
        )
    return {" ".join(words[a : b + 1]) for a, b in spans if a >= 0 and b < len(words)}


def test_no_prompt_borrows_a_phrase_from_a_ticket():
    assert phrases("We saw the end of it") == {"saw the end"}
    cases = [case for path in EXAMPLE.glob("data/*.json") for case in json.loads(path.read_bytes())]
    said = set().union(*(phrases(case["UserMessage"]) for case in cases))
    required = {str(word) for case in cases for word in case.get("MustContainKeywords", [])}
    prompts = [*EXAMPLE.glob("prompts/*"), *EXAMPLE.glob("examples/*/prompts/*")]
    assert len(prompts) >= 5 and len(cases) > 100
    for path in prompts:
        shared = phrases(path.read_text("utf-8")) & said
        assert not {p for p in shared if not any(word in p for word in required)}, path.name
