"""The columns of the PEtab tables, and what their cells hold."""

from dataclasses import dataclass
from enum import Enum, auto


class Cell(Enum):
    ID = auto()
    NUMBER = auto()
    VALUE = auto()  # a number or an id
    VALUES = auto()  # values between semicolons
    FORMULA = auto()
    KEYWORD = auto()
    FLAG = auto()
    TEXT = auto()


@dataclass(frozen=True)
class Column:
    cell: Cell
    required: bool = False
    keywords: tuple[str, ...] = ()
    may_be_empty: bool = True


def _required(cell: Cell, *keywords: str) -> Column:
    return Column(cell, required=True, keywords=keywords, may_be_empty=False)


def _keyword(*keywords: str) -> Column:
    return Column(Cell.KEYWORD, keywords=keywords)


TEXT = Column(Cell.TEXT)
VALUE = Column(Cell.VALUE)
_ID = _required(Cell.ID)
_VALUES = Column(Cell.VALUES)
_SCALES = ("lin", "log", "log10")
_V1_PRIOR = _keyword(
    *("uniform", "normal", "laplace", "logNormal", "logLaplace", "logUniform"),
    *("parameterScaleUniform", "parameterScaleNormal", "parameterScaleLaplace"),
)
_V2_PRIOR = _keyword(
    *("uniform", "normal", "laplace", "log-normal", "log-laplace", "log-uniform"),
    *("cauchy", "chisquare", "exponential", "gamma", "rayleigh"),
)
_PARAMETER = {
    "parameterId": _ID,
    "parameterName": TEXT,
    "lowerBound": Column(Cell.NUMBER, required=True),
    "upperBound": Column(Cell.NUMBER, required=True),
    "nominalValue": Column(Cell.NUMBER),
    "estimate": _required(Cell.FLAG),
    "parameterType": TEXT,
}
_OBSERVABLE = {
    "observableId": _ID,
    "observableName": TEXT,
    "observableFormula": _required(Cell.FORMULA),
    "noiseFormula": _required(Cell.FORMULA),
}
_MEASUREMENT = {
    "observableId": _ID,
    "time": _required(Cell.NUMBER),
    "measurement": _required(Cell.NUMBER),
    "observableParameters": _VALUES,
    "noiseParameters": _VALUES,
    "measurementType": TEXT,
    "censoringBounds": _VALUES,
    "datasetId": TEXT,
    "replicateId": TEXT,
}
_MAPPING = {"petabEntityId": _ID, "modelEntityId": Column(Cell.TEXT, required=True)}

# By format version and kind of table. The first column is the table's id.
COLUMNS: dict[int, dict[str, dict[str, Column]]] = {
    1: {
        "parameter": _PARAMETER
        | {
            "parameterScale": _required(Cell.KEYWORD, *_SCALES),
            "initializationPriorType": _V1_PRIOR,
            "initializationPriorParameters": _VALUES,
            "objectivePriorType": _V1_PRIOR,
            "objectivePriorParameters": _VALUES,
        },
        "observable": _OBSERVABLE
        | {
            "observableTransformation": _keyword(*_SCALES),
            "noiseDistribution": _keyword("normal", "laplace"),
        },
        "measurement": _MEASUREMENT
        | {"simulationConditionId": _ID, "preequilibrationConditionId": Column(Cell.ID)},
        "condition": {"conditionId": _ID, "conditionName": TEXT},
        "mapping": _MAPPING,
    },
    2: {
        "parameter": _PARAMETER | {"priorDistribution": _V2_PRIOR, "priorParameters": _VALUES},
        "observable": _OBSERVABLE
        | {
            "noiseDistribution": _keyword("normal", "laplace", "log-normal", "log-laplace"),
            "observablePlaceholders": _VALUES,
            "noisePlaceholders": _VALUES,
        },
        "measurement": _MEASUREMENT | {"experimentId": Column(Cell.ID), "modelId": Column(Cell.ID)},
        "condition": {"conditionId": _ID, "targetId": _ID, "targetValue": _required(Cell.FORMULA)},
        "experiment": {
            "experimentId": _ID,
            "time": _required(Cell.NUMBER),
            "conditionId": Column(Cell.ID, required=True),
        },
        "mapping": _MAPPING | {"name": TEXT},
    },
}

# Columns that would change the likelihood in the other format version, and that petab skips in
# this one; with the column that does their job here.
FOREIGN: dict[tuple[int, str], dict[str, str]] = {
    (1, "parameter"): {"priorDistribution": "objectivePriorType"},
    (1, "measurement"): {
        "observableTransformation": "observableTransformation of the observable table",
        "noiseDistribution": "noiseDistribution of the observable table",
    },
    (2, "parameter"): {"objectivePriorType": "priorDistribution"},
    (2, "observable"): {"observableTransformation": "noiseDistribution"},
    (2, "measurement"): {
        "simulationConditionId": "experimentId",
        "preequilibrationConditionId": "experimentId",
    },
}
