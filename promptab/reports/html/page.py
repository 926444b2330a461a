"""The page: templates filled from the summary, with the styles, scripts and data inside it."""

import base64
import hashlib
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_json

from promptab.reports import grid, sections, tradeoffs, wording
from promptab.reports.html import charts, scatter
from promptab.reports.html.cases import cases_of, variant_order
from promptab.reports.html.confusion import confusions
from promptab.reports.html.pairs import pairs_of
from promptab.reports.html.trend import trend_of
from promptab.reports.next_step import next_step
from promptab.store.runs import Run
from promptab.text import counted, listing, percent, printable

SCRIPTS = ("page.js", "answers.js", "cases.js", "pairs.js", "confusion.js")


class Extension(NamedTuple):
    """What `view` adds to a page. Its script may ask the page's own server."""

    html: Markup = Markup()
    style: str = ""
    script: str = ""


def as_html(run: Run, against: Run | None = None, extension: Extension | None = None) -> str:
    connect = "; connect-src 'self'" if extension else ""
    extension = extension or Extension()
    pairs, fields = pairs_of(run), confusions(run)
    style = _static("report.css") + extension.style
    script = "\n".join([*map(_static, SCRIPTS), extension.script])
    return (
        _templates()
        .get_template("report.html")
        .render(
            summary=run.summary,
            pairs=pairs,
            fields=fields,
            trend=trend_of(run),
            style=Markup(style),
            script=Markup(script),
            policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
            f"img-src data:; base-uri 'none'; form-action 'none'{connect}",
            extension=extension,
            data=_data(run, pairs=pairs, fields=fields),
        )
    )


def _data(run: Run, **parts: object) -> Markup:
    """What the scripts read. With no `<` in it, nothing can end the element that holds it."""
    variants = [printable(name) for name in variant_order(run.summary)]
    data = to_json({"variants": variants, "cases": cases_of(run), **parts}, ensure_ascii=True)
    return Markup(data.replace(b"<", rb"\u003c").decode())


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("promptab.reports.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.globals |= {"wording": wording, "sections": sections, "next_step": next_step}
    templates.globals |= {
        "grid": grid,
        "tradeoffs": tradeoffs,
        "charts": charts,
        "scatter": scatter,
    }
    templates.filters |= {"percent": percent, "counted": counted, "listing": listing}
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates


def _static(name: str) -> str:
    return (files("promptab.reports.html") / "static" / name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
