"""Areas, peaks, crossings and half-maximal doses of a curve f(t, x), with their gradients by x.

`curve` describes f, `scan` and `breaks` find where it is not smooth, and `panels` fits Chebyshev
series between those places. `in_time`, `in_dose` and `sampling` read their results from these.
"""
