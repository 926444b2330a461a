"""The page: templates filled from the summary, with the styles, scripts and data inside it."""

import base64
import hashlib
import itertools
import re
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from promptab.reports import grid, sections, tradeoffs, wording
from promptab.reports.html import charts, scatter
from promptab.reports.html.blames import step_after_blame, with_blames
from promptab.reports.html.confusion import confusions
from promptab.reports.html.data import page_data
from promptab.reports.html.headlines import headlines_of
from promptab.reports.html.outcomes import tallies_of
from promptab.reports.html.pairs import pairs_of, tested_pairs
from promptab.reports.html.sides import Sides
from promptab.reports.html.trend import trend_of
from promptab.reports.next_step import next_step
from promptab.store.runs import Run
from promptab.text import counted, listing, percent, printable

STYLES = ("page", "ranking", "changes", "cases", "confusion", "charts")
SCRIPTS = (
    "page",
    "address",
    "search",
    "filters",
    "cases",
    "answers",
    "pairs",
    "confusion",
    "start",
)
MOST_RUNS_READ = 100


class Extension(NamedTuple):
    """What `view` adds to a page. Its script may ask the page's own server."""

    html: Markup = Markup()
    style: str = ""
    script: str = ""


def as_html(run: Run, against: Run | None = None, extension: Extension | None = None) -> str:
    """The page opens on the run's edit, or with `against`, on that run against this one."""
    summary, added = run.summary, extension or Extension()
    headlines = headlines_of(run, against)
    earlier = [each.summary for each in itertools.islice(run.earlier_runs(), MOST_RUNS_READ)]
    sides = Sides(run, against)
    tallies, fields = tallies_of(sides), confusions(sides)
    tested = tested_pairs(summary, [each.comparison for each in headlines], earlier)
    pairs = with_blames(sides, pairs_of(sides, tallies, tested))
    style = stylesheet() + added.style
    script = "\n".join([*[static(f"{name}.js") for name in SCRIPTS], added.script])
    return (
        environment()
        .get_template("report.html")
        .render(
            summary=summary,
            against=against,
            headlines=headlines,
            next_step=step_after_blame(run) or next_step(summary),
            sides=sides.all,
            tested=tested,
            fields=fields,
            trend=trend_of(summary, earlier),
            style=Markup(style),
            script=Markup(script),
            policy=content_policy(style, script, may_connect=extension is not None),
            extension=added,
            data=page_data(sides, tallies, pairs=pairs, fields=fields),
        )
    )


def environment() -> Environment:
    """The templates, which escape every text that they are given."""
    templates = Environment(
        loader=PackageLoader("promptab.reports.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.globals |= {"wording": wording, "sections": sections}
    templates.globals |= {
        "grid": grid,
        "tradeoffs": tradeoffs,
        "charts": charts,
        "scatter": scatter,
    }
    templates.filters |= {"percent": percent, "counted": counted, "listing": listing}
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["split_at_commands"] = re.compile("`(promptab [^`]+)`").split
    return templates


def static(name: str) -> str:
    return (files("promptab.reports.html") / "static" / name).read_text("utf-8")


def stylesheet() -> str:
    return "\n".join(static(f"{name}.css") for name in STYLES)


def content_policy(style: str, script: str, may_connect: bool) -> str:
    """Allows this very style and script, and no request but to the page's own server."""
    connect = "; connect-src 'self'" if may_connect else ""
    return (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        f"img-src data:; base-uri 'none'; form-action 'none'{connect}"
    )


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
