"""`python -m pypesto_identifiability` is the command `pypesto-ident`."""

from .cli import main

if __name__ == "__main__":
    main()
