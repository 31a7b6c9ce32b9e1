"""Words the API's messages in terms of commands and flags."""

from __future__ import annotations

from collections.abc import Mapping

from revoca_core.wording import Wording

_COMMANDS = {"subjects": "list", "api_key": "api-key"}  # where a command is not named as its method is
FIELDS_WITH_FLAGS = ("bits", "epochs", "protector", "encoder")
_POSITIONAL = ("folders", "name")


class FlagWording(Wording):
    """
    >>> FlagWording().call("calibrate", {"search_rate": 0.1})
    '`revoca calibrate RUN --search-rate 0.1`'
    """

    def option(self, name: str, value: object) -> str:
        flag = "--" + name.replace("_", "-")
        return flag if value is None or value is True else f"{flag} {value}"

    def field(self, name: str) -> str:
        return f"--{name}" if name in FIELDS_WITH_FLAGS else f"--set {name}"

    def call(self, method: str, options: Mapping[str, object]) -> str:
        flags = (str(v) if name in _POSITIONAL else self.option(name, v) for name, v in options.items())
        return f"`{' '.join(['revoca', _COMMANDS.get(method, method), 'RUN', *flags])}`"
