"""The errors that a user can fix."""


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy, and needs no traceback."""
