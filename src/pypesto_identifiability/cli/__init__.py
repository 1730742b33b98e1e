"""The command `pypesto-ident`. It imports the scientific stack only when a command runs."""

import logging
import sys

from ..core.errors import InputError
from .commands import app


def main() -> None:
    # Such as that an earlier report has moved.
    logger, handler = logging.getLogger(__name__.partition(".")[0]), logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        app(prog_name="pypesto-ident")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        logger.removeHandler(handler)
