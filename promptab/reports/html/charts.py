"""Charts as inline SVG. They carry classes only, so the page's styles colour them in any theme."""

from collections.abc import Sequence
from typing import Any

import pygal  # type: ignore[import-untyped]
from markupsafe import Markup
from pygal.style import Style  # type: ignore[import-untyped]

from promptab.decision.summary import Standing
from promptab.reports.html.trend import Trend
from promptab.text import excerpt, printable

# As many as charts.css has.
COLOURS = 10
WIDTH = 480
_COMMON = {
    "js": [],
    "css": [],
    "show_legend": False,
    "disable_xml_declaration": True,
    "style": Style(
        label_font_size=14, major_label_font_size=14, colors=("currentColor",) * COLOURS
    ),
}


def interval(standing: Standing, floor: float) -> Markup:
    """The pass rate and its interval on a line from 0 to 100%, and the gate's floor across it."""
    chart = pygal.XY(
        **_COMMON,
        width=320,
        height=22,
        margin=0,
        xrange=(0, 1),
        range=(-1, 1),
        show_x_labels=False,
        show_y_labels=False,
        show_dots=False,
    )
    chart.add("scale", [(0, 0), (1, 0)])
    chart.add("interval", [(end, 0) for end in standing.interval or ()])
    chart.add("floor", [(floor, -1), (floor, 1)])
    chart.add("rate", [(standing.pass_rate, 0)], show_dots=True, dots_size=5)
    return _inline(chart)


def latency(ranking: Sequence[Standing]) -> Markup:
    # Horizontal bars are drawn from the bottom up.
    rising = ranking[::-1]
    chart = pygal.HorizontalBar(
        **_COMMON,
        width=WIDTH,
        height=50 + 36 * len(ranking),
        margin=10,
        max_scale=4,
        min_scale=2,
        truncate_label=-1,
        x_labels=[printable(short_id(standing.id)) for standing in rising],
        value_formatter="{:,.10g}".format,
    )
    chart.add("p95", [standing.p95_latency_ms for standing in rising])
    chart.add("p50", [standing.p50_latency_ms for standing in rising])
    return _inline(chart)


def trend(history: Trend) -> Markup:
    runs = history.runs
    form = "%H:%M" if runs[0].started_at.date() == runs[-1].started_at.date() else "%b %d"
    step = -(-len(runs) // 5)
    chart = pygal.Line(
        **_COMMON,
        width=WIDTH,
        height=240,
        margin=10,
        margin_right=24,
        range=(0, 1),
        dots_size=3,
        truncate_label=-1,
        y_labels=[0, 0.25, 0.5, 0.75, 1],
        value_formatter="{:.0%}".format,
        x_labels=[
            "" if (len(runs) - place) % step else format(run.started_at, form)
            for place, run in enumerate(runs, 1)
        ],
    )
    for rates in list(history.rates.values())[:COLOURS]:
        chart.add("", rates)
    return _inline(chart)


def short_id(variant_id: str) -> str:
    """Cut at the front, since ids differ at the end."""
    return excerpt(variant_id[::-1], 22)[::-1]


def _inline(chart: Any) -> Markup:
    return Markup(chart.add_xml_filter(_drawing_only).render())


def _drawing_only(svg: Any) -> Any:
    """Drop pygal's own styles, script and tooltip, which the page's security policy forbids."""
    for parent in list(svg.iter()):
        for child in list(parent):
            is_comment = not isinstance(child.tag, str)
            if is_comment or child.tag in ("defs", "title", "desc") or child.get("style"):
                parent.remove(child)
    svg.attrib.pop("id")
    svg.set("aria-hidden", "true")
    return svg
