"""A light stand-in for matplotlib's axes, for the pixel images of hundreds of profiles.

Axes spend nearly all their time on tick and text objects. A panel has the few methods that the
plots of profiles call, and puts text on the canvas as outlines, which it keeps.
"""

from collections.abc import Iterator, Sequence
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
from .ticks import tick_label, tick_values, within

# As matplotlib's axes have them: the room beside the data, and lengths in points.
_MARGIN, _TICK, _PAD = 0.05, 3.0, 3.5


class Sketch(Figure):
    """A figure that is only ever seen as pixels, so that panels may stand in for its axes."""


@lru_cache(maxsize=4096)
def _outline(text: str) -> tuple[Path, float]:
    """A line of text at a size of 1, and its width."""
    vertices, codes = text_to_path.get_text_path(FontProperties(), text, ismath=False)
    points = np.reshape(vertices, (-1, 2)) / text_to_path.FONT_SCALE
    return Path(points, codes if len(points) else None), points[:, 0].max(initial=0)


class _Range:
    """One axis of a panel."""

    def __init__(self) -> None:
        self.label, self.log = "", False
        self.data: list[Floats] = []
        self.limits: tuple[float, float] | None = None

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

    def ticks(self) -> Iterator[tuple[float, str]]:
        assert self.limits is not None
        for value in tick_values(*self.limits, self.log):
            if within(value, *self.limits):
                yield float(self.share(value)), tick_label(value, *self.limits)


class Panel(Artist):
    """Lines and shaded spans in a frame, with a title, labels, ticks and a key at the side."""

    def __init__(self, figure: Figure, box: Sequence[float], frame: str) -> None:
        super().__init__()
        figure.add_artist(self)
        self._sheet = figure
        self._box = TransformedBbox(Bbox.from_bounds(*box), figure.transFigure).frozen()
        self._point, self._frame = figure.dpi / 72, frame
        self.title, self.x, self.y = "", _Range(), _Range()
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

    def axhline(self, y: float, **style: Any) -> None:
        self.plot(None, [y, y], **style)

    def axvline(self, x: float, **style: Any) -> None:
        self.plot([x, x], None, **style)

    def axvspan(self, low: float, high: float, **style: Any) -> None:
        self._add(Rectangle((0, 0), 1, 1, **style), [low, high], None)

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
        for row, line in enumerate(reversed(self.title.splitlines())):
            self._write(renderer, line, 9, box.x0, box.y1 + (6 + 10.8 * row) * point)
        for row, (sample, name) in enumerate(self.key):
            height = box.y1 - (10 + 10.5 * row) * point
            sample.set_data(box.x1 + np.array([6, 20]) * point, [height, height])
            sample.set_clip_on(False)
            sample.draw(renderer)
            self._write(renderer, name, 7, box.x1 + 26 * point, height - 2.5 * point)

    def _draw_axes(self, renderer: RendererBase) -> None:
        box, point, gap = self._box, self._point, (np.nan, np.nan)
        tick, offset = _TICK * point, (_TICK + _PAD) * point
        strokes = [(box.x0, box.y1), (box.x0, box.y0), (box.x1, box.y0)]
        for share, text in self.x.ticks():
            x = box.x0 + share * box.width
            strokes += [gap, (x, box.y0), (x, box.y0 - tick)]
            self._write(renderer, text, 8, x, box.y0 - offset - 6 * point, 0.5)
        widest = 0.0
        for share, text in self.y.ticks():
            y = box.y0 + share * box.height
            strokes += [gap, (box.x0, y), (box.x0 - tick, y)]
            self._write(renderer, text, 8, box.x0 - offset, y - 3 * point, 1)
            widest = max(widest, 8 * point * _outline(text)[1])
        xs, ys = np.transpose(strokes)
        Line2D(xs, ys, color=self._frame, linewidth=0.8, figure=self._sheet).draw(renderer)
        middle = box.x0 + box.width / 2, box.y0 + box.height / 2
        self._write(renderer, self.x.label, 9, middle[0], box.y0 - offset - 19 * point, 0.5)
        left = box.x0 - offset - widest - 6 * point
        self._write(renderer, self.y.label, 9, left, middle[1], 0.5, angle=90)

    def _write(
        self,
        renderer: RendererBase,
        text: str,
        size: float,
        x: float,
        y: float,
        anchor: float = 0,
        angle: float = 0,
    ) -> None:
        """Put the share `anchor` of the text's baseline at a place."""
        path, width = _outline(text)
        place = Affine2D().translate(-anchor * width, 0).scale(size * self._point)
        pen = renderer.new_gc()
        pen.set_linewidth(0)
        pen.set_snap(False)
        place.rotate_deg(angle).translate(np.round(x), np.round(y))
        renderer.draw_path(pen, path, place, to_rgba("black"))
