"""The pages: the HTML report under a bar of links, the list of runs, and a problem."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup

from promptab.decision.summary import Summary
from promptab.errors import StorageError
from promptab.inputs.project import Project
from promptab.reports.html.page import Extension, as_html, content_policy, environment, stylesheet
from promptab.store.runs import Run
from promptab.viewer.addresses import View, link

RUNS_PER_PAGE = 50


def report(view: View, run: Run, against: Run | None) -> bytes:
    bar = Markup(_templates().get_template("bar.html").render(view=view))
    return as_html(run, against, Extension(bar, _static("view.css"), _static("view.js"))).encode()


def runs(view: View, project: Project, folders: Mapping[str, Path], page: str) -> bytes:
    """One page of the list. Only its own runs are read."""
    names = list(folders)
    starts = {str(n): at for n, at in enumerate(range(0, len(names), RUNS_PER_PAGE), 1)}
    page = page if page in starts else "1"
    start = starts.get(page, 0)
    rows = {name: _summary(folders[name]) for name in names[start : start + RUNS_PER_PAGE]}
    values = {"page": int(page), "pages": len(starts), "total": len(names)}
    return _page("runs.html", view, project=project, rows=rows, **values)


def problem(view: View, message: str) -> bytes:
    return _page("problem.html", view, message=message)


def _summary(folder: Path) -> Summary | str:
    """A run's summary, or why it cannot be read."""
    try:
        return Run(folder).summary
    except StorageError as error:
        return str(error)


def _page(template: str, view: View, **values: object) -> bytes:
    style, script = stylesheet() + _static("view.css"), _static("view.js")
    policy = content_policy(style, script, may_connect=True)
    values |= {"style": Markup(style), "script": Markup(script), "policy": policy}
    return _templates().get_template(template).render(view=view, **values).encode()


@cache
def _templates() -> Environment:
    loaders = [PackageLoader(name) for name in ("promptab.viewer", "promptab.reports.html")]
    templates = environment().overlay(loader=ChoiceLoader(loaders))
    templates.globals = {**templates.globals, "link": link}
    return templates


def _static(name: str) -> str:
    return (files("promptab.viewer") / "static" / name).read_text("utf-8")
