"""Every figure of a report, drawn once for both its file and the page."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ..core.errors import InputError
from ..records.comparison import ComparisonRecord
from ..records.findings import outcome
from ..records.report import ReportRecord
from .plots import diagnostics, paths, profiles, regions, residuals, series, shares
from .plots.canvas import KEYED_PANEL, PanelSize
from .plots.combinations import plot_combinations
from .plots.comparison import plot_comparison, rows_of
from .plots.intervals import plot_intervals
from .plots.plan import plot_plan
from .plots.sketch import Sketch

# What journals ask of a pixel image.
_DPI = 300
# A report with more panels of one kind than this has them at a screen's resolution, for its size.
_MANY, _SCREEN_DPI = 60, 130
# The page's pixels to an inch of a figure, at which its labels are as large as the page's text.
_PAGE_DPI = 120
# What fits one printed page.
_PANELS, _ROWS = 12, 40
FORMATS = ("png", "svg", "pdf")
STEMS = (
    *("intervals", "profiles", "paths", "shares", "calibration", "fit", "residuals"),
    *("waterfall", "rank", "bands", "region", "corner", "plan", "reduction", "combinations"),
)
# Tells our figures from those that a user saved under the same names.
_SIGNATURE = "pypesto-identifiability report"
# Without a date, the same report gives the same file.
_METADATA: dict[str, dict[str, str | None]] = {
    "svg": {"Date": None, "Creator": _SIGNATURE},
    "pdf": {"CreationDate": None, "Creator": _SIGNATURE},
}


@dataclass(frozen=True)
class Picture:
    """An image for the page, with its size in CSS pixels."""

    source: str
    width: int
    height: int


@dataclass
class Gallery:
    """The figure files by name, and the page's pictures by subject."""

    files: dict[str, bytes] = field(default_factory=dict)
    pictures: dict[str, list[Picture]] = field(default_factory=lambda: defaultdict(list))
    # The single panels of each profile, by its `id` and then by the subject of their figure.
    panels: dict[int, dict[str, Picture]] = field(default_factory=lambda: defaultdict(dict))


def numbered(stem: str, index: int) -> str:
    """'region', 'region_2', and so on."""
    return f"{stem}_{index + 1}" if index else stem


def figure_formats(formats: str | Iterable[str]) -> list[str]:
    """The formats that a user asked for, checked."""
    asked = [formats] if isinstance(formats, str) else formats
    kinds = [kind.strip(" .").lower() for kind in asked]
    if unknown := [kind for kind in kinds if kind not in FORMATS]:
        raise InputError(f"Unknown figure format {unknown[0]!r}. Choose from png, svg and pdf.")
    return kinds


def is_signed(path: Path) -> bool:
    """Whether a figure's file was drawn for a report."""
    with suppress(OSError):
        return _SIGNATURE.encode() in path.read_bytes()
    return False


def _png(image: Image.Image) -> bytes:
    buffer, info = io.BytesIO(), PngInfo()
    info.add_text("Software", _SIGNATURE)
    image.save(buffer, "png", dpi=image.info["dpi"], pnginfo=info)
    return buffer.getvalue()


def _pixels(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    # A palette makes the files small and quick to write, but averages the white to an off-white.
    image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
    image = image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    image.putpalette([255 if level > 250 else level for level in image.getpalette() or []])
    image.info["dpi"] = figure.dpi, figure.dpi
    return image


def _picture(image: Image.Image, png: bytes) -> Picture:
    width, height = (round(side * _PAGE_DPI / image.info["dpi"][0]) for side in image.size)
    return Picture(f"data:image/png;base64,{base64.b64encode(png).decode()}", width, height)


def _tiles(image: Image.Image, cell: PanelSize, count: int) -> Iterator[Picture]:
    width, height = image.width / min(count, cell.columns), cell.height * image.info["dpi"][0]
    for i in range(count):
        top, left = i // cell.columns * height, i % cell.columns * width
        tile = image.crop((left, top, left + width, top + height))
        yield _picture(tile, _png(tile))


def _pages(items: Sequence[Any], size: int) -> list[Sequence[Any]]:
    """So many items to a page. None is left alone on the last, where it would be drawn larger."""
    starts = list(range(0, len(items), size))
    if len(items) > size > 4 and len(items) % size == 1:
        starts[-1] -= 3
    return [items[start:stop] for start, stop in pairwise([*starts, len(items)])]


@dataclass(frozen=True)
class _Sheet:
    """Items that `plot` draws, so many to a figure. With a cell they are profiles, and each
    panel goes on the card of its own.
    """

    subject: str
    plot: Callable[..., Figure]
    items: Sequence[Any]
    size: int = _PANELS
    cell: PanelSize | None = None


def _single(subject: str, plot: Callable[..., Figure], item: Any) -> _Sheet:
    return _Sheet(subject, lambda page, figure: plot(page[0], figure), [item])


def _side_by_side(comparison: ComparisonRecord) -> _Sheet:
    return _Sheet("comparison", plot_comparison, rows_of(comparison), 2 * _PANELS)


def _sheets(report: ReportRecord) -> Iterator[tuple[str, _Sheet]]:
    """The figures of a report, each with the stem of its files."""
    findings = [*report.parameters.values(), *report.predictions.values()]
    findings += report.combinations.values()
    items = [item for finding in findings for item in finding.profiles]
    parameters = [item for item in items if item.is_parameter]
    yield "intervals", _Sheet("intervals", plot_intervals, parameters, _ROWS)
    combined = [finding.profiles[0] for finding in report.combinations.values()]
    yield "combinations", _Sheet("combinations", plot_combinations, combined)
    if report.reduction and report.reduction.steps:
        yield "reduction", _side_by_side(report.reduction.comparison)
    titles = {id(item.profile): outcome(each).label for each in findings for item in each.profiles}
    titled = partial(profiles.plot_profiles, verdict=lambda item: titles[id(item.profile)])
    yield "profiles", _Sheet("profiles", titled, items, cell=profiles.PROFILE_PANEL)
    moving = [item for item in items if paths.refitted(item)]
    own = {name: found.profile for name, found in report.parameters.items() if found.profile}
    yield "paths", _Sheet("paths", partial(paths.plot_paths, own), moving, 10, KEYED_PANEL)
    shared = [item for item in items if len(item.profile.shares) > 1]
    yield "shares", _Sheet("shares", shares.plot_shares, shared, 10, KEYED_PANEL)
    calibrated = diagnostics.calibrations(items)
    calibrated += [c for region in report.regions for c in diagnostics.region_calibrations(region)]
    yield "calibration", _Sheet("calibration", diagnostics.plot_calibration, calibrated)

    fits = [part.fit for part in report.analyses if not report.is_outdated(part)]
    data = next((fit.series for fit in fits if fit.series), [])
    names = report.problem.names
    yield "fit", _Sheet("fit", partial(series.plot_fit, names, data), series.fit_panels(data))
    checked = residuals.observed(report.check, names)[:_PANELS] if report.check else []
    yield "residuals", _Sheet("residuals", residuals.plot_residuals, checked, 4)
    if starts := [fit.starts for fit in fits if fit.starts is not None and fit.starts.size > 1]:
        yield "waterfall", _single("waterfall", diagnostics.plot_waterfall, max(starts, key=len))
    for i, rank in enumerate(report.ranks):
        yield "rank", _single(f"rank {i}", diagnostics.plot_rank, rank)
    for i, result in enumerate(report.bands):
        yield "bands", _Sheet(f"bands {i}", partial(series.plot_bands, result), result.bands)
    for i, region in enumerate(report.regions):
        yield "region", _single(f"region {i}", regions.plot_region, region)
    for i, plan in enumerate(report.plans):
        yield "plan", _single(f"plan {i}", plot_plan, plan)
    pairs = regions.planar_regions(report)
    # Past six parameters the panels are too small for a page.
    if (len(pairs) > 1 or (pairs and parameters)) and len(frozenset().union(*pairs)) <= 6:
        yield "corner", _single("corner", partial(regions.plot_corner, report), None)


def draw_gallery(report: ReportRecord, formats: Sequence[str]) -> Gallery:
    """The figures of a report."""
    return _drawn(_sheets(report), formats)


def draw_comparison(comparison: ComparisonRecord, formats: Sequence[str]) -> Gallery:
    """The figures of a comparison."""
    return _drawn([("comparison", _side_by_side(comparison))], formats)


def _drawn(sheets: Iterable[tuple[str, _Sheet]], formats: Sequence[str]) -> Gallery:
    """Outside pyplot, and whatever the user's style."""
    gallery = Gallery()
    counts: dict[str, int] = defaultdict(int)
    with matplotlib.style.context(["default", {"svg.hashsalt": "report", "pdf.fonttype": 42}]):
        for stem, sheet in sheets:
            dpi = _SCREEN_DPI if sheet.cell and len(sheet.items) > _MANY else _DPI
            for page in _pages(sheet.items, sheet.size):
                figure = sheet.plot(page, Sketch(dpi=dpi))
                image = _pixels(figure)
                png = _png(image) if "png" in formats or not sheet.cell else b""
                if sheet.cell:
                    for item, tile in zip(page, _tiles(image, sheet.cell, len(page)), strict=True):
                        gallery.panels[id(item.profile)][sheet.subject] = tile
                else:
                    gallery.pictures[sheet.subject].append(_picture(image, png))
                if not figure.axes and set(formats) - {"png"}:
                    # A vector file gets real axes, whose text stays text.
                    figure = sheet.plot(page, Figure(dpi=_DPI))
                for kind in formats:
                    content = png if kind == "png" else _vector(figure, kind)
                    gallery.files[f"{numbered(stem, counts[stem])}.{kind}"] = content
                counts[stem] += 1
    return gallery


def _vector(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata=_METADATA[kind])
    return buffer.getvalue()
