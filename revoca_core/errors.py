"""The one exception that users are meant to see."""


class RevocaError(Exception):
    """One line that names the file or flag, the cause and the remedy."""
