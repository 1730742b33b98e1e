"""Caches for two functions of SymPy, in which AMICI can spend most of a build.

Both are pure, so the generated code stays the same. This is only for the build's own process.
Written for SymPy 1.14; where a release no longer looks the functions up there, it has no effect.
"""

from importlib import import_module

from sympy import cacheit, factor_terms, powsimp


def cache_repeated_work() -> None:
    # powsimp calls itself on every occurrence of a subexpression. The derivatives of an initial
    # steady state repeat theirs thousands of times.
    vars(import_module("sympy.simplify.powsimp"))["powsimp"] = cacheit(powsimp)
    # Each period of a PEtab v2 experiment is an event, whose trigger AMICI solves for the time.
    # That builds the same Min again and again, which factors its arguments each time.
    min_and_max = import_module("sympy.functions.elementary.miscellaneous")
    vars(min_and_max)["factor_terms"] = cacheit(factor_terms)
