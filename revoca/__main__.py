"""`python -m revoca` is the `revoca` command."""

import sys

from revoca.cli import main

sys.exit(main())
