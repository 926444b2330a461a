"""promptab's order and width on llama.cpp, against fixed ones sent by a bare client.

Run as `python -m benchmarks.llama_order llama-server -m MODEL.gguf -c 8192`.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.timing import PROMPTAB, print_table, timed
from promptab.scaffold.files import EXAMPLE
from tests.support import workload
from tests.support.serving import free_port, until

PROMPTS, CASES, MAX_TOKENS = 6, 30, 16


@contextmanager
def cold_server() -> Iterator[str]:
    port = free_port()
    url = f"http://127.0.0.1:{port}/v1"
    command = [*sys.argv[1:], "--alias", "standin", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            until(lambda: _is_up(url))
            yield url
        finally:
            server.kill()


def _is_up(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.ConnectError:
        return False


def fixed(pairs: list[tuple[str, str]], width: int) -> float:
    with cold_server() as url, httpx.Client(timeout=300, trust_env=False) as client:

        def ask(pair: tuple[str, str]) -> None:
            messages = [
                {"role": r, "content": c} for r, c in zip(["system", "user"], pair, strict=True)
            ]
            body = {"messages": messages, "temperature": 0, "max_tokens": MAX_TOKENS}
            client.post(f"{url}/chat/completions", json=body).raise_for_status()

        began = time.perf_counter()
        with ThreadPoolExecutor(width) as threads:
            list(threads.map(ask, pairs))
        return time.perf_counter() - began


def rows(folder: Path) -> Iterator[list[str]]:
    rules = (EXAMPLE / "prompts/support_triage_v2.txt").read_text().rpartition("---")[2]
    # They differ from the first word on, so that no two share a prefix.
    prompts = [
        f"{number}. You work at help desk {number}.{rules}".strip() for number in range(PROMPTS)
    ]
    cases = json.loads((EXAMPLE / "data/support_ticket_eval.json").read_text())[:CASES]
    with cold_server() as url:
        names = workload.write(folder, CASES, [1] * PROMPTS, url)
        for name, prompt in zip(names, prompts, strict=True):
            (folder / f"prompts/{name}.txt").write_text(prompt)
        (folder / "data/cases.json").write_text(json.dumps(cases))
        settings = json.loads((folder / "appsettings.json").read_text())
        settings["Llm"] |= {"Provider": "llamacpp", "MaxTokens": MAX_TOKENS}
        (folder / "appsettings.json").write_text(json.dumps(settings))
        done = timed([PROMPTAB, "run", "--direct"], folder)
        assert f"{PROMPTS * CASES} sent" in done.output, done.output
    yield ["promptab, whole process", "its own", f"{done.seconds:.1f} s"]

    messages = [case["UserMessage"] for case in cases]
    orders = {
        "by prompt": [(prompt, message) for prompt in prompts for message in messages],
        "by case": [(prompt, message) for message in messages for prompt in prompts],
    }
    for name, pairs in orders.items():
        for width in (1, 4, 8):
            yield [name, str(width), f"{fixed(pairs, width):.1f} s"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print_table(["Order", "In flight", "Time"], rows(Path(name)))
