"""The exceptions that users are meant to see. Each class stands for one way in which a caller can respond."""


class RevocaError(Exception):
    """One line that names the file or argument, the cause and the remedy. Only its subclasses are raised."""


class InputError(RevocaError):
    """An argument, a setting, a file or a folder cannot be used."""


class ImageError(InputError):
    """An image cannot be read, or is over a limit."""


class RefusedError(RevocaError):
    """Pictures can be read, but not used. `reason` names the cause for programs."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message, reason)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[0])


class NotEnrolledError(RevocaError):
    """Nobody is enrolled under the name."""


class AlreadyEnrolledError(RevocaError):
    """Somebody is enrolled under the name, and was not to be replaced."""


class NotCalibratedError(RevocaError):
    """The run lacks the data for a threshold or for its quality gate."""


class UnsupportedError(RevocaError):
    """The run cannot do this: it is of another kind, only evaluates, is unfinished, or is too new."""


class MasterKeyError(RevocaError):
    """The master key is missing, unreadable or another run's."""


class TamperedError(RevocaError):
    """Something in a run fails its authentication."""

    def __str__(self) -> str:
        return f"{self.args[0]} is damaged or was changed, so nobody is accepted on it; restore or replace it"


class UnavailableError(RevocaError):
    """The vault or a server cannot be used now. The same call may succeed later."""


class TrainingError(RevocaError):
    """Training gave no network that can be used."""


def some_of(items: list[str], shown: int) -> str:
    """The first few items and how many more there are, for a message."""
    return ", ".join(items[:shown]) + (f" and {len(items) - shown} more" if len(items) > shown else "")
