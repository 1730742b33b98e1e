"""The search: rounds of proposals and tracing, until the fit and every end have stopped moving.

repeat:
    restart from any point of the pool that lies below the fit
    trace until the pieces cover every point of the pool that is not rejected
    verify the witnesses, and tighten the solver if they change
    refit a round of proposals while the stopping rule asks for more
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from itertools import count

import numpy as np

from ..errors import InputError
from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import Purpose
from ..optimize.fit import Optimum, Polished, Start, adopt, polish, polish_first
from ..optimize.precision import resolve_predictions
from ..profile.intervals import Quantity, Stop, Trace
from ..profile.ridges import is_scaled
from ..profile.side import Side
from ..profile.tracer import trace_side
from ..tasks import TaskFailure
from ..vocabulary import SAME_FIT, Status
from ..workspace import Runner, in_batches
from .confidence_set import ConfidenceSet
from .constants import BUDGET, PROPOSING, REFITTING, SEARCH_LIMITS, STOPPING
from .ledger import Ledger
from .pool import Basin, Pool
from .proposals import Kind, Proposal, Proposer
from .rim import points_around, trace_rim
from .stopping import Budget
from .tolerances import ToleranceCheck, refits_limited_by_solver_noise
from .trials import Incumbent, Trial, describe, objectives, predictions, screened, try_proposal


class Search:
    """The fit, the pool, and the confidence sets that are traced from them.

    `rise` is the highest threshold that is expected, and `precision` the share of a threshold to
    which an end must meet it.
    """

    def __init__(self, runner: Runner, fit: Optimum, rise: float, precision: float) -> None:
        self.runner, self.rise, self.precision = runner, rise, precision
        workspace = runner.workspace
        self.box, self.options = workspace.likelihood.box, workspace.options
        self.pool, self.budget = Pool(len(self.box)), Budget(self.options.budget, workspace.work)
        self.sets: dict[Quantity, ConfidenceSet] = {}
        # The row of the pool at which each start from scratch has ended; None where it failed.
        self.starts: list[int | None] = []
        self._proposer = Proposer(workspace.likelihood, self.pool, workspace.rng(2))
        self.ledger = Ledger(self._proposer, self.budget)
        # The objective of the fit whose twins were looked for.
        self._swapped_at = np.inf
        self._thresholds: dict[Quantity, float] = {}
        self._tolerances = ToleranceCheck(self.pool)
        # The pool's rows from which no restart is due.
        self._spent: set[int] = set()
        # The quantities whose sides from the fit are still to trace.
        self._untraced: set[Quantity] = set()
        # The traces of the running stage.
        self._arriving: dict[int, tuple[Quantity, Trace]] = {}
        # Whether there are predictions for which the probes are not in the pool yet.
        self._may_probe = False
        self.earlier_proposals = 0
        self._adopt(fit)

    @property
    def reached_fit(self) -> int:
        """How many starts from scratch have ended at the fit."""
        return len([row for row in self.starts if row is not None and self.is_fit(row)])

    @property
    def _incumbent(self) -> Incumbent:
        radius = np.minimum(2 * self.basin.errors, REFITTING.known_units * self._proposer.units)
        return Incumbent(self.fit, self.basin, self.rise, radius)

    @property
    def _looseness(self) -> Vector:
        """Each parameter's standard error at the fit, in natural units."""
        return self.basin.errors / self._proposer.units

    def is_fit(self, row: int) -> bool:
        return bool(self.pool.objectives[row] <= self.fit.objective + SAME_FIT)

    def add_starts(self, points: Matrix) -> list[int]:
        """Take the ends of a multistart, best first, and return their rows in the pool."""
        rows = self.add_points(points)
        self.starts += rows
        self._describe(rows[: SEARCH_LIMITS.most_optima])
        for objective in self.pool.objectives[rows]:
            self.ledger.meet_start(objective)
        return rows

    def _describe(self, rows: Iterable[int]) -> None:
        """Find the basins of those points of the pool that lie apart from the fit."""
        starts = (Start(self.pool.x[row].copy(), self.pool.objectives[row]) for row in rows)
        apart = [
            (start, self._incumbent)
            for start in starts
            if self.basin.leaves_out(start.x)
            or (abs(start.x - self.fit.x) > self._proposer.units)[self.basin.loose].any()
        ]
        for basin in self.runner.run("Optima", describe, apart):
            if isinstance(basin, Basin):
                self.pool.add_basin(basin)

    def add_points(self, points: Matrix) -> list[int]:
        """Evaluate parameter sets at the problem's own tolerances, and return their rows."""
        values = in_batches(self.runner, "Pool", objectives, points, Purpose.REPORT, np.inf)
        return [
            self.pool.add(x, value, exact=True) for x, value in zip(points, values, strict=True)
        ]

    def summary(self, most: int) -> Matrix:
        """What a later search should know beside the ends: the optima, and points far apart."""
        rows = self.pool.spread(
            self.pool.below(self.fit.objective + self.rise), self._proposer.units, most
        )
        return np.unique([*(b.x for b in self.pool.basins[:most]), *self.pool.x[rows]], axis=0)

    def continue_from(self, points: Matrix, proposals: int) -> None:
        """Take the pool of an earlier search, and draw other proposals than it did."""
        self.earlier_proposals = proposals
        self.add_points(points)
        inside = self.pool.below(self.fit.objective + self.rise)
        self._describe(self.pool.spread(inside, self._proposer.units, PROPOSING.branches + 1)[1:])
        self._proposer.rng = self.runner.workspace.rng(2, proposals)

    def settle_fit(self) -> None:
        """Search for a better fit alone. A restart later on would trace everything again."""
        self.notice_better_fit()
        while self._tighten_if_needed([]) or self._propose_for_fit(BUDGET.fit_share):
            self.notice_better_fit()

    def resolve(self, predictions: Sequence[int]) -> None:
        """Make sure that the solver steps over nothing that some predictions read at the fit."""
        workspace = self.runner.workspace
        if workspace.functions and predictions:
            tasks = [(self.fit.x, predictions)]
            if resolve_predictions(workspace.likelihood, workspace.functions, tasks):
                self._evaluate_again()

    def find_optima(self, rise: float) -> None:
        """Search for the optima within `rise` of the fit, for a region that needs no profiles."""
        self.rise = max(self.rise, rise)
        self._adopt(self.fit)
        count = min(self.budget.affordable(), PROPOSING.for_optima)
        self._try([self._proposer.for_fit() for _ in range(count)])
        self.settle_fit()

    def trace(
        self,
        thresholds: Mapping[Quantity, float],
        head_start: Callable[[], None] | None = None,
        curves: bool = False,
    ) -> None:
        """Bring each quantity's confidence set up to its threshold, reusing what still stands."""
        self.begin(thresholds, head_start)
        self.go_on(curves)

    def begin(
        self, thresholds: Mapping[Quantity, float], head_start: Callable[[], None] | None = None
    ) -> None:
        """Take on these quantities in place of any others. `go_on` must follow.

        `head_start` may add the traces from the fit, if it knows a cheaper way to them.
        """
        self.drop(self.sets.keys() - thresholds.keys())
        self.take_on(thresholds)
        self._adopt(self.fit)
        if any(quantity.is_prediction for quantity in self._untraced):
            for point in trace_rim(self.runner, self.fit, self._looseness, self.rise):
                self.pool.add(point.x, point.objective)
            self._may_probe = True
        if head_start:
            head_start()
            self._untraced = set()

    def take_on(self, thresholds: Mapping[Quantity, float]) -> None:
        """Keep a confidence set for each of these quantities too, at its threshold."""
        self._thresholds |= thresholds
        self.rise = max(self.rise, *thresholds.values())
        for quantity in (each for each in thresholds if each not in self.sets):
            index, is_prediction, is_log = quantity
            log_base = float(is_log) if is_prediction else self.box.log_base[index]
            self.sets[quantity] = ConfidenceSet(quantity, log_base)
            self._untraced.add(quantity)
        self._measure_from_fit(thresholds)

    def drop(self, quantities: Iterable[Quantity]) -> None:
        for quantity in quantities:
            del self.sets[quantity], self._thresholds[quantity]
            self._untraced.discard(quantity)

    def go_on(self, curves: bool = False) -> None:
        """Run the rounds until nothing is due. It costs nothing where the pool holds no news.

        `curves` asks for the lowest branch all the way between the ends.
        """
        sets, curve_rounds = list(self.sets.values()), SEARCH_LIMITS.curve_rounds * curves
        while True:
            self.resume()
            if self._probe_if_needed(sets) or self._tighten_if_needed(sets) or self._propose(sets):
                continue
            drawn = sets if curve_rounds else []
            if not (
                branches := [side for each in drawn for side in each.lower_branches(self.pool)]
            ):
                break
            curve_rounds -= 1
            self._run("Curves", branches)
        is_noisy = refits_limited_by_solver_noise(sets)
        for each in sets:
            moving = [d for d in (-1, 1) if self.ledger.is_unsettled(each.quantity, d)]
            each.conclude(moving, is_noisy)

    def fail_unresolved_ends(self) -> None:
        """Let those ends of predictions fail that are lost in the solver's error."""
        self._tolerances.fail_unresolved_ends(self.runner, list(self.sets.values()))

    def traced_so_far(self) -> dict[Quantity, ConfidenceSet]:
        """Copies of the sets that have been traced from this fit, with the running stage's."""
        sets = {q: copy(s) for q, s in self.sets.items() if s.traces and s.side.fit is self.fit}
        for quantity, trace in self._arriving.values():
            sets[quantity].add(trace)
        return {q: each for q, each in sets.items() if any(t.direction for t in each.traces)}

    def add_trace(self, quantity: Quantity, trace: Trace) -> None:
        self.sets[quantity].add(trace)
        for point in trace.points:
            self.pool.add(point.x, point.objective)
        if trace.stop:
            self.pool.add(point.x, point.objective, exact=True)
        if trace.past_pole:
            self.pool.add(trace.past_pole.x, trace.past_pole.objective, exact=True)

    def notice_better_fit(self) -> bool:
        """Restart from the pool's lowest point, if that could move an end."""
        least = max(
            self.precision * min([self.rise, *self._thresholds.values()]), 2 * self.fit.noise
        )
        rows = [
            row for row in self.pool.below(self.fit.objective - least) if row not in self._spent
        ]
        self.add_points(self.pool.x[[row for row in rows if row not in self.pool.exact]])
        row = min(rows, key=self.pool.objectives.__getitem__, default=None)
        if row is None or self.pool.objectives[row] > self.fit.objective - least:
            return False
        self._spent.add(row)
        [better] = self.runner.run("Restart", polish, [self.pool.x[row].copy()])
        if not isinstance(better, Polished) or better.exact.value >= self.fit.objective:
            return self.notice_better_fit()
        self._move_to(*adopt(self.runner, better))
        return True

    def _move_to(self, runner: Runner, fit: Optimum) -> None:
        """Adopt a fit, and trace from it unless it is the old one polished further."""
        before, self.runner = self.basin, runner
        self._adopt(fit)
        if before.objective - fit.objective > SAME_FIT or not before.matches(self.basin):
            self._untraced = set(self.sets)

    def _adopt(self, fit: Optimum) -> None:
        self.fit, self.basin = fit, Basin.around(fit.local, self.box, fit.objective)
        self.pool.add_basin(self.basin)
        self._proposer.centre_on(fit, self.basin, self.rise)
        self._measure_from_fit(self.sets)

    def _measure_from_fit(self, quantities: Iterable[Quantity]) -> None:
        self._read_pool()
        for quantity in quantities:
            each, fit = self.sets[quantity], self.fit
            estimate = float(each.values[self.pool.add(fit.x, fit.objective)])
            if np.isnan(estimate):
                raise InputError("A prediction cannot be computed at the best fit that was found.")
            threshold = self._thresholds[quantity]
            each.measure_from(Side(quantity, 1, fit, estimate, threshold, self.precision))

    def _read_pool(self) -> None:
        """Bring each quantity's values up to the size of the pool."""
        predicted = [each for quantity, each in self.sets.items() if quantity.is_prediction]
        if predicted and (first := min(len(each.values) for each in predicted)) < len(self.pool):
            which = [each.quantity.position for each in predicted]
            missing = np.full(len(which), np.nan)
            new = in_batches(self.runner, "Pool", predictions, self.pool.x[first:], which, missing)
            for each, column in zip(predicted, new.T, strict=True):
                each.values = np.concatenate([each.values[:first], column])
        for quantity, each in self.sets.items():
            each.values = (
                each.values if quantity.is_prediction else self.pool.x[:, quantity.position]
            )

    def resume(self) -> None:
        """Trace until every point of the pool that is not rejected lies within the pieces."""
        for remaining in reversed(range(SEARCH_LIMITS.most_resumes)):
            before = self.fit.objective
            if self.notice_better_fit() and before - self.fit.objective > STOPPING.clear_gain:
                # Proposals find the next better fit at less cost than tracing everything does.
                while self._propose_for_fit(BUDGET.fit_share):
                    self.notice_better_fit()
            self._read_pool()
            if self._untraced and remaining:
                self.trace_from_fit()
                continue
            for each in self.sets.values():
                self._verified(each.new_witnesses)
                for row in each.new_witnesses(self.pool):
                    each.add(Trace(0, (each.point(self.pool, row),)))
            sides = [side for each in self.sets.values() for side in each.open_sides()]
            if not remaining or not (sides := sides or self._sides_along_scalings()):
                return
            self._run("Profiles", sides)

    def _sides_along_scalings(self) -> list[Side]:
        """A point that is not rejected is a witness for all that the scalings make of it."""
        workspace = self.runner.workspace
        if (scalings := workspace.scalings) is None:
            return []
        members = (each for quantity, each in self.sets.items() if is_scaled(workspace, quantity))
        return [
            side for each in members for side in each.sides_along(scalings, self.box, self.pool)
        ]

    def trace_from_fit(self) -> None:
        """Trace both sides of each quantity that has none from the present fit."""
        waiting = sorted(self._untraced)
        self._run("Profiles", [side for q in waiting for side in self.sets[q].sides_from_fit()])
        self._untraced = set()

    def _verified(self, select: Callable[[Pool], Iterable[int]]) -> list[int]:
        """Some rows of the pool, once they still stand at the problem's own tolerances."""
        has_tolerances = self.runner.workspace.likelihood.has_tolerances
        while has_tolerances and (rows := sorted(set(select(self.pool)) - self.pool.exact)):
            self.add_points(self.pool.x[rows])
        return list(select(self.pool))

    def _run(self, stage: str, sides: Sequence[Side]) -> None:
        # The loosest parameters take longest, and should start first.
        looseness = self._looseness
        weights = [0 if s.quantity.is_prediction else looseness[s.quantity.position] for s in sides]
        waiting = Counter(side.quantity for side in sides)

        def arrived(index: int, found: Trace | TaskFailure) -> None:
            side = sides[index]
            if isinstance(found, TaskFailure):
                stop = None if side.known else Stop(Status.FAILED, reason=found.reason)
                found = Trace(side.direction, (side.first_point,), stop)
            self._arriving[index] = (side.quantity, found)
            waiting[side.quantity] -= 1
            self._show_traced(waiting)

        self._show_traced(waiting)
        self.runner.run(stage, trace_side, sides, weights, arrived)
        # In the order of the sides, so that the pool is the same on every engine.
        for index in range(len(sides)):
            quantity, trace = self._arriving.pop(index)
            self.add_trace(quantity, trace)

    def _show_traced(self, waiting: Mapping[Quantity, int]) -> None:
        name = "Predictions" if next(iter(self.sets)).is_prediction else "Parameters"
        left = sum(waiting.get(quantity, 1) > 0 for quantity in self._untraced)
        self.runner.show(name, len(self.sets) - left, len(self.sets))

    def _probe_if_needed(self, sets: Sequence[ConfidenceSet]) -> bool:
        """Look around the fit, once, if a prediction's slope has not led it to the threshold."""
        stops = (each.end(d).stop for each in sets if each.quantity.is_prediction for d in (-1, 1))
        if not self._may_probe or all(s and s.status.has_value and not s.jumped for s in stops):
            return False
        self._may_probe = False
        self.add_points(points_around(self.runner.workspace, self.fit, self.pool, self.rise))
        return True

    def _propose(self, sets: Sequence[ConfidenceSet]) -> bool:
        """One round of proposals. False if the search has seen enough, or has no budget left."""
        ledger = self.ledger
        self._look_at_fit(sets)
        ledger.look_at_ends(sets)
        if refits_limited_by_solver_noise(sets):
            return False
        challenges = ledger.challenges(self.options.challenges)
        due = challenges or ledger.for_ends() or ledger.for_fit(1.0) or self._swaps(1.0)
        return self._try(due or ledger.for_gaps(sets))

    def _propose_for_fit(self, share: float) -> bool:
        self._look_at_fit()
        return self._try(self.ledger.for_fit(share) or self._swaps(share))

    def _look_at_fit(self, sets: Sequence[ConfidenceSet] = ()) -> None:
        ceiling = self.fit.objective + self.rise
        rivals = sum(each.objective < ceiling for each in self.pool.other_optima(self.basin))
        good = set(self.pool.below(ceiling))
        # With two more that count as good, so that the first few starts cannot make the fit rare.
        rarity = sum(row not in good for row in self.starts) / (len(self.starts) + 2)
        self.ledger.look_at_fit(self.basin, rivals, rarity, any(each.is_rugged for each in sets))

    def _swaps(self, share: float) -> list[Proposal]:
        """The look for twins, which each new fit gets once, however much it is like a parabola."""
        if (
            not (most := self.budget.confirmable())
            or self.fit.objective > self._swapped_at - STOPPING.clear_gain
        ):
            return []
        self._swapped_at, exchanges = self.fit.objective, self._proposer.exchanges()
        if len(exchanges) > PROPOSING.most_exchanges:
            points = np.array([each.x for each in exchanges])
            values = in_batches(self.runner, "Exchanges", screened, points, None, np.inf)
            exchanges = [
                exchanges[i] for i in np.argsort(values, kind="stable")[: PROPOSING.most_exchanges]
            ]
        # Most swaps lose within a few steps, so they are due even where the share is spent.
        swaps = [*exchanges, *self._proposer.reflections()][:most]
        return [*swaps, *self._proposer.leaps()][: max(self.budget.affordable(share), len(swaps))]

    def _try(self, proposals: Sequence[Proposal]) -> bool:
        """Refit some proposals, and add what they find to the pool. False if there are none."""
        done, total = count(self.budget.proposals), self.budget.proposals + len(proposals)

        def arrived(*_: object) -> None:
            self.runner.show("Proposals", next(done), total, is_estimate=True)

        arrived()
        tasks = [(proposal, self._incumbent) for proposal in proposals]
        # Fresh starts take longest, and should start first.
        weights = [proposal.kind is Kind.FRESH for proposal in proposals]
        trials = self.runner.run("Search", try_proposal, tasks, weights, arrived)
        for proposal, found in zip(proposals, trials, strict=True):
            trial = found if isinstance(found, Trial) else Trial(effort=1.0)
            if trial.basin:
                self.pool.add_basin(trial.basin)
            row = None if trial.x is None else self.pool.add(trial.x, trial.objective)
            if proposal.kind is Kind.FRESH and not (proposal.side or proposal.by_groups):
                self.starts.append(row)
            self.ledger.record(proposal, trial)
        self._read_pool()
        return bool(proposals)

    def _tighten_if_needed(self, sets: Sequence[ConfidenceSet]) -> bool:
        """Check the fit and the witnesses at tighter tolerances. True if those are now in force."""
        if tightened := self._tolerances.tighten(self.runner, self.fit, self.rise, sets):
            self._evaluate_again()
        return tightened

    def _evaluate_again(self) -> None:
        """Evaluate all that is known again, now that the objective is another."""
        self.runner, self._spent = self.runner.renewed(), set()
        self.add_points(self.pool.x.copy())
        self.basin, *self.pool.basins = (
            basin._replace(objective=self.pool.objective_at(basin.x))
            for basin in (self.basin, *self.pool.basins)
        )
        for each in self.sets.values():
            each.evaluate_again(self.pool)
        self._untraced |= {quantity for quantity, each in self.sets.items() if not each.traces}
        lowest = self.pool.x[np.argsort(self.pool.objectives)]
        self._move_to(*polish_first(self.runner, list(lowest)))
