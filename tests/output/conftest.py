import shutil

import matplotlib
import pytest
from needs import stop_without
from output import linear

matplotlib.use("agg")


@pytest.fixture(scope="session")
def hostile_names():
    return ("<script>alert(1)</script>", "=1+1", r"_a_b$%\x$[/b]|")


@pytest.fixture(scope="session")
def saved(tmp_path_factory, hostile_names):
    """A report of every kind of result, its folder, and the paths written."""
    report = linear.full_report(hostile_names)
    folder = tmp_path_factory.mktemp("a_b$% é")
    (folder / "notes.txt").write_text("mine")
    return report, folder, report.save(folder)


@pytest.fixture(scope="session")
def program():
    """Finds a program by any of its names."""

    def find(*names):
        if found := next(filter(None, map(shutil.which, names)), None):
            return found
        return stop_without("programs", f"{names[0]} is not on PATH")

    return find
