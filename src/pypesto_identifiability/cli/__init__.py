"""The command `pypesto-ident`. It imports the scientific stack only when a command runs."""

import sys

from ..core.errors import InputError
from .commands import app


def main() -> None:
    try:
        app(prog_name="pypesto-ident")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
