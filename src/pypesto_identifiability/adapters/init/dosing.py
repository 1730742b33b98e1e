"""A subject's settings and doses as the periods of a PEtab experiment."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ...core.errors import InputError, quoted, unknown_id
from ...records.words import counted, listed
from .equations import Equations
from .events import Events, GivenDose, Sample, listed_order
from .ids import cell

# PEtab measures after the changes of the same time. So a dose that is to follow a sample comes
# this fraction of the time later, or of 1 if that is more.
DELAY = 1e-9

# By its target, each change of a period.
Changes = dict[str, str]


class Schedule(NamedTuple):
    periods: dict[float, Changes]
    # Those that follow a delayed dose are delayed with it.
    samples: list[Sample]


def dosed_states(
    doses: list[GivenDose], dose_into: str | Mapping[str, str] | None, equations: Equations
) -> dict[str, str]:
    """The state that each compartment of the table's doses stands for."""
    compartments, states = sorted({dose.compartment for dose in doses}), equations.states
    if dose_into and not doses:
        raise InputError("--dose-into is given, but the table has no doses in a column AMT.")
    given = dict(dose_into) if isinstance(dose_into, Mapping) else {}
    for compartment in given.keys() - compartments:
        raise unknown_id("dosed compartment", compartment, compartments)
    named = {each: equations.named(each) for each in compartments if each not in given}
    found = given | {each: name for each, name in named.items() if name in states}
    open_ones = [each for each in compartments if each not in found]
    if isinstance(dose_into, str) and not open_ones and set(found.values()) != {dose_into}:
        raise InputError(
            f"--dose-into says {dose_into}, but the table's doses go into {listed(compartments)}."
        )
    only = dose_into if isinstance(dose_into, str) else states[0] if len(states) == 1 else None
    if only and len(open_ones) == 1:
        found[open_ones.pop()] = only
    if open_ones:
        flag = ",".join(f"{each}=STATE" for each in open_ones) if len(open_ones) > 1 else "STATE"
        where = f" (CMT {listed(list(map(quoted, open_ones)))})" * any(open_ones)
        advice = "Fill in CMT for every dose" if len(open_ones) > 1 and "" in open_ones else ""
        raise InputError(
            f"The table does not name the state that takes its doses{where}. "
            f"{advice or f'Say which with --dose-into {flag}'}. The states: {listed(states, 30)}."
        )
    for state in (state for state in found.values() if state not in states):
        raise unknown_id("state", state, states)
    return {each: state for each, state in found.items() if state}


class Dosing:
    """Writes doses as changes. It gives the model an inflow to each state that is infused."""

    def __init__(
        self, doses: list[GivenDose], states: Mapping[str, str], equations: Equations
    ) -> None:
        self.doses, self.states, self.equations = doses, states, equations
        self.volumes = {state: equations.volume_of(state) for state in states.values()}
        infused = sorted({states[dose.compartment] for dose in doses if _end(dose) > dose.time})
        self.inflows = {state: equations.add_inflow(state) for state in infused}
        self.delayed = 0
        self.after_samples = 0

    def schedule(self, events: Events, settings: Changes) -> Schedule:
        start = events.start
        boluses: dict[tuple[float, str], list[float]] = defaultdict(list)
        infusions = [dose for dose in events.doses if _end(dose) > dose.time]
        instant: list[Sample | GivenDose] = [d for d in events.doses if _end(d) == d.time]
        instant += events.samples
        samples, time, now, is_sampled = [], math.nan, math.nan, False
        for event in sorted(instant, key=listed_order):
            if event.time != time:
                time, now, is_sampled = event.time, event.time, False
            if isinstance(event, Sample):
                samples.append(event._replace(time=now))
                is_sampled = True
                continue
            state = self.states[event.compartment]
            if is_sampled or (now == start and not self._can_start_with_dose(state, settings)):
                self.delayed += is_sampled
                self.after_samples += is_sampled and event.is_implied
                now, is_sampled = float(cell(now + DELAY * max(1.0, abs(now)))), False
            boluses[now, state].append(event.amount)

        periods: dict[float, Changes] = defaultdict(dict, {start: dict(settings)})
        for (time, state), amounts in boluses.items():
            total, volume = cell(math.fsum(amounts)), self.volumes[state]
            added = f"{state} + {total}" + (f" / {volume}" if volume else "")
            periods[time][state] = total if time == start else added
        for dose in infusions:
            state = self.states[dose.compartment]
            own = [each for each in infusions if self.states[each.compartment] == state]
            for time in (dose.time, _end(dose)):
                running = math.fsum(each.rate for each in own if each.time <= time < _end(each))
                periods[time][self.inflows[state]] = cell(running)
        return Schedule(dict(sorted(periods.items())), samples)

    def _can_start_with_dose(self, state: str, settings: Changes) -> bool:
        """A first period can set a number, but not add to a state or read a volume."""
        is_empty = self.equations.initial_value(state) == 0 and state not in settings
        return is_empty and not self.volumes[state]

    def described(self) -> list[str]:
        sentences = []
        for compartment, state in self.states.items():
            doses = [dose for dose in self.doses if dose.compartment == compartment]
            of = f" of compartment {quoted(compartment)}" if compartment not in ("", state) else ""
            volume = self.volumes[state]
            how = f", a concentration, divided by {volume}" if volume else ""
            sentences.append(f"Added to {state}{how}: {counted(len(doses), 'dose')}{of}.")
        for state, rate in self.inflows.items():
            sentences.append(f"Infusions set the new parameter {rate}, which flows into {state}.")
        if self.delayed:
            sentences.append(
                f"To stay after a sample of the same time, doses come {DELAY:g} of that time later "
                f"in {counted(self.delayed, 'case')}."
            )
        if self.after_samples:
            sentences.append("As in NONMEM, a dose that ADDL implies follows a sample of its time.")
        return sentences


def _end(dose: GivenDose) -> float:
    return float(cell(dose.time + dose.amount / dose.rate)) if dose.rate else dose.time
