"""Users' own checks, and the project modules that they import."""

import os
import py_compile
import sys

import pytest

import promptab
from promptab.inputs.contract.contract import load_contract
from promptab.inputs.functions import code_hashes
from promptab.inputs.project import open_project
from tests.support.cases import ASKED, refusal, use_cases
from tests.support.project import Project

RETURNS = "def fine(answer, case):\n    return VERDICT\n"


def use_check(project, source, file="checks.py"):
    project.write(file, source)
    project.configure(Contract={"Format": "text", "Checks": [f"{file}:fine"]})
    use_cases(project, [ASKED])


def passes(project):
    return promptab.evaluate(project.root).ranking[0].passed == 1


def test_a_check_imports_modules_beside_it_and_in_the_root(project):
    modules = {
        "checks/near.py": "from lib.words import VERDICT",
        "lib/words/__init__.py": "from .verdict import verdict\nVERDICT = verdict()",
        "lib/words/verdict.py": "from .. import base\nverdict = lambda: base.Box().value",
        "lib/base.py": (
            "import dataclasses\n@dataclasses.dataclass\nclass Box:\n    value: 'bool' = True"
        ),
        "late.py": "import lib.words.verdict\nVERDICT = lib.words.verdict()",
    }
    for name, source in (modules | {"unused.py": "", "yaml/notes.py": ""}).items():
        project.write(name, source)
    body = "    import late\n    return near.VERDICT and late.VERDICT and yaml.safe_load('true')"
    use_check(project, f"import json, near, yaml\ndef fine(answer, case):\n{body}", "checks/own.py")
    path = list(sys.path)
    assert passes(project)
    assert set(load_contract(open_project(project.root)).check_modules) == set(modules)
    assert sys.path == path and "near" not in sys.modules


def test_modules_are_hashed_without_running_them_and_whatever_their_line_ends(project):
    use_check(project, f"from helper import VERDICT\n{RETURNS}")
    hashes = []
    for source in ("1 / 0\nA = 1\n", "1 / 0\r\nA = 1\r\n", "1 / 0\nA = 2\n"):
        project.write("helper.py", source)
        hashes.append(code_hashes(open_project(project.root))["helper.py"])
    assert hashes[0] == hashes[1] != hashes[2]


def test_an_edited_module_counts_at_once_despite_its_compiled_copy(project):
    use_check(project, f"from helper import VERDICT\n{RETURNS}")
    helper = project.write("helper.py", "VERDICT = 1 == 1")
    py_compile.compile(helper)
    stamp, before = helper.stat(), load_contract(open_project(project.root))
    assert passes(project)
    project.write("helper.py", "VERDICT = 1 == 2")
    os.utime(helper, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert not passes(project)
    after = load_contract(open_project(project.root))
    assert after.hash == before.hash and after.check_modules != before.check_modules


def test_two_projects_keep_their_modules_apart(project, tmp_path):
    other = Project(tmp_path / "other", project.url)
    for each, verdict in (project, True), (other, False):
        each.write("helper.py", f"VERDICT = {verdict}")
        use_check(each, "def fine(answer, case):\n    import helper\n    return helper.VERDICT")
    assert [passes(each) for each in (project, other, project)] == [True, False, True]


def test_a_project_module_on_the_python_path_is_found(project):
    project.write("src/helper.py", "VERDICT = True")
    use_check(project, f"from helper import VERDICT\n{RETURNS}")
    assert "helper" in refusal(project)
    assert project.shell("check", PYTHONPATH=os.pathsep.join(["src", *sys.path])).code == 0


def test_a_project_module_that_would_escape_the_hashes_is_refused(project, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    folder = project.write("lib/hidden_helper.py", "VERDICT = True").parent
    source = f"import sys\nsys.path.append({str(folder)!r})\nfrom hidden_helper import VERDICT\n"
    use_check(project, source + RETURNS)
    assert "hidden_helper.py cannot be tracked" in refusal(project)


@pytest.mark.parametrize("code", [0, 1])
def test_a_check_that_exits_is_an_input_error(project, code):
    use_check(project, f"import sys\ndef fine(answer, case):\n    sys.exit({code})")
    done = project.run()
    assert done.code == 2 and f"The check fine raised SystemExit({code}) on A" in done.err
