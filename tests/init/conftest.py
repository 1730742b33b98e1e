from itertools import count

import pandas as pd
import pytest

import pypesto_identifiability as pid

ORAL = """
gut' = -ka * gut
central' = ka * gut - CL / V * central
Cp := central / (V * WT / 70)
ka = 1; CL = 5; V = 50; WT = 70
"""


class Written:
    """A problem that `init_petab` has written: its tables as rows of text, and what it said."""

    def __init__(self, yaml):
        self.yaml, self.said = yaml, yaml.read_text()

    def __getitem__(self, kind):
        path = self.yaml.with_name(f"{kind}s.tsv")
        return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)

    def rows(self, kind, *titles):
        table = self[kind]
        return [" ".join(row).strip() for row in table[list(titles or table)].to_numpy()]

    @property
    def changes(self):
        """As "experiment time target=value"."""
        rows = self["experiment"].merge(self["condition"], on="conditionId")
        return [
            f"{r.experimentId} {r.time} {r.targetId}={r.targetValue}" for r in rows.itertuples()
        ]

    @property
    def tables(self):
        return {path.name: path.read_text() for path in self.yaml.parent.glob("*.tsv")}


@pytest.fixture
def init(tmp_path):
    """Runs `init_petab` on a model's text and a table, whose rows may end in |."""
    numbers = count()

    def run(table, model=ORAL, **options):
        folder = tmp_path / str(next(numbers))
        folder.mkdir()
        (folder / "model.txt").write_text(model, encoding="utf-8")
        if isinstance(table, str):
            (folder / "data.csv").write_text(table.replace("|", "\n"), encoding="utf-8")
            table = folder / "data.csv"
        out = folder / "new" / "problem"
        try:
            return Written(pid.init_petab(folder / "model.txt", table, out, quiet=True, **options))
        except pid.InputError:
            assert not out.parent.exists()
            raise

    return run
