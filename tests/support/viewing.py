"""`promptab view` in a process of its own, and copies of a run to fill its list."""

import re
import shutil
import signal

import httpx

from promptab.store.checksums import CHECKSUMS, write_checksums


class Viewing:
    def __init__(self, project, *arguments, **environment):
        opening = [] if "BROWSER" in environment else ["--no-open"]
        self.process = project.start("view", *opening, *arguments, **environment)
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        self.address, self.said = line.split()[-1], ""
        while "Ctrl-C" not in self.said:
            line = self.process.stderr.readline()
            assert line, self.said
            self.said += line
        self.origin, port, self.secret = re.match(r"(.*:(\d+))/(\w+)/", self.address).groups()
        self.launcher = project.root / f".promptab/view/{port}.html"
        self.http = httpx.Client(base_url=f"{self.origin}/{self.secret}/", trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self.process.returncode is None:
            self.http.close()
            self.process.send_signal(signal.SIGINT)
            self.said += "".join(self.process.communicate(timeout=60))
        return self.process.returncode


def copy_run(folder, count):
    """Store a run again under `count` earlier ids, and return these, newest first."""
    names = [f"20200101-000000-{number:07}" for number in reversed(range(count))]
    summary = (folder / "summary.json").read_text("utf-8")
    for name in names:
        copy = shutil.copytree(folder, folder.with_name(name))
        (copy / "summary.json").write_text(summary.replace(folder.name, name), "utf-8")
        (copy / CHECKSUMS).unlink()
        write_checksums(copy)
    return names
