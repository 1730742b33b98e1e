"""Theophylline in four subjects over seven daily doses: a PEtab v2 problem, and its closed form."""

from functools import cache

import numpy as np
import pandas as pd
from sbml_problems import sbml, write_problem

SUBJECTS = (2, 3, 4, 8)


@cache
def records(shared):
    """The subjects' doses, and their samples after the time 0."""
    table = pd.read_csv(shared / "data" / "theo_md.csv")
    table = table[table.ID.isin(SUBJECTS)]
    return table[table.EVID != 0], table[(table.EVID == 0) & (table.TIME > 0)]


def concentration(shared, subject, parameters, times):
    """A subject's concentration, as a sum of one Bateman function for each dose."""
    doses = records(shared)[0]
    doses = doses[subject == doses.ID]
    ka, ke = parameters[f"ka_{subject}"], parameters["CL"] / parameters["V"]
    since = np.maximum(np.subtract.outer(times, doses.TIME.to_numpy()), 0)
    central = ka / (ka - ke) * (np.exp(-ke * since) - np.exp(-ka * since)) @ doses.AMT.to_numpy()
    return central / (parameters["V"] * doses.WT.iloc[0] / 70)


def theophylline(shared, folder):
    """Write the problem, with an experiment such as `ID_2` for each subject. Returns its YAML."""
    doses, samples = records(shared)
    model = sbml(
        compartments={"body": 1},
        species=dict.fromkeys(("gut", "central"), ("body", "amount", 0, True)),
        parameters={"ka": 1.5, "CL": 3, "V": 30, "WT": 70},
        initial={},
        reactions=[("gut", "central", "ka * gut"), ("central", None, "CL / V * central")],
    )
    conditions = ["conditionId|targetId|targetValue"]
    for first in doses.drop_duplicates("ID").itertuples():
        conditions += [
            f"start_{first.ID}|gut|{first.AMT:.6g}",
            f"start_{first.ID}|ka|ka_{first.ID}",
            f"start_{first.ID}|WT|{first.WT}",
            f"dose_{first.ID}|gut|gut + {first.AMT:.6g}",
        ]
    return write_problem(
        folder,
        model,
        condition=conditions,
        experiment=[
            "experimentId|time|conditionId",
            *(
                f"ID_{row.ID}|{row.TIME}|{'dose' if row.TIME else 'start'}_{row.ID}"
                for row in doses.itertuples()
            ),
        ],
        observable=[
            "observableId|observableFormula|noiseFormula",
            "conc|central / (V * WT / 70)|sqrt(s_add^2 + (s_prop * conc)^2)",
        ],
        measurement=[
            "observableId|experimentId|time|measurement",
            *(f"conc|ID_{row.ID}|{row.TIME}|{row.DV}" for row in samples.itertuples()),
        ],
        parameter=[
            "parameterId|lowerBound|upperBound|nominalValue|estimate",
            *(f"ka_{subject}|0.1|20|1.5|true" for subject in SUBJECTS),
            "CL|0.1|30|3|true",
            "V|3|300|30|true",
            "s_add|0.01|10|1|true",
            "s_prop|0.001|1|0.1|true",
        ],
    )
