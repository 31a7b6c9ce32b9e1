"""The exceptions that users are meant to see."""


class RevocaError(Exception):
    """One line that names the file or flag, the cause and the remedy."""


class TamperedError(RevocaError):
    """Something in a run fails its authentication."""

    def __str__(self) -> str:
        return f"{self.args[0]} is damaged or was changed, so nobody is accepted on it; restore or replace it"


class RefusedError(RevocaError):
    """Pictures that can be read, but not used. `reason` names the cause for programs."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message, reason)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[0])


def some_of(items: list[str], shown: int) -> str:
    """The first few items and how many more there are, for a message."""
    return ", ".join(items[:shown]) + (f" and {len(items) - shown} more" if len(items) > shown else "")
