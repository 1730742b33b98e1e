"""What the parts cost: numba's kernels, growth with size, and Boehm's bootstrap and bands."""

import argparse
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from published import CHI2, load

import pypesto_identifiability as pid
from pypesto_identifiability.core import kernels
from pypesto_identifiability.core.likelihood import continuous


def kernel_gains(_shared):
    """Each kernel against its own source run by Python, at 20 parameters and 200 rows."""
    rng = np.random.default_rng(0)
    jacobian, ones, rows = rng.normal(size=(200, 20)), np.ones(20), rng.normal(size=200)
    problem, normal = (jacobian.T @ jacobian, 50 * rng.normal(size=20)), np.zeros(200, bool)
    calls = {
        kernels.box_minimum: (*problem, -0.3 * ones, 0.3 * ones),
        kernels.damped_step: (*problem, ones, 0.1, -0.3 * ones, 0.3 * ones),
        kernels.step_limits: (ones, 0 * ones, 2 * ones, 0 * ones, ones, np.arange(1)),
        kernels.destination: (ones, ones, 0 * ones, 3 * ones),
        kernels.secant_update: (*problem, ones, ones, 0.05),
        continuous.row_terms: (rows, 1 + rows**2, 0 * rows, normal),
        continuous.noise_curvature: (jacobian, np.eye(20)[np.arange(200) % 3], rows, normal),
    }
    for kernel, arguments in calls.items():
        quick, slow = (
            1e6 * min(timeit.repeat(partial(each, *arguments), number=1, repeat=30))
            for each in (kernel, kernel.py_func)
        )
        print(f"{kernel.__name__}: {quick:.1f} µs, {slow:.0f} µs in Python")


def growth(_shared):
    def run(count, replicates):
        times = np.linspace(0, 5, count)
        data = 3 * np.exp(-times) + 1 + np.random.default_rng(0).normal(0, 0.1, count)
        bounds = dict.fromkeys("abc", (0.1, 10))
        problem = pid.model_problem(
            lambda p: p[0] * np.exp(-p[1] * times) + p[2], data, bounds, 0.1
        )
        threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(replicates))
        return pid.parameter_profile(problem, {"a": 3, "b": 1, "c": 1}, threshold=threshold)

    run(20, 19)
    for count, replicates in ((2000, 39), (20_000, 39), (2000, 399)):
        seconds = run(count, replicates).cost.cpu_seconds
        tracemalloc.start()
        run(count, replicates)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{count} measurements, {replicates} replicates: {seconds:.2f} s, {megabytes:.1f} MB")


def boehm(shared):
    problem = load(shared, "Boehm")
    fit = pid.fit(problem, n_starts=0)
    threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(199))
    cost = pid.parameter_profile(problem, fit, threshold=threshold).cost
    each = cost.gradient_calls / (9 * 199)
    print(
        f"bootstrap: {each:.2f} gradients per held fit, the free fits and tracing included; {cost}"
    )
    cost = pid.confidence_band(problem, fit, times=np.linspace(15, 240, 16), threshold=CHI2).cost
    print(f"bands: {cost.gradient_calls / (3 * 16 * 2):.2f} gradients per end; {cost}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with petab-benchmarks/")
    for part in (kernel_gains, growth, boehm):
        part(parser.parse_args().shared)
