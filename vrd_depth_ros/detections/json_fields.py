"""Typed fields of JSON records that people may have written by hand."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.detections.detection import MAX_LABEL_LENGTH, Box

Record = dict[str, Any]


@contextmanager
def located(place: str) -> Iterator[None]:
    """Turn whatever is wrong with a file or record into an error that says where it is."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(
            f"{place}: this is not plain JSON, which has no comments or trailing commas ({error})."
        ) from error
    except KeyError as error:
        raise InputError(f"{place}: the key {error} is missing.") from error
    except (InputError, OSError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{place}: {error}") from error


def record(value: object) -> Record:
    """Return a JSON object with its keys in lower case."""
    if not isinstance(value, dict):
        raise InputError(f"expected an object in braces, not {value!r:.60}.")
    return {key.strip().lower(): field for key, field in value.items()}


def items(value: object, name: str) -> list[Any]:
    """Return a JSON list."""
    if not isinstance(value, list):
        raise InputError(f"{name} must be a list, not {value!r:.60}.")
    return value


def number(value: object, name: str) -> float:
    """Return a number, which is NaN for null."""
    if value is None:
        return math.nan
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"{name} must be a number, not {value!r:.60}.")
    return float(value)


def numbers(value: object, name: str, count: int) -> list[float]:
    """Return a list of exactly `count` numbers."""
    if not isinstance(value, list) or len(value) != count:
        raise InputError(f"{name} must be a list of {count} numbers, not {value!r:.60}.")
    return [number(each, name) for each in value]


def box(value: object) -> Box:
    """Return four corners."""
    x0, y0, x1, y1 = numbers(value, "box, as [x0, y0, x1, y1],", 4)
    return x0, y0, x1, y1


def text(value: object, name: str) -> str:
    """Return a name or id, which is empty for null."""
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"{name} must be text, not {value!r:.60}.")
    if len(str(value)) > MAX_LABEL_LENGTH:
        raise InputError(f"{name} is longer than {MAX_LABEL_LENGTH} characters; shorten it.")
    return str(value).strip()
