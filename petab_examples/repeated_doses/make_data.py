"""Simulate data.csv from the closed form of model.ant."""

from pathlib import Path

import numpy as np

CL, V, SIGMA_ADD, SIGMA_PROP = 4.0, 40.0, 0.15, 0.08
# By subject, the weight in kg and ka in 1/h.
SUBJECTS = {1: (58, 0.6), 2: (71, 1.5), 3: (84, 0.9), 4: (66, 2.2)}
DOSE, INTERVAL, COUNT = 200, 12, 6
TIMES = [0.25, 0.5, 1, 2, 4, 8, 12, 36, 60, 60.5, 61, 62, 66, 72, 84, 96]

rng, lines = np.random.default_rng(1), ["ID,TIME,AMT,II,ADDL,DV,WT"]
for subject, (weight, ka) in SUBJECTS.items():
    since, ke = np.maximum(np.subtract.outer(TIMES, INTERVAL * np.arange(COUNT)), 0), CL / V
    central = DOSE * ka / (ka - ke) * (np.exp(-ke * since) - np.exp(-ka * since)).sum(axis=1)
    mean = central / (V * weight / 70)
    values = rng.normal(mean, np.hypot(SIGMA_ADD, SIGMA_PROP * mean))
    lines.append(f"{subject},0,{DOSE},{INTERVAL},{COUNT - 1},.,{weight}")
    lines += [f"{subject},{t},.,.,.,{y:.2f},{weight}" for t, y in zip(TIMES, values, strict=True)]
Path(__file__).with_name("data.csv").write_text("\n".join(lines) + "\n")
