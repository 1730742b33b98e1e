"""The columns of the PEtab tables, and what their cells hold."""

from dataclasses import dataclass
from enum import Enum, auto

# Our own column of the parameter table, for the parameters whose bounds are facts.
KNOWN_LIMITS = "knownLimits"


class CellKind(Enum):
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
    cell: CellKind
    required: bool = False
    keywords: tuple[str, ...] = ()
    may_be_empty: bool = True


@dataclass(frozen=True)
class ForeignColumn:
    """A column of the other version of PEtab."""

    # The column that does its job in this version.
    counterpart: str
    # The value that changes nothing.
    default: str = ""


def _required(cell: CellKind, *keywords: str) -> Column:
    return Column(cell, required=True, keywords=keywords, may_be_empty=False)


def _keyword(*keywords: str) -> Column:
    return Column(CellKind.KEYWORD, keywords=keywords)


TEXT = Column(CellKind.TEXT)
VALUE = Column(CellKind.VALUE)
_ID = _required(CellKind.ID)
_VALUES = Column(CellKind.VALUES)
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
    "lowerBound": Column(CellKind.NUMBER, required=True),
    "upperBound": Column(CellKind.NUMBER, required=True),
    "nominalValue": Column(CellKind.NUMBER),
    "estimate": _required(CellKind.FLAG),
    "parameterType": TEXT,
    KNOWN_LIMITS: Column(CellKind.FLAG),
}
_OBSERVABLE = {
    "observableId": _ID,
    "observableName": TEXT,
    "observableFormula": _required(CellKind.FORMULA),
    "noiseFormula": _required(CellKind.FORMULA),
}
_MEASUREMENT = {
    "observableId": _ID,
    "time": _required(CellKind.NUMBER),
    "measurement": _required(CellKind.NUMBER),
    "observableParameters": _VALUES,
    "noiseParameters": _VALUES,
    "measurementType": TEXT,
    "censoringBounds": _VALUES,
    "datasetId": TEXT,
    "replicateId": TEXT,
}
_MAPPING = {"petabEntityId": _ID, "modelEntityId": Column(CellKind.TEXT, required=True)}

V1_COLUMNS = {
    "parameter": _PARAMETER
    | {
        "parameterScale": _required(CellKind.KEYWORD, *_SCALES),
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
    | {"simulationConditionId": _ID, "preequilibrationConditionId": Column(CellKind.ID)},
    "condition": {"conditionId": _ID, "conditionName": TEXT},
    "mapping": _MAPPING,
}
V2_COLUMNS = {
    "parameter": _PARAMETER | {"priorDistribution": _V2_PRIOR, "priorParameters": _VALUES},
    "observable": _OBSERVABLE
    | {
        "noiseDistribution": _keyword("normal", "laplace", "log-normal", "log-laplace"),
        "observablePlaceholders": _VALUES,
        "noisePlaceholders": _VALUES,
    },
    "measurement": _MEASUREMENT
    | {"experimentId": Column(CellKind.ID), "modelId": Column(CellKind.ID)},
    "condition": {"conditionId": _ID, "targetId": _ID, "targetValue": _required(CellKind.FORMULA)},
    "experiment": {
        "experimentId": _ID,
        "time": _required(CellKind.NUMBER),
        "conditionId": Column(CellKind.ID, required=True),
    },
    "mapping": _MAPPING | {"name": TEXT},
}

V1_FOREIGN = {
    "parameter": {"priorDistribution": ForeignColumn("objectivePriorType")},
    "measurement": {
        "observableTransformation": ForeignColumn(
            "observableTransformation of the observable table", "lin"
        ),
        "noiseDistribution": ForeignColumn("noiseDistribution of the observable table", "normal"),
    },
}
V2_FOREIGN = {
    "parameter": {"objectivePriorType": ForeignColumn("priorDistribution")},
    "observable": {"observableTransformation": ForeignColumn("noiseDistribution", "lin")},
    "measurement": {
        "simulationConditionId": ForeignColumn("experimentId"),
        "preequilibrationConditionId": ForeignColumn("experimentId"),
    },
}
