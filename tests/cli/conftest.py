import shutil
import sys

import pytest

from pypesto_identifiability.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path, examples):
    """Runs the command in a folder with the examples, and returns its status and output."""
    shutil.copytree(examples, tmp_path / "petab_examples")
    monkeypatch.chdir(tmp_path)

    def command(line):
        words = line.split() if isinstance(line, str) else line
        monkeypatch.setattr(sys, "argv", ["pypesto-ident", *words])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return command
