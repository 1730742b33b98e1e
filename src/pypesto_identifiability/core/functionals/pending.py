"""Computations that wait for simulations, so that many of them can share each one.

Such a computation is a generator. It yields a list of requests, which all want derivatives or all
do not, and is sent their answers. `together` joins the requests of several in each round. So
computations of n_1, n_2, ... rounds of one kind need max(n_i) simulations, and not Σ n_i.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
U = TypeVar("U")
Pending: TypeAlias = Generator[list[Any], list[Any], T]


def ready(result: T) -> Pending[T]:
    """A computation that needs no simulation."""
    yield from ()
    return result


def together(computations: Sequence[Pending[T]]) -> Pending[list[T]]:
    """Advance side by side. Requests for derivatives wait for the rest, to need one solve."""
    results: list[Any] = [None] * len(computations)
    waiting: dict[int, list[Any]] = {}

    def advance(number: int, answers: Any) -> None:
        try:
            waiting[number] = computations[number].send(answers)
        except StopIteration as done:
            results[number] = done.value
            waiting.pop(number, None)

    for number in range(len(computations)):
        advance(number, None)
    while waiting:
        turn = [number for number, asked in waiting.items() if not asked[0].derivatives]
        turn = turn or list(waiting)
        answers = iter((yield [request for number in turn for request in waiting[number]]))
        for number in turn:
            advance(number, [next(answers) for _ in waiting[number]])
    return results


def both(first: Pending[T], second: Pending[U]) -> Pending[tuple[T, U]]:
    """`together`, for two of different types."""
    computations: list[Pending[Any]] = [first, second]
    one, other = yield from together(computations)
    return one, other


def finish(computation: Pending[T], answer: Callable[[list[Any]], list[Any]]) -> T:
    """Run a computation to its end."""
    answers: Any = None
    while True:
        try:
            requests = computation.send(answers)
        except StopIteration as done:
            return done.value
        answers = answer(requests)
