"""The files of a saved report. No file is named after a user's text."""

from collections.abc import Iterable
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..records.report import ReportRecord
from .document import to_json
from .files import write
from .frames import to_dataframe
from .gallery import draw_gallery, numbered
from .html import report_html
from .load import HDF5_DATASET
from .tables import to_latex, to_markdown, to_tsv
from .views import report_tables

FORMATS = ("png", "svg", "pdf")


def _tables(report: ReportRecord) -> dict[str, str]:
    texts = {"intervals.tsv": to_tsv(to_dataframe(report))}
    if tables := report_tables(report):
        texts["intervals.md"] = "\n".join(map(to_markdown, tables))
        texts["intervals.tex"] = "\n".join(map(to_latex, tables))
    if report.bands:
        texts["bands.tsv"] = to_tsv(pd.concat([to_dataframe(band) for band in report.bands]))
    for stem, results in (("region", report.regions), ("rank", report.ranks)):
        for i, result in enumerate(results):
            texts[f"{numbered(stem, i)}.tsv"] = to_tsv(to_dataframe(result))
    return texts


def write_folder(report: ReportRecord, folder: Path, formats: str | Iterable[str]) -> list[Path]:
    """Write the JSON, the tables, the figures and the page."""
    asked = [formats] if isinstance(formats, str) else formats
    kinds = list(dict.fromkeys(kind.strip(" .").lower() for kind in asked))
    if unknown := [kind for kind in kinds if kind not in FORMATS]:
        raise InputError(f"Unknown figure format {unknown[0]!r}. Choose from png, svg and pdf.")
    # First, since all else can be made again from it.
    paths = [write(folder / "report.json", to_json(report))]
    texts = _tables(report)
    gallery = draw_gallery(report, kinds)
    page = report_html(report, gallery)
    contents: dict[str, str | bytes] = {"report.html": page, **texts, **gallery.files}
    return paths + [write(folder / name, content) for name, content in contents.items()]


def write_hdf5_group(report: ReportRecord, path: Path) -> None:
    """Put the report's JSON, as UTF-8 bytes, in a group that pyPESTO leaves alone."""
    with h5py.File(path, "a") as file:
        file.pop(HDF5_DATASET, None)
        text = np.frombuffer(to_json(report).encode(), dtype=np.uint8)
        file.create_dataset(HDF5_DATASET, data=text, compression="gzip", compression_opts=1)
