"""Studies of repeated oral doses, measured and generated: PEtab v2 problems and closed forms."""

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


def bateman(ka, ke, times, starts, amounts):
    """What is in `central`, as a sum of one Bateman function for each dose into `gut`."""
    since = np.maximum(np.subtract.outer(times, np.asarray(starts, float)), 0)
    return ka / (ka - ke) * (np.exp(-ke * since) - np.exp(-ka * since)) @ np.asarray(amounts)


def concentration_after(doses, subject, parameters, times):
    doses = doses[subject == doses.ID]
    ka, ke = parameters[f"ka_{subject}"], parameters["CL"] / parameters["V"]
    return bateman(ka, ke, times, doses.TIME, doses.AMT) / (parameters["V"] * doses.WT.iloc[0] / 70)


def concentration(shared, subject, parameters, times):
    return concentration_after(records(shared)[0], subject, parameters, times)


def generated_study(subjects, doses_each, samples_each=10):
    """Doses of which no two have the same time or amount, and noisy samples."""
    rng = np.random.default_rng(0)
    doses, samples = [], []
    for subject in range(1, subjects + 1):
        starts = np.r_[0, np.cumsum(rng.uniform(4, 20, doses_each - 1))].round(2)
        amounts, weight = rng.uniform(100, 400, doses_each).round(3), rng.integers(50, 100)
        own = pd.DataFrame({"ID": subject, "TIME": starts, "AMT": amounts, "WT": weight})
        times = np.sort(rng.uniform(0.1, starts[-1] + 24, samples_each)).round(2)
        truth = {f"ka_{subject}": rng.uniform(0.8, 2.5), "CL": 3, "V": 30}
        values = concentration_after(own, subject, truth, times) + rng.normal(0, 0.5, len(times))
        doses.append(own)
        samples.append(pd.DataFrame({"ID": subject, "TIME": times, "DV": values}))
    return pd.concat(doses), pd.concat(samples)


def theophylline(shared, folder):
    """Four subjects, with an additive and a proportional error. Returns the YAML file."""
    return write_study(folder, *records(shared), is_combined=True)


def write_study(folder, doses, samples, is_combined=False):
    """With an experiment such as `ID_2`, and a parameter such as `ka_2`, for each subject."""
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
        ]
    later = doses[doses.TIME > 0].drop_duplicates(["ID", "AMT"])
    names = {}
    for row, number in zip(later.itertuples(), later.groupby("ID").cumcount(), strict=True):
        names[row.ID, row.AMT] = f"dose_{row.ID}" + f"_{number}" * (number > 0)
        conditions.append(f"{names[row.ID, row.AMT]}|gut|gut + {row.AMT:.6g}")
    return write_problem(
        folder,
        model,
        condition=conditions,
        experiment=[
            "experimentId|time|conditionId",
            *(
                f"ID_{row.ID}|{row.TIME}|"
                + (names[row.ID, row.AMT] if row.TIME else f"start_{row.ID}")
                for row in doses.itertuples()
            ),
        ],
        observable=[
            "observableId|observableFormula|noiseFormula",
            "conc|central / (V * WT / 70)|"
            + ("sqrt(s_add^2 + (s_prop * conc)^2)" if is_combined else "s_add"),
        ],
        measurement=[
            "observableId|experimentId|time|measurement",
            *(f"conc|ID_{row.ID}|{row.TIME}|{row.DV}" for row in samples.itertuples()),
        ],
        parameter=[
            "parameterId|lowerBound|upperBound|nominalValue|estimate",
            *(f"ka_{subject}|0.1|20|1.5|true" for subject in doses.ID.unique()),
            "CL|0.1|30|3|true",
            "V|3|300|30|true",
            "s_add|0.01|10|1|true",
            *["s_prop|0.001|1|0.1|true"] * is_combined,
        ],
    )
