"""What depends on the version of AMICI that is installed. None of it imports AMICI."""

from importlib import metadata


def _is_before(*release: int) -> bool:
    return tuple(map(int, metadata.version("amici").split(".")[:2])) < release


def misreads_timed_switches() -> bool:
    """Before 1.2, a timed switch in a pre-equilibration may be taken in the wrong direction."""
    return _is_before(1, 2)


def makes_macros_of_ids() -> bool:
    """Before 1.2, each id of a model becomes a macro of that name in the generated C++."""
    return _is_before(1, 2)


def loses_slopes_of_constant_states() -> bool:
    """Before 1.2, AMICI takes the derivatives of a state whose rate is 0 to be 0."""
    return _is_before(1, 2)


def build_tools() -> tuple[list[str], list[str]]:
    """The versions of the libraries that write a model's code, and the hash of AMICI's binary.

    AMICI is compiled when it is installed, and a model links to that very binary.
    """
    versions = [metadata.version(name) for name in ("amici", "petab", "python-libsbml", "sympy")]
    binaries = [
        file.hash.value
        for file in metadata.files("amici") or []
        if file.name.startswith("_amici.") and file.hash
    ]
    return versions, binaries
