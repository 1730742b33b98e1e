"""The tables of a study with many doses: its limits, and reading it in linear time.

petab parses each amount with a full parser, and searches all conditions for each period.
"""

import copy
import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

import pandas as pd
import petab.v2
import sympy
from petab.v2.lint import CheckValidConditionTargets
from petab.v2.math import sympify_petab

from .findings import Findings
from .periods import changes_by_condition
from .reader import Tables
from .schedule import number_symbol

MAX_SUBJECTS, MAX_DOSES = 500, 100
# Periods that are compiled in take a second or two each, and more when there are many.
MAX_COMPILED_PERIODS, FEW_COMPILED_PERIODS = 300, 20

_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?:[eE][+-]?\d+)?(?![\w.])", re.ASCII)
_SUM_OF_PRODUCTS = re.compile(r" *\w+(?: *[+*/] *\w+)* *", re.ASCII)


def check_study_size(tables: Tables, findings: Findings) -> None:
    rows = tables["experiment"].merge(tables["condition"], on="conditionId").sort_values("time")
    starts = tables["experiment"].groupby("experimentId")["time"].min()
    later = rows[rows["time"] > rows["experimentId"].map(starts)]
    rows = rows[rows["targetId"].isin(later["targetId"])]
    # A rate that falls ends an infusion, and is no dose.
    values = pd.to_numeric(rows["targetValue"], errors="coerce")
    before = values.groupby([rows["experimentId"], rows["targetId"]]).shift()
    doses = rows[~((values == 0) | (values < before))].groupby("experimentId")["time"].nunique()
    if (subjects := later["experimentId"].nunique()) > MAX_SUBJECTS:
        findings.fault(
            "the experiment table",
            f"{subjects} experiments have doses or other changes after their start, and the limit "
            f"is {MAX_SUBJECTS}. Analyse the study in parts.",
        )
    for name, count in doses[doses > MAX_DOSES].head(1).items():
        findings.fault(
            "the experiment table",
            f"{name} has {count} doses or other changes, and the limit is {MAX_DOSES} for each "
            "experiment. Leave out those after its last measurement, and those so early that "
            "nothing is left of them.",
        )


def condition_table(frame: pd.DataFrame) -> petab.v2.ConditionTable:
    changes = defaultdict(list)
    for row in frame.to_dict("records"):
        value = _parsed(row["targetValue"])
        changes[row["conditionId"]].append(petab.v2.Change(**row | {"targetValue": value}))
    conditions = [petab.v2.Condition(id=name, changes=changes[name]) for name in sorted(changes)]
    return petab.v2.ConditionTable(conditions)


def _parsed(cell: Any) -> Any:
    """Cells such as `gut + 100` that differ only in their one number are parsed once."""
    if not isinstance(cell, str) or len(numbers := _NUMBER.findall(cell)) != 1:
        return cell
    place = number_symbol(0)
    if not _SUM_OF_PRODUCTS.fullmatch(form := _NUMBER.sub(place.name, cell)):
        return cell
    return _parsed_form(form).xreplace({place: sympy.Float(numbers[0])})


_parsed_form = lru_cache(sympify_petab)


def experiment_table(frame: pd.DataFrame) -> petab.v2.ExperimentTable:
    periods: dict[str, dict[float, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, time, condition in frame[["experimentId", "time", "conditionId"]].to_numpy(object):
        periods[name][time] += [condition] if pd.notna(condition) else []
    experiments = [
        petab.v2.Experiment(
            id=name,
            periods=[
                petab.v2.ExperimentPeriod(time=time, condition_ids=conditions)
                for time, conditions in periods[name].items()
            ],
        )
        for name in sorted(periods)
    ]
    return petab.v2.ExperimentTable(experiments)


def linter_issues(problem: petab.v2.Problem) -> list[Any]:
    """The check of the targets sees only the first experiment in which it will find a fault."""
    changes = changes_by_condition(problem)

    def sets_twice(period: petab.v2.ExperimentPeriod) -> bool:
        targets = [
            each.target_id for name in period.condition_ids for each in changes.get(name, ())
        ]
        return len(set(targets)) < len(targets)

    short = copy.copy(problem)
    faulty = [each for each in problem.experiments if any(map(sets_twice, each.periods))]
    short.experiment_tables = [petab.v2.ExperimentTable(faulty[:1])]
    others = [t for t in problem.validation_tasks if not isinstance(t, CheckValidConditionTargets)]
    return [*short.validate([CheckValidConditionTargets()]), *problem.validate(others)]
