"""Settings from `NAME:=VALUE` arguments and ROS parameter files."""

import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.settings import PARAMETERS, Settings

NODE_NAME = "vrd_depth"
_SECTION = "ros__parameters"
_OF_EVERY_NODE = ("use_sim_time", "qos_overrides", "start_type_description_service")

Values = dict[str, Any]


def load_settings(
    assignments: Iterable[str] = (), file: Path | None = None, base: Settings | None = None
) -> Settings:
    """Return the defaults or `base`, overridden by the file and then by the assignments."""
    settings = base or Settings()
    if file is not None:
        try:
            settings = settings.updated(_read_file(file))
        except (OSError, yaml.YAMLError, RecursionError, InputError) as error:
            raise InputError(f"Cannot use the parameter file {file}: {error}") from error
    return settings.updated(_ours(dict(map(_split, assignments))))


def _split(assignment: str) -> tuple[str, str]:
    name, separator, value = assignment.partition(":=")
    if not separator:
        raise InputError(f"Write a parameter as NAME:=VALUE, not {assignment!r}.")
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return name, value[1:-1] if quoted else value


def _ours(values: Values) -> Values:
    return {
        name.strip().lower(): value
        for name, value in values.items()
        if not name.lower().startswith(_OF_EVERY_NODE)
    }


def _read_file(file: Path) -> Values:
    # BaseLoader leaves scalars as text: `predicates: [on, near]` holds no boolean.
    document = yaml.load(file.read_bytes(), yaml.BaseLoader) or {}
    if not isinstance(document, dict):
        raise InputError("it must hold `NAME: VALUE` lines, bare or under `ros__parameters`.")
    sections = dict(_sections(document, ""))
    if not sections:
        return _ours(document)
    values: Values = {}
    for node in [node for node in sections if node.endswith("*")]:
        # Other nodes read a wildcard section too, so only near misses count as misspellings.
        values |= {
            name: value
            for name, value in sections.pop(node).items()
            if difflib.get_close_matches(name, PARAMETERS, n=1, cutoff=0.85)
        }
    named = [node for node in sections if node.rpartition("/")[2] == NODE_NAME]
    if not named and not values:
        named = list(sections)
    if len(named) > 1:
        raise InputError(
            f"it has sections for {', '.join(named)}. Keep one, or name one {NODE_NAME}."
        )
    return values | (sections[named[0]] if named else {})


def _sections(tree: Values, node: str) -> Iterator[tuple[str, Values]]:
    for key, branch in tree.items():
        if key.lower() == _SECTION:
            if branch and not isinstance(branch, dict):
                raise InputError(f"{_SECTION} must hold `NAME: VALUE` lines.")
            yield node, _ours(branch or {})
        elif isinstance(branch, dict):
            yield from _sections(branch, f"{node}/{key.strip('/').lower()}")
