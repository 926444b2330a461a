"""What templates and a second server cost. Run as `python -m benchmarks.templates_and_models`."""

import json
import sys
from collections.abc import Callable, Iterator
from statistics import median

from benchmarks.speed import TRIALS, Row
from benchmarks.timing import PROMPTAB, Workload, new_workload, print_table, timed

API = "import promptab; print(promptab.evaluate().summary.model_dump_json())"
INTERFACES = {
    "`--direct`": [PROMPTAB, "run", "--json", "--direct"],
    "the flow": [PROMPTAB, "run", "--json"],
    "Python": [sys.executable, "-c", API],
}
SLOW_SERVER = ["--latency-ms", "100", "--slots", "16"]
# A condition and a filter, so that the template cannot be filled by substitution alone.
USER_TURN = "{% if UserMessage %}{{ UserMessage | trim }}{% endif %}"
Measure = Callable[[list[str], int], float]


def seconds(command: list[str], work: Workload, models: int = 1) -> float:
    done = timed(command, work.folder)
    summary = json.JSONDecoder().raw_decode(done.output, done.output.index("{"))[0]
    passed = sorted(variant["passed"] for variant in summary["variants"])
    assert passed == sorted([*work.expected.values()] * models), done.output
    return done.seconds


def configure(work: Workload, edit: Callable[[dict], object]) -> None:
    path = work.folder / "appsettings.json"
    edit(settings := json.loads(path.read_text()))
    path.write_text(json.dumps(settings))


def plain(command: list[str], calls: int) -> float:
    with new_workload(calls) as work:
        return seconds(command, work)


def templated(command: list[str], calls: int) -> float:
    with new_workload(calls) as work:
        for path in sorted(work.folder.glob("prompts/*.txt")):
            turns = {"system": path.read_text().strip(), "user": USER_TURN}
            messages = [{"role": role, "content": text} for role, text in turns.items()]
            path.with_suffix(".json").write_text(json.dumps(messages))
            path.unlink()
        configure(work, lambda settings: settings["Experiment"].pop("PromptFiles"))
        return seconds(command, work)


def one_server(command: list[str], calls: int) -> float:
    with new_workload(calls, *SLOW_SERVER) as work:
        return seconds(command, work)


def two_servers(command: list[str], calls: int) -> float:
    with new_workload(calls, *SLOW_SERVER) as work, new_workload(2, *SLOW_SERVER) as other:
        models = {"a": {}, "b": {"BaseUrl": other.url, "ModelId": "standin"}}
        configure(work, lambda settings: settings.update(Models=models))
        return seconds(command, work, models=2)


def compared(title: str, calls: int, base: Measure, other: Measure) -> Iterator[Row]:
    for name, command in INTERFACES.items():
        pairs = [(base(command, calls), other(command, calls)) for _ in range(TRIALS)]
        before, after = map(median, zip(*pairs, strict=True))
        yield title, name, f"{before:.1f} s", f"{after:.1f} s", f"{after / before:.2f}x"


def rows() -> Iterator[Row]:
    yield from compared("20,000 calls, as templates", 20_000, plain, templated)
    yield from compared(
        "1,000 calls, and as many on a second server", 1000, one_server, two_servers
    )


if __name__ == "__main__":
    print_table(["Workload", "Through", "Without", "With", "Ratio"], rows())
