"""What the best candidates are expected to do to each target."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from ...records.plan import Expected, PlanRecord, Target
from ...records.words import chance
from .canvas import INK, LITERAL, Canvas, PanelSize, panels, typeset
from .labels import labels_of, length
from .style import LABEL_SIZE, PAGE, SMALL_SIZE

# What fits a page.
MOST_CANDIDATES, MOST_TARGETS = 15, 12


def _label(expected: Expected, target: Target) -> str:
    ratio = f"{expected.width_ratio:.2f}"
    return f"{ratio}\n({chance(expected.closes)})" if target.open_sides else ratio


def plot_plan(plan: PlanRecord, target: Canvas = None) -> Figure:
    """A grid of width ratios: the leading candidates down, the targets that gain most across."""
    names = plan.leading(MOST_CANDIDATES)
    rows = [(label, plan.expected[name]) for name, label in labels_of(names, {}, 44).items()]
    if len(plan.best_set) > 1:
        rows.insert(0, (f"the best {len(plan.best_set)} together", plan.expected_together))
    gains = {name: min(row[name].width_ratio for _, row in rows) for name in plan.targets}
    kept = sorted(gains, key=gains.__getitem__)[:MOST_TARGETS]
    columns = [name for name in plan.targets if name in kept]
    labels = list(labels_of(columns, plan.problem.names.parameters, 28).values())

    left = 0.15 + 0.056 * max(length(label) for label, _ in rows)
    bottom = 0.2 + 0.036 * max(map(length, labels))
    cell = PanelSize(
        PAGE, 0.4 + bottom + 0.26 * len(rows), left, right=0.05, top=0.4, bottom=bottom
    )
    figure, (ax,) = panels(target, 1, cell, legend=0)
    ratios = np.array([[row[name].width_ratio for name in columns] for _, row in rows])
    ax.pcolormesh(1 - ratios, cmap=colormaps["Blues"], vmin=0, vmax=1, edgecolors="white", lw=1)
    for (i, j), ratio in np.ndenumerate(ratios):
        text = _label(rows[i][1][columns[j]], plan.targets[columns[j]])
        colour = "white" if ratio < 0.4 else INK
        ax.text(j + 0.5, i + 0.5, text, ha="center", va="center", fontsize=SMALL_SIZE, color=colour)
    ax.set_ylim(len(rows), 0)
    ax.set_yticks(
        np.arange(len(rows)) + 0.5, [label for label, _ in rows], fontsize=SMALL_SIZE, **LITERAL
    )
    slanted: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(np.arange(len(columns)) + 0.5, labels, fontsize=SMALL_SIZE, **slanted)
    for tick, label in zip(ax.get_xticklabels(), labels, strict=True):
        tick.set(**typeset(label))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    title = "Expected width of each interval, relative to its current width"
    if any(plan.targets[name].open_sides for name in columns):
        title += "\nIn brackets: the probability that an open interval closes"
    ax.set_title(title, fontsize=LABEL_SIZE, y=1.0, loc="right", **LITERAL)
    return figure
