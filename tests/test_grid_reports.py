"""The reports of a run under `Models`: the grid, cost and latency, the facts and the diff."""

import itertools
import json
import re

import pytest
from playwright.sync_api import expect

import promptab
from promptab.decision.standings import measure
from promptab.reports import terminal
from tests import test_html_report
from tests.support import known
from tests.support.server import Server
from tests.test_reports import HOSTILE, SPELLED, Screen, junit, rendered, report

browser, open_report = test_html_report.browser, test_html_report.open_report

# The stand-in counts 500 tokens in for each call, so 1,000 calls cost half of these.
PRICES = {"big": 10, "twin": 4, "small": 0.2}
APP = """import json

def answer(*arguments, **named):
    return json.dumps({"category": "bug", "priority": "P1", "suggestedReply": "Thanks"})
"""


@pytest.fixture
def models(project, server):
    known.set_up(project)
    return known.Known(server)


def use(project, *names, priced=PRICES, **entries):
    settings = project.read("appsettings.json")
    settings["Models"] = {name: {"ModelId": name} for name in names} | entries
    settings["Llm"]["Prices"] = {n: {"Input": PRICES[n], "Output": 0} for n in priced}
    project.write("appsettings.json", settings)


@pytest.fixture
def figures(monkeypatch):
    """Figures by model to lay over the measured ones, since no real latency is the same twice."""
    by_model = {}

    def measured(*arguments):
        standing = measure(*arguments)
        return standing.model_copy(update=by_model.get(standing.model, {}))

    monkeypatch.setattr("promptab.pipeline.summarize.measure", measured)
    return by_model


def latencies(**by_model):
    return {model: {"unqueued_latency_ms": ms} for model, ms in by_model.items()}


def table(text, heading):
    """The rows of the first table under a heading, by their first cells."""
    header, _, *lines = text.split(f"{heading}\n")[1].split("\n\n")[0].splitlines()
    rows = [re.split(r"\s{2,}", line.strip()) for line in [header, *lines]]
    return {first: rest for first, *rest in rows}


def test_the_grid_marks_the_winner_and_a_champion_on_another_model(project, models):
    known.crown(project, a="miss=0-3")
    use(project, "twin", "small")
    known.run(project, b="miss=0-1")
    assert table(report(project), "by prompt and model") == {
        "Prompt": ["twin", "small", "Llm"],
        "a": ["95.0%", "78.3%", "-"],
        "b": ["(winner) 98.3%", "81.7%", "-"],
        "a@champion": ["-", "-", "(champion) 95.0%"],
    }
    assert "makes the winner the champion, with its model twin." in report(project)
    assert "| b | (winner) 98.3% | 81.7% |" in report(project, "--format", "markdown")


def test_a_variant_dropped_from_a_race_is_partial_and_costed_on_its_own_calls(project, models):
    known.set_up(project, 200)
    models.loses["small"] = set(range(200))
    use(project, "big", "small")
    known.run(project, "--race", a="Triage.")
    text = report(project)
    assert table(text, "by prompt and model")["a"] == ["(winner) 100.0%", "(partial) 0.0%"]
    _, interval, cost, _, unbeaten = table(text, "Ranking")["a+small"]
    assert (interval, cost, unbeaten) == ("partial", "0.1000", "-")
    assert "the fastest" not in text


@pytest.mark.parametrize("kind", ["text", "markdown", "junit"])
def test_a_project_without_models_has_none_of_it(project, models, kind):
    known.run(project, a="Triage.", b="miss=0-2")
    text = report(project, "--format", kind)
    assert not re.search("prompt and model|Unbeaten|1,000 calls|fastest|<properties", text)


def test_cost_is_the_models_own_for_each_call(project, models, figures):
    use(project, "big", "small")
    project.configure(Experiment={"Repeats": 2})
    figures["big"] = {"cost": 0.9, "judge_cost": 0.3}
    known.run(project, a="Triage.")
    rows = table(report(project), "Ranking")
    assert (rows["a+big"][2], rows["a+small"][2]) == ("5.0000", "0.1000")


@pytest.mark.parametrize(
    ("priced", "costs", "marks"),
    [
        (PRICES, ["5.0000", "2.0000", "0.1000"], ["no", "yes", "yes"]),
        (["big", "twin"], ["5.0000", "2.0000", "unknown"], ["no", "yes", "unknown"]),
        (["big", "small"], ["5.0000", "unknown", "0.1000"], ["unknown", "yes", "unknown"]),
        ([], None, ["no", "yes", "no"]),
    ],
)
def test_a_variant_is_unbeaten_only_on_known_figures(
    project, models, figures, priced, costs, marks
):
    use(project, *PRICES, priced=priced)
    figures |= latencies(big=900, twin=100, small=300)
    known.run(project, a="Triage.")
    text = report(project)
    rows = [table(text, "Ranking")[f"a+{name}"] for name in PRICES]
    assert [row[-1] for row in rows] == marks
    if costs:
        assert [row[2] for row in rows] == costs
    else:
        assert "Cost is unknown" in text


def test_the_cheapest_and_fastest_are_among_those_not_shown_worse(project, models, figures):
    models.loses["twin"] = {0, 1}
    use(project, *PRICES)
    figures |= latencies(big=200, twin=300, small=10)
    against_twin = known.run(project, a="Triage.").json["comparisons"][0]
    assert (
        "Of the winner and the 1 variant tested against it and not shown worse, the cheapest is "
        "a+twin (3.3 points behind in this run, "
        f"perhaps up to {against_twin['interval'][1] * 100:.1f} behind), "
        "and the fastest is the winner."
    ) in report(project)


def test_a_variant_tested_only_against_the_champion_is_not_called_cheapest(project, models):
    models.loses["twin"] = {0}
    use(project, "big", "twin")
    known.run(project, a="miss=20-40")
    known.promote(project)
    assert known.run(project, b="Triage.").json["winner"] == "b+big"
    assert "cheapest" not in report(project)


def test_each_model_is_named_with_its_provider_and_address(project, models):
    other = Server()
    try:
        known.Known(other)
        project.write("app.py", APP)
        far = {"Provider": "compatible", "BaseUrl": other.url, "ModelId": "small"}
        use(project, "big", app={"Function": "app.py:answer", "Version": "3"}, far=far)
        known.run(project, a="Triage.")
        text = re.sub(" +", " ", report(project))
        assert (
            f"Model big big, compatible at {project.url}\n"
            "Model app function app.py:answer, version 3\n"
            f"Model far small, compatible at {other.url}\n"
        ) in text
        suite = junit(project).find("testsuite[@name='a+far']")
        found = {each.get("name"): each.get("value") for each in suite.iter("property")}
        assert found["answered_by"] == f"small, compatible at {other.url}"
        assert (found["prompt"], found["model"], found["cost_per_1000_calls"]) == (
            "a",
            "far",
            "0.1",
        )
        use(project, "big", "twin", far=far)
        project.run()
        text = re.sub(" +", " ", report(project))
        assert f"Model twin twin, compatible at {project.url}\n" in text
        assert f"Model far small, compatible at {other.url}\n" in text
    finally:
        other.close()


@pytest.mark.parametrize("kind", ["text", "markdown", "junit", "html"])
@pytest.mark.parametrize(("option", "said"), [("--offline", "Incomplete"), ("--mock", "the mock")])
def test_a_grid_that_no_model_answered_is_reported(project, models, kind, option, said):
    use(project, "big", "small")
    known.run(project, option, a="Triage.")
    text = report(project, "--format", kind)
    assert said in text
    assert "fastest" not in text


def test_a_function_from_the_settings_can_be_promoted_as_the_report_says(project, models):
    project.write("app.py", APP)
    settings = project.read("appsettings.json")
    project.write("appsettings.json", settings | {"Llm": {"Function": "app.py:answer"}})
    known.run(project, a="Triage.")
    assert "`promptab promote` makes the winner the champion." in report(project)
    assert known.promote(project)["basis"] == "first"


def test_an_absent_champion_is_explained(project, models):
    use(project, "twin")
    known.run(project, a="Triage.")
    known.promote(project)
    use(project, "small")
    assert project.run().code == 1
    for kind in ("text", "markdown", "junit", "html"):
        text = report(project, "--format", kind)
        assert "The champion could not run: its model is no longer in the settings." in text
        assert "Restore what the champion needs to run" in text


def test_metadata_shows_once_and_skipped_files_in_every_format(project, models):
    use(project, "big", "small")
    project.write("prompts/draft.docx", "Not a prompt.")
    front = f"owner: Support\ntitle: Triage\ntags: [x, z]\ndescription: {json.dumps(HOSTILE)}"
    known.run(project, a=f"---\n{front}\n---\nTriage.")
    line = f"a: Support; title: Triage; tags: x, z; description: {SPELLED}"
    assert report(project).count(line) == 1
    assert "<script" not in rendered(report(project, "--format", "markdown"))
    for kind in ("text", "markdown", "junit", "html"):
        assert "not run: draft.docx" in report(project, "--format", kind)


def test_history_and_two_runs_follow_the_model_behind_a_name(project, models):
    plain = known.run(project, a="Triage.").json["run_id"]
    use(project, "twin", main={"ModelId": "big"})
    project.run()
    assert "a+main against a@earlier" in report(project, "--against", plain)
    assert "a+twin against" not in report(project, "--against", plain)
    use(project, "twin", main={"ModelId": "small"})
    project.run()
    assert table(project.cli("history").out, "oldest first")["a+main"][0] == "big → small"


def test_a_grid_fits_80_columns_with_cost_beside_pass_rate(project, models, monkeypatch):
    use(project, *PRICES)
    known.run(project, triage_v1="Triage.")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    summary = promptab.load_run(None, project.root).summary
    terminal.show(terminal.run_blocks(summary), out := Screen())
    text = re.sub(r"\x1b\[[\d;]*m", "", out.getvalue())
    assert max(map(len, text.splitlines())) <= 80
    assert re.search(r"triage_v1\+small +83.3% .* 0.1000 +\d+ ms +yes", text)


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("prompts", [1, 12])
def test_no_label_in_a_chart_covers_another(project, models, figures, open_report, prompts, width):
    known.set_up(project, 20)
    use(project, "big", "small")
    figures |= latencies(big=900, small=100)
    known.run(project, **{f"p{n}": f"{n} miss=0-{n // 2}" for n in range(prompts)})
    page = open_report()
    page.set_viewport_size({"width": width, "height": 800})
    expect(page.locator("#grid td")).to_have_count(2 * prompts)
    expect(page.locator(".scatter")).to_have_count(2)
    for chart in page.locator(".scatter").all():
        expect(chart.locator(".range")).to_have_count(2 * prompts)
        boxes = chart.locator(".point text").evaluate_all(
            "labels => labels.map(label => label.getBoundingClientRect().toJSON())"
        )
        assert all(box["left"] >= 0 and box["right"] <= width for box in boxes)
        for a, b in itertools.combinations(boxes, 2):
            is_beside = a["right"] <= b["left"] or b["right"] <= a["left"]
            assert is_beside or abs(a["y"] - b["y"]) > 0.75 * a["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_an_unknown_cost_is_not_drawn_and_names_stay_text(project, models, open_report):
    use(project, *PRICES, priced=["big", "twin"])
    known.run(project, **{"<img src=x>": "Triage."})
    page = open_report()
    chart = page.locator(".scatter").first
    expect(chart.locator("circle")).to_have_count(2)
    expect(chart).to_contain_text("Cost unknown, so not drawn: <img src=x>+small.")
    expect(page.locator("#grid tbody th")).to_have_text("<img src=x>")
    expect(page.locator("img")).to_have_count(0)


def test_the_diff_shows_messages_tools_and_the_model(project, server, open_report):
    def write(name, turns, **tools):
        listed = [
            {"type": "function", "function": {"name": tool, "description": text}}
            for tool, text in tools.items()
        ]
        messages = [{"role": role, "content": content} for role, content in turns]
        project.write(f"prompts/{name}.json", {"messages": messages, "tools": listed})

    known.set_up(project, 2)
    known.Known(server)
    server.script = lambda body: known.completion("{}", model=body["model"])
    use(project, "big", "small")
    asked, example = ("user", "{{ UserMessage }}"), [("user", "It broke"), ("assistant", "bug")]
    write("a", [("system", "Always be very brief."), asked], find="Find it", close="Close it")
    write("b", [("system", "Always be very kind."), *example, asked], find="Find a ticket")
    project.run()
    page = open_report()

    def choose(one, other):
        page.select_option("#before", one)
        page.select_option("#after", other)

    choose("a+big", "b+big")
    assert page.locator("#diff .title").all_inner_texts() == [
        "system, changed",
        "user, added",
        "assistant, added",
        "tool find, changed",
        "tool close, removed",
    ]
    assert {"brief", "kind"} <= set(page.locator("#diff mark").all_inner_texts())
    choose("a+big", "a+small")
    (setting,) = page.locator("#diff .setting").all_inner_texts()
    assert f"small (small, compatible at {project.url})" in setting
    expect(page.locator("#diff")).to_have_text(setting)
