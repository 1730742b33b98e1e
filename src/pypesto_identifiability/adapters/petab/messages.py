"""What petab, pyPESTO and AMICI log and warn of while they read a problem."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from logging.handlers import BufferingHandler

# These say nothing about a result. Any other warning is passed on.
HARMLESS = re.compile(
    r"Conservation laws|Visualization table not available|libSBML Warning|CheckUnused"
    # AMICI says so of each fixed parameter that only the tables have, and applies its value.
    r"|used in condition table but no entity"
)
_OF_CODE = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)


@dataclass
class Messages:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@contextmanager
def captured() -> Iterator[Messages]:
    """Keep the libraries' messages from the screen. They are filled in when the block ends."""
    handler, said = BufferingHandler(capacity=10**9), Messages()
    # AMICI sets its logger up only if nobody has made it before.
    names = logging.root.manager.loggerDict.keys() & {"petab", "pypesto.petab", "amici"}
    loggers = [logging.getLogger(name) for name in names]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [handler], False
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield said
    finally:
        for logger, (handlers, propagate) in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = handlers, propagate
    said.errors += [each.getMessage() for each in handler.buffer if each.levelno >= logging.ERROR]
    texts = [each.getMessage() for each in handler.buffer if each.levelno == logging.WARNING]
    texts += [str(each.message) for each in caught if not issubclass(each.category, _OF_CODE)]
    said.warnings += dict.fromkeys(" ".join(t.split()) for t in texts if not HARMLESS.search(t))


def warning_remarks(speaker: str, texts: Iterable[str], made: Sequence[str]) -> list[str]:
    """Remarks on the warnings that no remark in `made` has passed on already.

    AMICI repeats a warning for each id that it applies to. Those become one, with all the ids.
    """
    ids: dict[tuple[str, str], list[str]] = {}
    for text in dict.fromkeys(texts):
        if not any(remark.endswith(f" warns: {text}") for remark in made):
            before, name, after = [*re.split(r"(`\w+`)", text, maxsplit=1), "", ""][:3]
            ids.setdefault((before, after), []).append(name)
    return [
        f"{speaker} warns: {before}{first}{after}"
        + (f" The same holds for {', '.join(others)}." if others else "")
        for (before, after), (first, *others) in ids.items()
    ]
