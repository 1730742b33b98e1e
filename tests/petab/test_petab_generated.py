"""Random problems that combine PEtab's features, against libroadrunner and the specification."""

import libsbml
import numpy as np
import pytest
import roadrunner
from sbml_problems import sbml, write_problem
from scipy.stats import norm

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.adapters.variants.saving import petab_files
from pypesto_identifiability.core.likelihood.likelihood import Purpose
from pypesto_identifiability.export.problem_files import write_problem as write_files

OBSERVED = ["A", "B", "C", "R", "total"]
TIMES = [0.0, 0.7, 3.0, 6.5, 12.0, np.inf]
FOREVER = 3000.0


def network(timed):
    """A preequilibration has no clock, so only a `timed` model reads the time."""
    return sbml(
        compartments={"cell": 2.0, "medium": 1.5},
        species={
            "A": ("cell", "concentration", 9.0, False),
            "B": ("cell", "amount", 3.0, False),
            "C": ("medium", "concentration", 1.2, True),
        },
        parameters=dict.fromkeys(["a0", "kb", "k2", "first", "inflow", "total", "R"], 7.0)
        | {"kbase": 0.25, "k1": 0.8, "u": 1.0, "t_on": 400.0, "F": 5.0},
        initial={
            "a0": "2",
            "A": "1.5 * a0",
            "kb": "2 * kbase",
            "k2": "3 / 10",
            "first": "A + 1",
            "R": "kb + u",
        },
        rules={
            "inflow": "piecewise(u, time < t_on, 3 * u)" if timed else "2 * u",
            "total": "A + B + first",
        },
        rates={"R": "F / 10 - R"},
        reactions=[
            (None, "A", "inflow * cell"),
            ("A", "B", "k1 * A * cell"),
            ("B", "C", "kb * B * cell"),
            ("C", None, "k2 * C"),
        ],
        events=[("time >= 5" if timed else "R > 1000", {"F": "2 * F"})],
    )


def started(model, values):
    """A simulator in which `values` take the place of the model's initial ones."""
    document = libsbml.readSBMLFromString(model)
    for name, value in values.items():
        assignment = document.getModel().getInitialAssignment(name)
        assignment = assignment or document.getModel().createInitialAssignment()
        assignment.setSymbol(name)
        assignment.setMath(libsbml.parseL3Formula(repr(float(value))))
    simulator = roadrunner.RoadRunner(libsbml.writeSBMLToString(document))
    simulator.integrator.relative_tolerance, simulator.integrator.absolute_tolerance = 1e-10, 1e-12
    return simulator


def symbol(name):
    return f"[{name}]" if name in ("A", "B") else name


def reference(model, table, periods):
    """The observed values at `TIMES`, for periods of a start and changes, by id or by number."""

    def numbers(changes):
        return {name: table.get(value, value) for name, value in changes.items()}

    (start, first), *later = periods
    own = {name: value for name, value in table.items() if not name.startswith("p_")}
    simulator, now, found = started(model, own | numbers(first)), 0.0, []
    if start == -np.inf:
        simulator.simulate(0, FOREVER, 2)
    for time in sorted({*TIMES, *(time for time, _ in later)}):
        if time > now:
            simulator.simulate(now, now := min(time, FOREVER), 2)
        for changes in (numbers(changes) for start, changes in later if start == time):
            # A new size leaves the concentrations as they are.
            kept = {name: simulator[symbol(name)] for name in "AB"}
            for name, value in sorted((kept | changes).items(), key=lambda c: c[0] in kept):
                simulator[symbol(name)] = value
        if time in TIMES:
            found.append([simulator[symbol(name)] for name in OBSERVED])
    return np.array(found)


def random_case(rng, version, timed):
    """The parameter table's values, and each experiment's periods."""
    both = ["a0", "kb", "k2", "kbase", "u", *(["t_on"] if timed else [])]
    listed = [str(name) for name in rng.choice(both, 2, replace=False)]
    # Only v2 says what a change does to an initial assignment that reads it.
    unclear = ["kbase"] if version == 1 and not timed else []
    free = [
        name for name in (*both, "A", "B", "C", "R", "F", "cell") if name not in listed + unclear
    ]
    targets = [str(name) for name in rng.choice(free, 6, replace=False)]

    def number(name):
        return round(rng.uniform(0.4, 2) * (300 if name == "t_on" else 1), 3)

    def changes(names, share):
        by_id = [] if version == 1 and not timed else ["A", "kb", "u", "F"]
        return {
            name: "p_set" if name in by_id and rng.random() < 0.5 else number(name)
            for name in names
            if rng.random() < share
        }

    experiments = {}
    for count in range(3):
        if timed or count == 2:
            periods = [(0.0, changes(targets, 0.7 if count else 1))]
        elif version == 1:
            # A parameter that a v1 condition leaves out is the model's again; a state goes on.
            states = [name for name in targets if name in ("A", "B", "C", "R", "F")]
            others = [name for name in targets if name not in states]
            periods = [
                (-np.inf, changes(others, 1) | changes(states, 0.5)),
                (0.0, changes(others, 1) | changes(states, 0.5)),
            ]
        else:
            periods = [(-np.inf, changes(targets, 0.6)), (0.0, changes(targets, 0.5))]
        if version == 2:
            periods += [(time, changes(targets, 0.4)) for time in (2.0 + count, 150.0)]
        experiments[f"e{count}"] = periods
    return {name: number(name) for name in ("k1", "p_set", "p_scale", *listed)}, experiments


def design_tables(version, experiments):
    """The condition and experiment tables, and the measurements' columns for each experiment."""
    named = {
        f"{name}_{i}": changes
        for name, periods in experiments.items()
        for i, (_, changes) in enumerate(periods)
    }
    if version == 2:
        conditions = [f"{c}|{t}|{v}" for c, changes in named.items() for t, v in changes.items()]
        periods = [
            f"{name}|{time}|{f'{name}_{i}' if changes else ''}"
            for name, periods in experiments.items()
            for i, (time, changes) in enumerate(periods)
        ]
        tables = {
            "condition": ["conditionId|targetId|targetValue", *conditions],
            "experiment": ["experimentId|time|conditionId", *periods],
        }
        return tables, "experimentId", {name: name for name in experiments}
    targets = sorted({name for changes in named.values() for name in changes})
    rows = [
        "|".join([c, *(str(changes.get(t, "")) for t in targets)]) for c, changes in named.items()
    ]
    tables = {"condition": ["|".join(["conditionId", *targets]), *rows]}
    cells = {
        name: f"{name}_1|{name}_0" if len(periods) == 2 else f"{name}_0|"
        for name, periods in experiments.items()
    }
    return tables, "simulationConditionId|preequilibrationConditionId", cells


@pytest.mark.parametrize(
    ("version", "timed", "seed"), [(1, True, 0), (1, False, 1), (2, True, 2), (2, False, 3)]
)
def test_a_random_problem(tmp_path, version, timed, seed):
    rng, model = np.random.default_rng(seed), network(timed)
    table, experiments = random_case(rng, version, timed)

    def expected(table):
        values = [reference(model, table, periods) for periods in experiments.values()]
        return table["p_scale"] * np.array(values)

    truth = expected(table)
    data = (truth + rng.normal(size=truth.shape)).round(3)
    tables, titles, cells = design_tables(version, experiments)
    scale = {1: "|log10", 2: ""}[version]
    path = write_problem(
        tmp_path,
        model,
        **tables,
        parameter=[
            "parameterId|lowerBound|upperBound|nominalValue|estimate"
            + "|parameterScale" * bool(scale),
            *(f"{name}|{value / 2}|{value * 2}|{value}|1{scale}" for name, value in table.items()),
        ],
        observable=[
            "observableId|observableFormula|noiseFormula",
            *(f"seen_{name}|p_scale * {name}|1" for name in OBSERVED[:-1]),
            # So that this parameter is used, whichever conditions were drawn.
            "seen_total|p_scale * total|1 + p_set / 1e12",
        ],
        measurement=[
            f"observableId|{titles}|time|measurement",
            *(
                f"seen_{OBSERVED[k]}|{cells[f'e{i}']}|{TIMES[j]}|{value}"
                for (i, j, k), value in np.ndenumerate(data)
            ),
        ],
    )
    problem = pid.load_petab(path)
    x, likelihood = problem.x_guesses[0], read_problem(problem).terms
    objective = pytest.approx(-norm.logpdf(data, truth).sum(), abs=1e-3)
    assert likelihood.evaluate(x).value == objective
    assert problem.objective(x) == objective

    def by_reference(x):
        moved = dict(zip(table, likelihood.box.linear(x), strict=True))
        return -norm.logpdf(data, expected(moved)).sum()

    direction = rng.normal(size=len(x)) * (1 if version == 1 else x)
    slope = (by_reference(x + 1e-4 * direction) - by_reference(x - 1e-4 * direction)) / 2e-4
    for purpose in (Purpose.REFINE, Purpose.REPORT):
        gradient = likelihood.at(purpose).evaluate(x, derivatives=True).gradient
        assert gradient @ direction == pytest.approx(slope, rel=2e-3, abs=1e-2)

    # A reduction saves a problem in this way, which must keep what its rewriting has meant.
    write_files(tmp_path / "saved", petab_files(problem, {}))
    again = pid.load_petab(tmp_path / "saved/problem.yaml")
    x = problem.x_guesses[0]
    assert again.objective(x) == pytest.approx(problem.objective(x), rel=1e-6)
