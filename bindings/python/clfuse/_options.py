"""Turns keyword arguments into the library's options."""

import logging
import os
import re
import sys
from collections.abc import Mapping, Sequence

from ._library import Handle, LogCallback, c, c_string, text

_Value = str | int | os.PathLike[str]
Option = _Value | Sequence[_Value] | None

# These take their values in one list with commas. Any other is set once for each value.
_JOINED = ("device", "outputs")


_logger = logging.getLogger("clfuse")
_log = LogCallback(lambda _, message: _logger.warning("%s", text(message)))


def _default_cache() -> str | None:
    """The command's folder, so that the two share compiled programs and tuned choices."""
    if sys.platform == "win32":
        folder = os.environ.get("LOCALAPPDATA")
    else:
        home = os.environ.get("HOME")
        folder = os.environ.get("XDG_CACHE_HOME") or (home and f"{home}/.cache")
    return os.path.join(folder, "clfuse") if folder else None


def _spell(key: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value)
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    raise TypeError(
        f"the option {key} takes a str, an int, a bool, a path or a list of them, not {value!r}"
    )


def _spell_all(key: str, option: Option) -> list[str]:
    if option is None:
        return [""]
    values = option if isinstance(option, list | tuple) else [option]
    return [_spell(key, value) for value in values]


class Options(Handle):
    def __init__(self, options: Mapping[str, Option]) -> None:
        super().__init__(c.clf_options_create, c.clf_options_release)
        c.clf_options_set_log(self, _log, None)
        self._given = {"cache_dir": _default_cache(), **options}
        for key, option in self._given.items():
            values = _spell_all(key, option)
            for value in [",".join(values)] if key in _JOINED else values:
                c.clf_options_set(self, c_string(key), c_string(value))

    def _values(self, key: str, separator: str) -> list[str]:
        option = self._given.get(key)
        values = _spell_all(key, option)
        if isinstance(option, str):
            values = option.split(separator)
        return [value for value in values if value]

    def outputs(self) -> list[str]:
        return self._values("outputs", ",")

    def states(self, outputs: list[str]) -> dict[str, str]:
        """The input that each of these outputs is paired with, if any."""
        pairs = {}
        for pair in self._values("state", "\n"):
            source, _, target = pair.partition("=")
            pattern = re.escape(source).replace(r"\*", "(.*)")
            for output in outputs:
                if match := re.fullmatch(pattern, output, re.DOTALL):
                    pairs[output] = target.replace("*", "".join(match.groups()))
        return pairs
