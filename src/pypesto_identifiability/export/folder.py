"""The folder of a saved report, which several runs may share. No file is named after user text."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

import pandas as pd
from filelock import FileLock

from ..core.errors import InputError
from ..records.base import Record
from ..records.identity import odd_pair
from ..records.report import ReportRecord
from .files import write, writing
from .frames import to_dataframe
from .gallery import FORMATS, STEMS, draw_gallery, is_signed, numbered
from .hdf5 import holds_report
from .html import report_html
from .interval_tables import report_tables
from .latex import to_latex
from .load import read_report
from .tables import to_markdown, to_tsv

logger = logging.getLogger(__name__)

JSON, HDF5, PAGE = "report.json", "report.h5", "report.html"
_FIGURE = re.compile(rf"({'|'.join(STEMS)})(_\d+)?\.({'|'.join(FORMATS)})")
_TABLE = re.compile(r"intervals\.(tsv|md|tex)|bands\.tsv|(region|rank|plan)(_\d+)?\.tsv")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other run saves in the folder, and keep it so."""
    with ExitStack() as stack:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / ".lock"))
        yield


def earlier_report(folder: Path, new: ReportRecord) -> ReportRecord | None:
    """The folder's report on the problem of a new one. Any other moves to a subfolder."""
    stored = [folder / name for name in (HDF5, JSON) if (folder / name).is_file()]
    if not stored:
        return None
    try:
        earlier = read_report(stored[-1])
    except InputError:
        reason = f"{stored[-1]} is no report that this release can read"
    else:
        if not odd_pair([new.sections, earlier.sections]):
            if folder / HDF5 in stored and not holds_report(folder / HDF5):
                _set_aside(folder, [folder / HDF5], f"{folder / HDF5} holds no readable report")
            return earlier
        other = f"another problem, {earlier.problem.name!r}"
        edited = earlier.problem.name == new.problem.name
        reason = (
            f"The report in {folder} was of {'this problem before a change' if edited else other}"
        )
    rendered = [*_named(folder, _FIGURE), *_named(folder, _TABLE), *folder.glob(PAGE)]
    # The JSON goes last, so that a move which is cut short is taken up again.
    _set_aside(folder, rendered + stored, reason)
    return None


def _named(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    return sorted(
        path for path in folder.iterdir() if pattern.fullmatch(path.name) and path.is_file()
    )


def _set_aside(folder: Path, paths: Sequence[Path], reason: str) -> None:
    places = (folder / numbered("earlier", index) for index in count())
    place = next(place for place in places if not place.exists())
    with writing(place):
        place.mkdir()
        for path in paths:
            path.rename(place / path.name)
    logger.warning("%s. It has moved to %s.", reason, place)


def _numbered_tables(report: ReportRecord) -> dict[str, Record]:
    kinds = (("region", report.regions), ("rank", report.ranks), ("plan", report.plans))
    return {
        f"{numbered(stem, i)}.tsv": result
        for stem, results in kinds
        for i, result in enumerate(results)
    }


def _tables(report: ReportRecord) -> dict[str, str]:
    texts = {"intervals.tsv": to_tsv(to_dataframe(report))}
    premises = report.problem.premises
    if tables := [replace(each, key=each.key + premises) for each in report_tables(report)]:
        texts["intervals.md"] = "\n".join(map(to_markdown, tables))
        texts["intervals.tex"] = "\n".join(map(to_latex, tables))
    if report.bands:
        texts["bands.tsv"] = to_tsv(pd.concat([to_dataframe(band) for band in report.bands]))
    return texts | {
        name: to_tsv(to_dataframe(result)) for name, result in _numbered_tables(report).items()
    }


def render(
    report: ReportRecord, earlier: ReportRecord | None, folder: Path, formats: Sequence[str]
) -> list[Path]:
    """Write the page, the tables and the figures, and remove those of ours that are left over.

    Figures are also drawn in each format that the folder has, so that none is lost or out of date.
    """
    ours = [path for path in _named(folder, _FIGURE) if is_signed(path)]
    gallery = draw_gallery(report, list(dict.fromkeys([*formats, *(p.suffix[1:] for p in ours)])))
    page = report_html(report, gallery, folder)
    contents: dict[str, str | bytes] = {PAGE: page, **_tables(report), **gallery.files}
    paths = [write(folder / name, content) for name, content in contents.items()]
    ours += [folder / name for name in (_numbered_tables(earlier) if earlier else ())]
    for path in set(ours) - set(paths):
        with writing(path):
            path.unlink(missing_ok=True)
    return paths
