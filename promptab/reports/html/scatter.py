"""Where everything goes in a chart of pass rate against cost or latency."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from promptab.decision.summary import Summary
from promptab.reports.grid import entries_of
from promptab.reports.html.charts import COLOURS, short_id
from promptab.reports.tradeoffs import COST_TITLE, LATENCY_TITLE, Tradeoff, tradeoffs_of

WIDTH, HEIGHT = 400, 320
LEFT, RIGHT, TOP, BOTTOM = 42, 390, 12, 276
# Keeps the outermost points off the frame.
INSET = 14
# With more points than this, each is labelled with its rank and not its id.
MOST_NAMED = 6
# Values that span more than this factor get a logarithmic axis.
WIDEST_LINEAR = 30
LETTER_WIDTH, LINE_HEIGHT, RADIUS = 7.2, 13, 5

Tick = tuple[float, str]


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    def overlaps(self, other: "Box") -> bool:
        return (
            abs(self.x - other.x) < (self.width + other.width) / 2
            and abs(self.y - other.y) < (self.height + other.height) / 2
        )


class Point(NamedTuple):
    row: Tradeoff
    colour: int
    x: float
    y: float
    interval: list[float]
    label: str
    label_box: Box

    @property
    def leader(self) -> tuple[float, float]:
        """Where a line from the point meets its label."""
        x, y, width, height = self.label_box
        return (
            round(min(max(self.x, x - width / 2), x + width / 2), 1),
            round(min(max(self.y, y - height / 2), y + height / 2), 1),
        )


class Scatter(NamedTuple):
    title: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    points: list[Point]
    # The ids of those with no known value.
    left_out: list[str]


def scatters(summary: Summary) -> Iterator[Scatter]:
    """One chart for cost and one for latency, each if it has two points and one is above zero."""
    rows = tradeoffs_of(summary)
    axes: dict[str, Mapping[int, float]] = {
        COST_TITLE: {rank: r.cost for rank, r in enumerate(rows) if r.cost is not None},
        f"{LATENCY_TITLE} in ms": {rank: r.latency for rank, r in enumerate(rows)},
    }
    for title, values in axes.items():
        if len(values) > 1 and any(values.values()):
            yield _scatter(title, values, rows, summary)


def _scatter(
    title: str, values: Mapping[int, float], rows: Sequence[Tradeoff], summary: Summary
) -> Scatter:
    low, high = min(values.values()), max(values.values())
    is_log = low > 0 and high / low > WIDEST_LINEAR
    across = _powers_of_ten(low, high) if is_log else _round_steps(0, high)
    to_x = _scale(across, LEFT + INSET, RIGHT - INSET, math.log10 if is_log else float)
    rates = [rate for r in rows for rate in r.standing.interval or [r.standing.pass_rate]]
    up = _round_steps(min(rates), max(rates))
    to_y = _scale(up, BOTTOM - INSET, TOP, float)

    dots = {
        rank: Box(to_x(value), to_y(rows[rank].standing.pass_rate), 2 * RADIUS, 2 * RADIUS)
        for rank, value in values.items()
    }
    taken, points, entries = [*dots.values()], [], entries_of(summary)
    for rank, dot in dots.items():
        standing = rows[rank].standing
        label = short_id(standing.id) if len(rows) <= MOST_NAMED else str(rank + 1)
        taken.append(box := _free_box(dot, len(label) * LETTER_WIDTH + 4, taken))
        colour = entries.index(summary.prompt(standing.id).model) % COLOURS
        interval = [to_y(end) for end in standing.interval or ()]
        points.append(Point(rows[rank], colour, dot.x, dot.y, interval, label, box))
    return Scatter(
        title + (" (log scale)" if is_log else ""),
        [(to_x(tick), f"{tick:,.10g}") for tick in across],
        [(to_y(tick), f"{tick * 100:.10g}%") for tick in up],
        points,
        [row.standing.id for rank, row in enumerate(rows) if rank not in values],
    )


def _round_steps(low: float, high: float) -> list[float]:
    """At most seven round numbers, evenly spaced, from under `low` to over `high`."""
    least = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(least))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
    first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
    return [place * step for place in range(first, last + 1)]


def _powers_of_ten(low: float, high: float) -> list[float]:
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    return [10.0**power for power in range(first, last + 1)]


def _scale(
    ticks: Sequence[float], start: float, end: float, measure: Callable[[float], float]
) -> Callable[[float], float]:
    low, high = measure(ticks[0]), measure(ticks[-1])
    return lambda value: round(start + (measure(value) - low) / (high - low) * (end - start), 1)


def _free_box(dot: Box, width: float, taken: Sequence[Box]) -> Box:
    """The nearest place for a point's label that is inside the chart and covers nothing."""
    gaps, lines = range(RADIUS + 2, 120, 10), range(-8, 9)
    offsets = sorted(itertools.product(gaps, lines), key=lambda o: math.hypot(o[0], o[1] * 14))
    boxes = [
        Box(round(dot.x + side * (gap + width / 2), 1), dot.y + line * 14, width, LINE_HEIGHT)
        for gap, line in offsets
        for side in (1, -1)
    ]
    inside = [
        box
        for box in boxes
        if LEFT + width / 2 <= box.x <= WIDTH - width / 2
        and LINE_HEIGHT / 2 <= box.y <= BOTTOM - LINE_HEIGHT / 2
    ]
    return next((box for box in inside if not any(map(box.overlaps, taken))), (inside or boxes)[0])
