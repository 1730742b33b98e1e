"""Pieces and verdicts from hand-built evidence."""

from dataclasses import replace

import numpy as np
import pytest

from pypesto_identifiability.core.profile.flatness import Flatness, Resets
from pypesto_identifiability.core.profile.intervals import (
    Margin,
    Point,
    Stop,
    Trace,
    envelope,
    pieces,
    proven_apart,
)
from pypesto_identifiability.core.profile.verdicts import ErrorLevels, structure, verdict
from pypesto_identifiability.core.vocabulary import Status

PRECISION = ErrorLevels(optimizer=1e-6, noise=1e-7)
MARGIN = Margin(10, 10)


def trace(status, *points):
    found = tuple(Point(value, objective, np.array([value])) for value, objective in points)
    return Trace(int(np.sign(points[-1][0] - points[0][0])), found, status and Stop(Status(status)))


def spans(found):
    return [(piece.lower.point.value, piece.upper.point.value) for piece in found]


@pytest.mark.parametrize(
    ("lower", "upper", "flat", "threshold", "expected"),
    [
        ("crossed", "crossed", False, 2, "identifiable"),
        ("crossed", "box", False, 2, "practically_non_identifiable"),
        ("bound", "crossed", False, 2, "practically_non_identifiable"),
        ("unreachable", "crossed", False, 2, "practically_non_identifiable"),
        ("box", "bound", True, 2, "structurally_non_identifiable"),
        ("bound", "failed", False, 2, "inconclusive"),
        ("max_steps", "crossed", False, 2, "inconclusive"),
        ("crossed", "crossed", False, 1e-6, "inconclusive"),
    ],
)
def test_verdicts(lower, upper, flat, threshold, expected):
    assert verdict(Status(lower), Status(upper), flat, threshold, PRECISION) == expected


RIDGE = Resets(
    largest_change=50, largest_rise=50, compensating=(1,), rise_of_rest=0, others_on_bound=()
)
UNREAD = Resets(
    largest_change=0, largest_rise=0, compensating=(), rise_of_rest=0, others_on_bound=()
)


@pytest.mark.parametrize(
    ("resets", "expected"),
    [
        (RIDGE, ("in_combination", (1,), ("compensated",))),
        (
            replace(RIDGE, rise_of_rest=0.1),
            ("in_combination", (1,), ("compensated", "compensation_incomplete")),
        ),
        (
            replace(RIDGE, compensating=(1, 7)),
            ("in_combination", (1,), ("compensated", "compensation_incomplete")),
        ),
        (UNREAD, ("non_identifiable", (), ("no_effect",))),
        (replace(UNREAD, others_on_bound=(2,)), (None, (), ("flat_beside_bound",))),
        (replace(UNREAD, largest_change=np.inf), (None, (), ("flat_unexplained",))),
    ],
)
def test_resets(resets, expected):
    assert structure(Flatness((), (), resets), 2, PRECISION, frozenset({7})) == expected


@pytest.mark.parametrize(
    ("facing", "expected"), [("crossed", [(-1, 1), (3, 5)]), ("failed", [(-1, 5)])]
)
def test_a_gap_is_one_only_if_it_is_rejected_from_both_sides(facing, expected):
    traces = [
        trace("crossed", (0, 0), (-1, 2)),
        trace("crossed", (0, 0), (1, 2)),
        trace(facing, (4, 1), (3, 2)),
        trace("bound", (4, 1), (5, 1)),
    ]
    assert spans(proven_apart(pieces(traces, MARGIN))) == expected


def test_a_point_beyond_an_end_reopens_it():
    [piece] = pieces([trace("crossed", (0, 0), (1, 2)), trace(None, (1.5, 1), (0.9, 0.5))], MARGIN)
    assert (piece.upper.point.value, piece.upper.stop) == (1.5, None)


def test_a_better_fit_or_another_threshold_keeps_what_still_stands():
    side = trace("crossed", (0, 0), (0.5, 0.5), (1, 2))
    assert side.under(2, 1e-3) is side
    assert (len(side.under(1, 1e-3).points), side.under(1, 1e-3).stop) == (2, None)
    assert (len(side.under(3, 1e-3).points), side.under(3, 1e-3).stop) == (3, None)
    assert side.under(-1, 1e-3) is None


def test_the_profile_is_the_lowest_branch():
    points = envelope(
        [trace("crossed", (0, 0), (1, 2)), trace("crossed", (0.5, 0.4), (2, 2))], 0.01
    )
    assert [point.value for point in points] == [0, 0.5, 2]


@pytest.mark.parametrize("order", [1, -1])
def test_the_end_on_a_bound_is_that_of_the_lowest_branch(order):
    traces = [trace("bound", (0, 0), (3, 1.5)), trace("bound", (2, 0.3), (3, 0.2))]
    [piece] = pieces(traces[::order], MARGIN)
    assert piece.upper.point.objective == 0.2
