"""What each shortcut saves: the CPU time of a gradient without it, over that with all."""

import argparse
import time
from pathlib import Path

from page import publish
from published import load

from pypesto_identifiability.adapters.amici.solves import Shortcut
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.likelihood import Purpose

AUTHORS = ["Boehm", "Bruno", "Fiedler", "Brannmark", "Raia", "Schwen", "Zhao"]
NAMES = {
    Shortcut.FORMULAS: "Formulas",
    Shortcut.SHARED_SOLVES: "Shared solves",
    Shortcut.IDLE_PARAMETERS: "Idle parameters",
    Shortcut.SHARED_PRE_EQUILIBRATIONS: "Shared preequilibrations",
}
# A gradient is repeated for so many seconds, and its least time counts.
SECONDS = 0.3


def gradient_seconds(simulator, shortcuts):
    simulator.take(shortcuts)
    times = []
    while sum(times) < SECONDS or len(times) < 2:
        started = time.process_time()
        simulator.simulate(simulator.centre, True, Purpose.TRACE)
        times.append(time.process_time() - started)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with petab-benchmarks/")
    parser.add_argument("--problems", nargs="*", default=AUTHORS)
    arguments = parser.parse_args()
    for author in arguments.problems:
        simulator = read_problem(load(arguments.shared, author)).amici
        simulator.choose_shortcuts()
        taken = simulator.shortcuts
        least = gradient_seconds(simulator, taken)
        gains = [f"{gradient_seconds(simulator, taken & ~each) / least:.1f}" for each in NAMES]
        off = ", ".join(each.name for each in ~taken)
        print(f"{author}: a gradient takes {1e3 * least:.3g} ms. Turned off: {off or 'none'}.")
        publish("shortcuts", "|".join(["Problem", *NAMES.values()]), [[author, *gains]])


if __name__ == "__main__":
    main()
