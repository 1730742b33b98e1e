"""Writes a benchmark's table into the manual, between the marks that bear its name."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def publish(name: str | None, titles: str, rows: list[list], keys: int = 1) -> None:
    """Print the rows, and put them on the page if the table has a name.

    `titles` are separated by bars. The first `keys` cells name a row, which replaces the page's row
    of that name. The page's other rows stay, so a table can be measured in parts.
    """
    head = titles.split("|")
    rules = ["---"] * keys + ["--:"] * (len(head) - keys)
    new = [[str(cell) for cell in row] for row in rows]
    print(_markdown([head, rules, *new]), flush=True)
    if name is None:
        return
    mark = f"<!-- {name} -->\n"
    [path] = (each for each in DOCS.rglob("*.md") if mark in each.read_text("utf-8"))
    page = path.read_text("utf-8")
    block = re.search(rf"{mark}(.*?)<!-- end -->", page, re.DOTALL)
    old = [line[2:-2].split(" | ") for line in block[1].splitlines() if line]
    kept = old[2:] if old[:1] == [head] else []
    merged = {tuple(row[:keys]): row for row in (*kept, *new)}
    table = _markdown([head, rules, *merged.values()])
    path.write_text(f"{page[: block.start(1)]}\n{table}\n\n{page[block.end(1) :]}", "utf-8")


def _markdown(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
