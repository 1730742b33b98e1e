"""What a parameter stands for after a reduction, and what the headline credits to the data."""

import numpy as np
import pytest
from small_problems import CHI2, least_squares, products_problem

import pypesto_identifiability as pid

QUICK = {"threshold": CHI2, "n_starts": 2, "options": pid.TraceOptions(budget=0)}


def read(reduction, point):
    """The reduced model's parameters that a point of the full model stands for."""
    formulas = {name: reduction.stands_for.get(name, name) for name in reduction.report.verdicts}
    found = {name: eval(text.replace("^", "**"), dict(point)) for name, text in formulas.items()}
    return np.array([(found | reduction.fixed)[name] for name in point])


@pytest.mark.parametrize(
    "powers", [[[1, -1]], [[1, 1, 1]], [[1, 0, 1], [0, 1, 2]], [[1, -1, 0, 0], [0, 1, 1, 2]]]
)
def test_the_formulas_give_the_same_products_at_any_point(powers):
    powers = np.array(powers)
    names = [f"p{i}" for i in range(powers.shape[1])]
    # These bounds rule out the value 1, which would hide a missing factor.
    bounds = dict.fromkeys(names, (0.1, 10)) | dict.fromkeys(names[:2], (1.1, 9))
    reduction = pid.reduce(pid.variant(products_problem(powers), bounds=bounds), **QUICK)
    point = np.random.default_rng(0).uniform(1, 3, len(names))
    same = read(reduction, dict(zip(names, point, strict=True)))
    assert powers @ np.log(same) == pytest.approx(powers @ np.log(point), abs=1e-3)


@pytest.mark.parametrize("bounds", [(-3, 3), (0.2, 0.8), (-0.8, -0.2)])
def test_a_summand_stands_for_the_sum(bounds):
    problem = least_squares(lambda k, s: [9 * (k - 2 * s - 1)], {"k": None, "s": bounds}, "terms")
    reduction = pid.reduce(problem, **QUICK, protect="k")
    k, s = read(reduction, {"k": 0.3, "s": 0.7})
    assert k - 2 * s == pytest.approx(0.3 - 2 * 0.7)


def test_far_below_saturation_the_rate_stands_for_its_ratio_to_the_constant():
    substrate = np.linspace(0.1, 1, 10)
    bounds = {"Vmax": (0.01, 1e7), "Km": (0.01, 1e5)}
    problem = pid.model_problem(
        lambda p: p[0] * substrate / (p[1] + substrate),
        2 * substrate,
        bounds,
        0.02,
        scales=dict.fromkeys(bounds, "log10"),
    )
    reduction = pid.reduce(problem, threshold=CHI2, n_starts=3)
    assert (reduction.fixed, reduction.determined_by_fixing) == ({"Km": 1e5}, ["Vmax"])
    assert reduction.stands_for == {"Vmax": "Vmax / (Km / 100000)"}


def test_a_partner_that_is_still_redundant_stands_for_nothing():
    problem = products_problem(np.array([[1, 1, 1]]))
    assert pid.reduce(problem, **QUICK, protect=["p0", "p1"]).stands_for == {}


def test_a_formula_of_a_model_on_the_way_does_not_pass_for_the_full_models():
    """With a fixed, b stands for a product, which is no term of the sum that is left."""

    def residuals(a, b, c):
        return [30 * (a * b + c - 3)]

    problem = least_squares(residuals, {"a": (1.5, 2.5), "b": (0.5, 2), "c": (0, 2)}, "terms")
    reduction = pid.reduce(problem, **QUICK, protect="b")
    assert (reduction.fixed.keys(), reduction.stands_for) == ({"a", "c"}, {})


def test_no_headline_credits_the_data_with_what_the_fixing_determines(tmp_path):
    problem = products_problem(np.array([[1, 1, 0], [0, 0, 1]]))
    reduction = pid.reduce(problem, **QUICK, protect="p0", watch=pid.Prediction("2 * p0"))
    assert (reduction.determined_by_fixing, reduction.stands_for) == (["p0"], {"p0": "p0 * p1"})
    reduction.save(tmp_path, formats=[])
    page = (tmp_path / "report.html").read_text("utf-8")
    for text in (reduction, reduction.report, pid.Report.load(tmp_path), page):
        text = " ".join(str(text).split())
        assert "With p1 fixed, the data determine 1 of 2 parameters." in text
        assert "The fixed values, and not the data alone, determine p0." in text
        assert "p0 now stands for p0 * p1." in text
        assert "data determine the one prediction" not in text
        assert "data determine both" not in text
