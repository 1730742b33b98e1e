"""A light stand-in for matplotlib's Axes, used only for the PNG images of a saved report.

`plot` methods, PDF and SVG files draw on real Axes. Those spend most of their time on tick and text
objects. A `Panel` has the few methods that our plots call, and draws text from cached outlines.

It is kept because `Report.save` is over three times slower without it. In CPU seconds, with
matplotlib 3.11 (`benchmarks/figures.py` gives the first two rows for any report):

    parameters                         9     22    300
    with panels                      1.1    1.8    8.5
    with Axes                        3.4    6.1     41
    with panels for profiles only    1.6    3.4

These Axes already have few ticks, no minor ticks and no layout engine. Reusing one Axes for all
profiles, with labels at fixed places, still takes 25 ms for each, against 7 ms for a panel.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from numpy.typing import ArrayLike

from ...records.base import Floats
from ..markup import TextRun, runs
from .style import (
    FRAME_WIDTH,
    LABEL_PAD,
    LABEL_SIZE,
    SCRIPT_SIZE,
    SMALL_SIZE,
    TICK_LENGTH,
    TICK_PAD,
    TITLE_PAD,
)
from .ticks import tick_label, tick_values, within

# As matplotlib has them: the room beside the data, and the height of each level of a name.
_MARGIN = 0.05
_HEIGHTS = {0: 0.0, -1: -0.165, 1: 0.38}
# From the baseline of small text to its middle, in points.
_MIDDLE = 0.36 * SMALL_SIZE
# An outline at a size of 1, and its width.
_Text = tuple[Path, float]


class Sketch(Figure):
    """A figure that is only ever seen as pixels, so that panels may stand in for its axes."""


@lru_cache(maxsize=4096)
def outline(text: str, is_name: bool = True) -> _Text:
    """A line of text. A name gets its scripts."""
    font, parts, width = FontProperties(size=text_to_path.FONT_SCALE), [], 0.0
    for run in runs(text) if is_name else [TextRun(text)]:
        vertices, codes = text_to_path.get_text_path(font, run.text, ismath=False)
        scale = (SCRIPT_SIZE if run.level else 1) / text_to_path.FONT_SCALE
        points = np.reshape(vertices, (-1, 2)) * scale
        if len(points):
            parts.append(Path(points + np.array([width, _HEIGHTS[run.level]]), codes))
        # A space has a width and no outline.
        width += points[:, 0].max(initial=0) + (0.36 if run.text.endswith(" ") else 0.04)
    return Path.make_compound_path(*parts), width


class _Range:
    """One axis of a panel."""

    def __init__(self) -> None:
        self.label, self.log = "", False
        self.data: list[Floats] = []
        self.limits: tuple[float, float] | None = None
        # Ticks with their names, in place of round numbers.
        self.named: list[tuple[float, str]] | None = None

    def _scaled(self, values: ArrayLike) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log10(values) if self.log else np.asarray(values, float)

    def settle(self) -> None:
        if self.limits is None:
            scaled = self._scaled(np.concatenate([[], *self.data]))
            known = scaled[np.isfinite(scaled)]
            low, high = (known.min(), known.max()) if known.size else (0.0, 0.0)
            size = max(abs(low), abs(high), self.log)
            room = _MARGIN * (high - low if high - low > 1e-13 * size else size or 1)
            low, high = low - room, high + room
            self.limits = (10 ** max(low, -300), 10 ** min(high, 300)) if self.log else (low, high)
        self._low, self._high = self._scaled(self.limits)

    def share(self, values: ArrayLike) -> Floats:
        """Where values lie, from 0 to 1."""
        return (self._scaled(values) - self._low) / (self._high - self._low)

    def ticks(self) -> Iterator[tuple[float, _Text]]:
        assert self.limits is not None
        if self.named is not None:
            yield from ((float(self.share(value)), outline(name)) for value, name in self.named)
            return
        for value in tick_values(*self.limits, self.log):
            if within(value, *self.limits):
                label = tick_label(value, *self.limits, self.log)
                yield float(self.share(value)), outline(label, is_name=False)


class Panel(Artist):
    """Lines and shaded spans in a frame, with a title, labels, ticks and a key at the side."""

    def __init__(self, figure: Figure, box: Sequence[float], frame: str) -> None:
        super().__init__()
        figure.add_artist(self)
        self._sheet = figure
        self._box = TransformedBbox(Bbox.from_bounds(*box), figure.transFigure).frozen()
        self._point, self._frame = figure.dpi / 72, frame
        self.title, self.x, self.y = "", _Range(), _Range()
        self.framed = True
        self._texts: list[tuple[float, float, str, float, str]] = []
        self.key: list[tuple[Line2D, str]] = []
        # Each with its x and y. None spans the frame.
        self._marks: list[tuple[Line2D | Rectangle, Floats | None, Floats | None]] = []

    def _add(self, mark: Line2D | Rectangle, x: ArrayLike | None, y: ArrayLike | None) -> None:
        xs, ys = (None if each is None else np.array(each, float, ndmin=1) for each in (x, y))
        mark.set_figure(self._sheet)
        self._marks.append((mark, xs, ys))
        for axis, values in ((self.x, xs), (self.y, ys)):
            axis.data += [] if values is None else [values]

    def plot(self, x: ArrayLike | None, y: ArrayLike | None, **style: Any) -> list[Line2D]:
        line = Line2D([], [], **style)
        self._add(line, x, y)
        return [line]

    def errorbar(
        self,
        x: Floats,
        y: Floats,
        errors: Floats,
        *,
        fmt: str,
        ecolor: str,
        lw: float,
        **style: Any,
    ) -> None:
        reach = np.c_[y - errors[0], y + errors[1], np.full(y.size, np.nan)]
        self.plot(np.repeat(x, 3), reach.ravel(), color=ecolor, lw=lw)
        self.plot(x, y, marker=fmt, ls="", **style)

    def axhline(self, y: float, **style: Any) -> None:
        self.plot(None, [y, y], **style)

    def axvline(self, x: float, **style: Any) -> None:
        self.plot([x, x], None, **style)

    def axvspan(self, low: float, high: float, **style: Any) -> None:
        self._add(Rectangle((0, 0), 1, 1, **style), [low, high], None)

    def text(self, x: float, y: float, text: str, *, ha: str, color: str, **_: Any) -> None:
        """Small text, centred on a height."""
        self._texts.append((x, y, text, {"left": 0, "center": 0.5, "right": 1}[ha], color))

    def set_xticks(self, values: Iterable[float], names: Iterable[str]) -> None:
        self.x.named = list(zip(values, names, strict=True))
        self.x.data.append(np.array([value for value, _ in self.x.named]))

    def set_yticks(self, values: Iterable[float], names: Iterable[str]) -> None:
        self.y.named = list(zip(values, names, strict=True))

    def set_xlim(self, low: float, high: float) -> None:
        self.x.limits = low, high

    def set_ylim(self, low: float, high: float) -> None:
        self.y.limits = low, high

    def get_legend_handles_labels(self) -> tuple[list[Artist], list[str]]:
        named: list[Artist] = [mark for mark, _, _ in self._marks if mark.get_label()]
        return named, [str(mark.get_label()) for mark in named]

    def draw(self, renderer: RendererBase) -> None:
        box, point = self._box, self._point
        self.x.settle()
        self.y.settle()
        for mark, x, y in sorted(self._marks, key=lambda item: item[0].get_zorder()):
            across = box.x0 + box.width * (np.arange(2) if x is None else self.x.share(x))
            up = box.y0 + box.height * (np.arange(2) if y is None else self.y.share(y))
            if isinstance(mark, Line2D):
                mark.set_data(across, up)
            else:
                mark.set_bounds(across[0], up[0], across[1] - across[0], up[1] - up[0])
            mark.set_clip_box(box)
            mark.draw(renderer)
        self._draw_axes(renderer)
        for at, height, text, anchor, colour in self._texts:
            left, up = box.p0 + box.size * np.array([self.x.share(at), self.y.share(height)])
            shape = outline(text, is_name=False)
            self._write(
                renderer, shape, SMALL_SIZE, left, up - _MIDDLE * point, anchor, colour=colour
            )
        for row, line in enumerate(reversed(self.title.splitlines())):
            up = box.y1 + (TITLE_PAD + 1.2 * LABEL_SIZE * row) * point
            self._write(renderer, outline(line), LABEL_SIZE, box.x0, up)
        for row, (sample, name) in enumerate(self.key):
            height = box.y1 - (6.5 + 9.8 * row) * point
            sample.set_data(box.x1 + np.array([3.5, 15.5]) * point, [height, height])
            sample.set_clip_on(False)
            sample.draw(renderer)
            left = box.x1 + 19 * point
            self._write(renderer, outline(name), SMALL_SIZE, left, height - _MIDDLE * point)

    def _draw_axes(self, renderer: RendererBase) -> None:
        box, point, gap = self._box, self._point, (np.nan, np.nan)
        tick, offset = TICK_LENGTH * point, (TICK_LENGTH + TICK_PAD) * point
        strokes = [(box.x0, box.y1), (box.x0, box.y0), (box.x1, box.y0)]
        under = box.y0 - offset - 0.77 * SMALL_SIZE * point
        for share, text in self.x.ticks():
            x = box.x0 + share * box.width
            strokes += [gap, (x, box.y0), (x, box.y0 - tick)]
            self._write(renderer, text, SMALL_SIZE, x, under, 0.5)
        widest = 0.0
        for share, text in self.y.ticks():
            y = box.y0 + share * box.height
            strokes += [gap, (box.x0, y), (box.x0 - tick, y)]
            self._write(renderer, text, SMALL_SIZE, box.x0 - offset, y - _MIDDLE * point, 1)
            widest = max(widest, SMALL_SIZE * point * text[1])
        if self.framed:
            xs, ys = np.transpose(strokes)
            Line2D(xs, ys, color=self._frame, lw=FRAME_WIDTH, figure=self._sheet).draw(renderer)
        middle = (box.p0 + box.p1) / 2
        under -= (LABEL_PAD + LABEL_SIZE) * point
        self._write(renderer, outline(self.x.label), LABEL_SIZE, middle[0], under, 0.5)
        left = box.x0 - offset - widest - (LABEL_PAD + 2) * point
        self._write(renderer, outline(self.y.label), LABEL_SIZE, left, middle[1], 0.5, angle=90)

    def _write(
        self,
        renderer: RendererBase,
        text: _Text,
        size: float,
        x: float,
        y: float,
        anchor: float = 0,
        *,
        angle: float = 0,
        colour: str = "black",
    ) -> None:
        """Put the share `anchor` of the text's baseline at a place."""
        path, width = text
        place = Affine2D().translate(-anchor * width, 0).scale(size * self._point)
        pen = renderer.new_gc()
        pen.set_linewidth(0)
        pen.set_snap(False)
        place.rotate_deg(angle).translate(np.round(x), np.round(y))
        renderer.draw_path(pen, path, place, to_rgba(colour))
