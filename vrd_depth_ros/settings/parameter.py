"""The declaration of one parameter, and the check of a value against it."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeVar

from vrd_depth_ros.core.errors import InputError

Value = bool | int | float | str | tuple[str, ...]
T = TypeVar("T", bool, int, float, str, tuple[str, ...])

_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}
_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    tuple: "a list of names",
}


@dataclass(frozen=True)
class Parameter:
    """What the node, the command line and the manual know about a parameter."""

    name: str
    default: Value
    description: str
    limits: tuple[float, float] | None = None
    choices: tuple[Value, ...] = ()
    live: bool = False
    """Whether it may change while the node runs."""

    @property
    def allowed(self) -> str:
        """The values that it takes, in words."""
        if self.choices:
            return "one of " + ", ".join(map(str, self.choices))
        kind = _KINDS[type(self.default)]
        return f"{kind} from {self.limits[0]:g} to {self.limits[1]:g}" if self.limits else kind

    def check(self, value: object) -> Value:
        """Return a value, or its text, as this parameter's type; raise if it is not allowed."""
        refusal = f"Parameter {self.name} must be {self.allowed}, not {value!r}."
        try:
            converted = self._convert(value)
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise InputError(refusal) from error
        low, high = self.limits or (-math.inf, math.inf)
        if isinstance(converted, int | float) and not low <= converted <= high:
            raise InputError(refusal)
        if self.choices and converted not in self.choices:
            raise InputError(refusal)
        return converted

    def _convert(self, value: Any) -> Value:
        if isinstance(self.default, tuple):
            names = value.strip("[] ").split(",") if isinstance(value, str) else value
            return tuple(filter(None, (str.strip(name, "'\" ") for name in names)))
        if value is None or isinstance(value, list | tuple | dict):
            raise TypeError(value)
        text = str(value).strip()
        if isinstance(self.default, bool):
            return _TRUTH[text.lower()]
        if isinstance(self.default, str):
            return text.lower() if self.choices else text
        number = float(text)
        if isinstance(self.default, float):
            return number
        if number != int(number):
            raise ValueError(value)
        return int(number)


def declare(
    default: T,
    description: str,
    *,
    limits: tuple[float, float] | None = None,
    choices: tuple[T, ...] = (),
    live: bool = False,
) -> T:
    """Return a dataclass field that carries the arguments of its `Parameter`."""
    facts = {"description": description, "limits": limits, "choices": choices, "live": live}
    return field(default=default, metadata=facts)
