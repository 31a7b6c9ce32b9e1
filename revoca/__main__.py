"""`python -m revoca` is the `revoca` command."""

import sys

from revoca.cli import main

if __name__ == "__main__":
    sys.exit(main())
