"""What some tests need from outside the checkout."""

import os

import pytest


def stop_without(need, reason):
    """Skip the test, or fail it if PYPESTO_IDENT_REQUIRE lists the need: `shared` or `programs`."""
    required = os.environ.get("PYPESTO_IDENT_REQUIRE", "").split()
    (pytest.fail if need in required else pytest.skip)(reason)


def reference_path(shared, name):
    """A file or folder of reference values, which a `shared` made of public data lacks."""
    path = shared / "reference" / name
    if not path.exists():
        stop_without("shared", f"the reference values are not at {path}")
    return path
