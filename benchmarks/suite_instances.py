"""The instances of the search's suite. Every other one of each kind is kept out of the tuning."""

import re
import shutil
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from closed_forms import SLOPPY, TWINS, ClosedForm
from published import load

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem

# For each published problem, the observables or conditions that its instances leave out.
A, B, R = "pSTAT5A_rel", "pSTAT5B_rel", "rSTAT5A_rel"
DROPPED = {
    "Boehm": [[], [A], [B], [R], [A, B], [A, R], [B, R]],
    "Bruno": [
        ["obcar", "obcry", "ozea"],
        ["ob10", "oohb10"],
        ["model1_data1", "model1_data2"],
        ["obcar", "oohb10"],
    ],
    "Bertozzi": [[], ["u_CA"], ["u_NY"]],
    "Blasi": [["observable_0ac", "observable_4ac", "observable_k5", "observable_k8"]],
    "Armistead": [[], ["mutant"], ["Cer_obs", "S1P_obs"], ["Sphinga_obs"]],
    "Rahman": [[]],
}
DATA_SETS_OF_SLOPPY = 12


class Twin(NamedTuple):
    family: object
    seed: int
    scale: str
    is_given: bool
    kind = "twins"

    @property
    def name(self):
        start = "from a fit" if self.is_given else "from starts"
        return f"{self.family.__name__} {self.seed}, {self.scale}, {start}"

    @property
    def form(self):
        return ClosedForm.drawn(self.family, self.seed)

    def task(self, _shared, _folder):
        """The problem, and the fit that the analysis is given."""
        form = self.form
        given = dict(zip(form.ids, form.truth, strict=True)) if self.is_given else None
        return form.problem(self.scale), given


class Sloppy(NamedTuple):
    family: str
    seed: int
    kind = "sloppy"

    @property
    def name(self):
        return f"{self.family} {self.seed}"

    @property
    def form(self):
        return ClosedForm.drawn(SLOPPY[self.family], 7000 + self.seed)

    def task(self, _shared, _folder):
        return self.form.problem(), None


class Published(NamedTuple):
    author: str
    dropped: list
    seed: int
    kind, form = "ODE", None

    @property
    def name(self):
        return " without ".join([f"{self.author} {self.seed}", *self.dropped[:1]]) + "".join(
            f", {each}" for each in self.dropped[1:]
        )

    def task(self, shared, folder):
        problem = pid.load_petab(self._with_new_noise(shared, Path(folder, self.name)))
        return pid.variant(problem, drop=self.dropped) if self.dropped else problem, None

    def _with_new_noise(self, shared, folder):
        """The problem with data drawn at its nominal values. It needs no new build."""
        source = next(shared.glob(f"petab-benchmarks/{self.author}_*"))
        shutil.copytree(source, folder, copy_function=shutil.copyfile)
        problem = load(shared, self.author)
        estimation = read_problem(problem)
        simulation = estimation.terms.evaluate(problem.x_guesses[0]).source.simulation
        labels, bases = estimation.labels, estimation.terms.data.log_base
        rows = {
            (re.sub(r"__\d+$", "", observable), condition.partition("+")[0], time): row
            for row, (observable, condition, time) in enumerate(
                zip(labels.observables, labels.conditions, labels.times, strict=True)
            )
        }
        [path] = folder.glob("measurement*.tsv")
        table = pd.read_csv(path, sep="\t", dtype=str)
        keys = zip(
            table.observableId, table.simulationConditionId, map(float, table.time), strict=True
        )
        chosen = [rows[key] for key in keys]
        noise = np.random.default_rng(zlib.crc32(self.name.encode())).normal(size=len(table))
        # Rounded, so that every version of the solver draws the same data.
        mean, sigma = ([float(f"{v:.4g}") for v in each[chosen]] for each in simulation[:2])
        drawn = mean + np.array(sigma) * noise
        with np.errstate(over="ignore"):
            drawn = np.where(bases[chosen] > 0, np.exp(bases[chosen] * drawn), drawn)
        table.assign(measurement=drawn).to_csv(path, sep="\t", index=False)
        return next(folder.glob("*.yaml"))


def instances(half):
    """Those of the half 0, for tuning, or 1."""
    return [
        *(
            Twin(family, seed, scale, is_given)
            for family in TWINS
            for seed in range(half, 4, 2)
            for scale in ("lin", "log10")
            for is_given in (False, True)
        ),
        *(Sloppy(name, seed) for name in SLOPPY for seed in range(half, DATA_SETS_OF_SLOPPY, 2)),
        *(Published(name, each, half) for name, designs in DROPPED.items() for each in designs),
    ]
