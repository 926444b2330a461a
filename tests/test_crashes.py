"""How a command ends on a bug of ours or a signal. test_serve.py has crashes in the flow."""

import subprocess
from pathlib import Path

import pytest

from tests.support.injection import injected, saved_traceback
from tests.support.project import COMMAND
from tests.support.serving import free_port, processes_in, until

KEY = "sk-only-for-the-model-5e1f0c"
INTERRUPTED = "promptab: interrupted. The answers so far are kept."
CTRL_C = "signal.raise_signal(signal.SIGINT)"


@pytest.mark.parametrize("kind", ["KeyError", "MemoryError", "SystemExit", "BaseException"])
def test_a_crash_exits_4_and_keeps_the_answers(project, kind):
    expected = project.workload()
    project.configure(Llm={"ApiKey": KEY})
    done = injected(project, "open summary.json", f"raise {kind}({KEY!r})", "run", "--direct")
    traceback = saved_traceback(done)
    assert kind in traceback
    assert "in run_direct" in traceback
    assert KEY not in traceback + done.err
    again = project.run()
    assert (again.passed, again.json["calls"]["sent"]) == (expected, 0)


@pytest.mark.parametrize(
    ("module", "command"),
    [("cyclopts", "--help"), ("pydantic_core", "verify"), ("filelock", "serve")],
)
def test_a_failing_import_is_a_crash_of_any_command(project, module, command):
    done = injected(project, f"import {module}", f"raise ImportError(name={module!r})", command)
    assert f"ImportError: {module}" in saved_traceback(done)


def test_a_crash_of_the_thread_that_calls_the_model_ends_the_run(project):
    project.workload()
    done = injected(project, "socket.connect socket", "sys.exit(1)", "run", "--direct")
    assert "SystemExit" in saved_traceback(done)


def test_development_mode_saves_the_errors_text_too(project):
    fault = "raise ValueError('the ' + 'text')"
    done = injected(project, "import cyclopts", fault, "check", PYTHONDEVMODE="1")
    assert "ValueError: the text" in saved_traceback(done)


def test_a_crash_whose_traceback_cannot_be_saved_still_exits_4(project):
    project.workload()
    done = injected(project, f"open {project.root.parent}", "raise MemoryError", "check")
    assert (done.code, "could not be saved" in done.err) == (4, True)
    done = injected(project, "import promptab.errors", "raise MemoryError", "check")
    assert (done.code, len(done.err.splitlines())) == (4, 1)


def test_an_error_that_cannot_be_printed_keeps_its_exit_code(project):
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([*COMMAND, "check"], cwd=project.root, stderr=full).returncode == 2


@pytest.mark.parametrize(
    "statement",
    [
        CTRL_C,
        "signal.raise_signal(signal.SIGTERM)",
        # Python turns the first into a RuntimeError, ignores the second, and dies of the third.
        f"type('A', (), dict(a=type('B', (), dict(__set_name__=lambda *_: {CTRL_C}))()))",
        f"type('A', (), dict(__del__=lambda _: {CTRL_C}))()",
        f"exec({CTRL_C!r})",
    ],
)
@pytest.mark.parametrize("moment", ["import cyclopts.core", "open appsettings.json"])
def test_a_signal_during_start_up_exits_130(project, moment, statement):
    project.workload()
    done = injected(project, moment, statement, "run", "--direct")
    assert done == (130, "", f"{INTERRUPTED}\n")


def test_a_library_that_catches_everything_in_an_import_loses_no_signal(project):
    project.workload()
    statement = f"exec('try: {CTRL_C}\\nexcept BaseException: pass')"
    done = injected(project, "import cyclopts.core", statement, "run", "--direct")
    assert done == (130, "", f"{INTERRUPTED}\n")


@pytest.mark.parametrize(
    ("moment", "command"),
    [
        ("subprocess.Popen /bin/sh", "run"),
        ("import prefect.settings", "run"),
        ("import h11", "serve"),
    ],
)
def test_a_signal_while_prefects_server_starts_exits_130_and_ends_it(project, moment, command):
    project.workload()
    port = ["--port", str(free_port())] if command == "serve" else []
    done = injected(project, moment, "signal.raise_signal(signal.SIGTERM)", command, *port)
    assert (done.code, done.err.splitlines()[-1]) == (130, INTERRUPTED)
    assert "Traceback" not in done.err
    until(lambda: not processes_in(project.root), 10)
