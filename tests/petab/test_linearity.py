"""Which models count as linear and time-invariant. Nothing is compiled here."""

import pytest
from sbml_problems import sbml

from pypesto_identifiability.adapters.petab.linearity import linear_rates


def rates_of(law, dosed=("A",), **changes):
    """A turns into B by the law. C takes part in no reaction, and `held` has the rate 0."""
    parts = {
        "compartments": {"cell": 2},
        "species": dict.fromkeys("ABC", ("cell", "concentration", 1, False)),
        "parameters": dict.fromkeys(("k", "n", "F", "ke", "total", "held"), 1),
        "initial": {"ke": "k / n"},
        "rules": {"total": "A + B"},
        "rates": {"held": "0"},
        "reactions": [("A", "B", law), ("B", "", "k * B")],
    }
    return linear_rates(sbml(**parts | changes), frozenset(dosed))


@pytest.mark.parametrize(
    ("law", "has_sources"),
    [
        ("k * A * cell", False),
        ("(k * A - B / n) * exp(-F) * k^n", False),
        ("piecewise(k, n > 1, 2) * total", False),
        ("reaction1 / 2", False),
        ("held * C * A", False),
        ("k * (A - n)", True),
        ("held", True),
    ],
)
def test_linear_rates(law, has_sources):
    rates = rates_of(law)
    assert (rates.constants, rates.has_sources) == ({"C", "held"}, has_sources)


def test_the_parameters_that_the_rates_read():
    assert rates_of("ke * A").read & {"k", "n", "F"} == {"k", "n"}


@pytest.mark.parametrize(
    "law",
    [
        "k * A * B",
        "k * A / (n + A)",
        "A^n",
        "A * total",
        "A * reaction1",
        "abs(A)",
        "piecewise(k, A > 1, 0) * A",
        "k * A * time",
        "piecewise(k, time < 5, 0)",
        "rateOf(B)",
    ],
)
def test_other_rates(law):
    assert rates_of(law) is None


def test_a_factor_that_changes_is_no_constant():
    assert rates_of("held * A", dosed=("A", "held")) is None
    assert rates_of("C * A", dosed="AC") is None
    assert rates_of("held * A", rates={"held": "-held"}) is None
    assert rates_of("k * A", rates={"cell": "1"}) is None
    assert rates_of("k * A", rules={"cell": "1 + B"}) is None
    assert rates_of("k * A", events=[("B > 2", {"B": "0"})]) is None
    assert not rates_of("held", dosed=("A", "held")).has_sources
