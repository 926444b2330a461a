"""A command in which a statement of the test's runs at a chosen moment, such as an import."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.project import Done

_PROGRAM = """
import os, runpy, signal, sys

def inject(event, arguments):
    if event == {event!r} and {subject!r} in str(arguments[0]):
        {statement}

sys.addaudithook(inject)
runpy.run_module("promptab", run_name="__main__")
"""


def injected(project, moment, statement, *arguments, **environment):
    """`moment` is an audit event and a part of its subject, as in "open summary.json"."""
    event, subject = moment.split()
    program = _PROGRAM.format(event=event, subject=subject, statement=statement)
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments],
        cwd=project.root,
        env=os.environ | {"TMPDIR": str(project.root.parent)} | environment,
        capture_output=True,
        text=True,
        timeout=240,
    )
    return Done(done.returncode, done.stdout, done.stderr)


def saved_traceback(done):
    """Check that a command ended as a crash should, and return the traceback that it names."""
    assert (done.code, "Traceback" in done.err) == (4, False), done.err
    (message,) = (line for line in done.err.splitlines() if line.startswith("promptab:"))
    assert "a bug in promptab" in message
    assert "answers so far are kept" in message
    path = Path(re.search(r"/\S+\.txt", message)[0])
    assert path.stat().st_mode & 0o777 == 0o600
    return path.read_text()
