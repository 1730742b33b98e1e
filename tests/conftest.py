import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The folder of reference material that lies beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"the reference material is not at {folder}")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "petab_examples"
