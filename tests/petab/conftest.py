import shutil

import pytest

from pypesto_identifiability.adapters.petab.check import read_petab
from pypesto_identifiability.core.errors import InputError


class Copy:
    """A copy of an example that a test may edit."""

    def __init__(self, source, folder):
        self.folder = shutil.copytree(source, folder)
        self.yaml = folder / "problem.yaml"

    def text(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def write(self, name, text, encoding="utf-8"):
        (self.folder / name).write_bytes(text.encode(encoding))

    def table(self, name, *rows):
        """Write rows whose cells are separated by |."""
        self.write(name, "".join(row.replace("|", "\t") + "\n" for row in rows))

    def replace(self, name, old, new):
        text = self.text(name)
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def read(self):
        return read_petab(self.yaml)[0]

    def refusal(self):
        with pytest.raises(InputError) as caught:
            self.read()
        return str(caught.value)


@pytest.fixture
def school(examples, tmp_path):
    return Copy(examples / "boarding_school", tmp_path / "Grippe à l'école (2)")


@pytest.fixture
def doses(examples, tmp_path):
    return Copy(examples / "two_doses", tmp_path / "doses")
