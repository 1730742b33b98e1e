"""All that we use of AMICI, petab and pyPESTO beyond their public interfaces.

No other module may use a private name of these libraries, read their memory, edit the code that
they generate or ask for their version; `tests/test_architecture.py` checks that. So before a new
release of one of them is allowed in `pyproject.toml`, this is the package to read.

Each entry says why it is needed and, unless that is all of them, in which versions. The versions
that are tested are AMICI 1.0.1 with petab 0.8.2 and pyPESTO 0.7, and AMICI 1.2 with petab 0.10
and pyPESTO 0.8.
"""
