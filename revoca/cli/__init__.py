"""The `revoca` command: runs one command, and turns every error into one line and status 2."""

from __future__ import annotations

import atexit
import gc
import io
import logging
import sys
from collections.abc import Sequence

from revoca.cli import commands, service_commands
from revoca.cli.arguments import parser
from revoca.cli.flag_wording import FlagWording
from revoca_core.errors import RevocaError
from revoca_core.paths import without_passwords
from revoca_core.process import quiet, standard_error
from revoca_core.wording import worded_by

ERROR = 2
_AFTER_AN_INTERRUPTION = {"train": "add --resume to go on", "init": "run it again"}


def main(argv: Sequence[str] | None = None) -> int:
    """0: done or accepted. 1: rejected or no match. 2: an error."""
    atexit.register(gc.freeze)  # spares Python a last search of every module for garbage
    standard_error.drop_failed_writes()
    arguments = vars(parser().parse_args(argv))
    command = arguments.pop("command")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that cannot be encoded must not cost a decision
        sys.stdout.reconfigure(errors="backslashreplace")
    log, handler = logging.getLogger("revoca"), logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        with worded_by(FlagWording()), quiet.as_a_command():
            name = f"{command.replace('-', '_')}_command"
            return int((getattr(commands, name, None) or getattr(service_commands, name))(**arguments) or 0)
    except RevocaError as error:
        message = str(error)
    except KeyboardInterrupt:
        message = "interrupted; " + _AFTER_AN_INTERRUPTION.get(command, "the run is whole")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        message = f"{where}{error.strerror or error}; check the path, its rights and the free space"
    except ModuleNotFoundError as error:
        message = f"{command} needs {error.name}, which is not installed; install all of requirements.txt"
    except Exception as error:  # Python's own status for a crash is 1, which here would mean "rejected"
        message = f"unexpected {type(error).__name__}: {error}; the Python API gives the traceback"
    finally:
        log.removeHandler(handler)
    print("revoca: " + without_passwords(" ".join(message.splitlines())), file=sys.stderr)
    return ERROR
