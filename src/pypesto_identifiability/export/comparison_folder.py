"""The files of a comparison."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..records.comparison import ComparisonRecord
from .comparison import comparison_view, intervals_frame, models_frame
from .files import write, writing
from .gallery import FORMATS, draw_comparison, is_signed
from .html import comparison_html
from .latex import to_latex
from .tables import to_markdown, to_tsv

PAGE = "comparison.html"
_FIGURE = re.compile(rf"comparison(_\d+)?\.({'|'.join(FORMATS)})")


def comparison_tables(comparison: ComparisonRecord) -> dict[str, str]:
    """By their files' names."""
    tables = comparison_view(comparison).tables
    return {
        "comparison.tsv": to_tsv(intervals_frame(comparison)),
        "comparison_models.tsv": to_tsv(models_frame(comparison)),
        "comparison.md": "\n".join(map(to_markdown, tables)),
        "comparison.tex": "\n".join(map(to_latex, tables)),
    }


def save_comparison(
    comparison: ComparisonRecord, folder: Path, formats: Sequence[str]
) -> list[Path]:
    """Figures are also drawn in each format that the folder has, so that none is out of date."""
    drawn = [p for p in folder.glob("comparison*") if _FIGURE.fullmatch(p.name) and is_signed(p)]
    kinds = list(dict.fromkeys([*formats, *(path.suffix[1:] for path in drawn)]))
    gallery = draw_comparison(comparison, kinds)
    contents: dict[str, str | bytes] = {
        "comparison.json": comparison.model_dump_json(indent=1),
        PAGE: comparison_html(comparison, gallery),
        **comparison_tables(comparison),
        **gallery.files,
    }
    paths = [write(folder / name, content) for name, content in contents.items()]
    for path in set(drawn) - set(paths):
        with writing(path):
            path.unlink(missing_ok=True)
    return paths
