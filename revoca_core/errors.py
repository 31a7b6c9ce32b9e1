"""The exceptions that users are meant to see."""


class RevocaError(Exception):
    """One line that names the file or flag, the cause and the remedy."""


class TamperedError(RevocaError):
    """Something in a run fails its authentication."""

    def __str__(self) -> str:
        return f"{self.args[0]} is damaged or was changed, so nobody is accepted on it; restore or replace it"
