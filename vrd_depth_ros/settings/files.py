"""Settings from `NAME:=VALUE` arguments and ROS parameter files."""

import difflib
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from vrd_depth_ros.core.documents import MEGABYTE, located, parse_yaml, read_bytes, with_lower_keys
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.settings import PARAMETERS, Settings

_LOG = logging.getLogger(__name__)
NODE_NAME = "vrd_depth"
WORLD_NODE_NAME = "vrd_world"
_OUR_OTHER_NODES = ("vrd_detector", "vrd_camera")
_MAX_BYTES = MEGABYTE // 4
_SECTION = "ros__parameters"
_OF_EVERY_NODE = ("use_sim_time", "qos_overrides", "start_type_description_service")

Values = dict[str, Any]


def load_settings(
    assignments: Iterable[str] = (), file: Path | None = None, base: Settings | None = None
) -> Settings:
    """Return the defaults or `base`, overridden by the file and then by the assignments."""
    settings = base or Settings()
    if file is not None:
        with located(f"Cannot use the parameter file {file}"):
            settings = settings.updated(_read_file(file))
    return settings.updated(_ours(dict(map(_split, assignments))))


def _split(assignment: str) -> tuple[str, str]:
    name, separator, value = assignment.partition(":=")
    if not separator:
        raise InputError(f"Write a parameter as NAME:=VALUE, not {assignment!r}.")
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return name, value[1:-1] if quoted else value


def _ours(values: Values) -> Values:
    return {
        name: value
        for name, value in with_lower_keys(values).items()
        if not name.startswith(_OF_EVERY_NODE)
    }


def _known(values: Values) -> Values:
    """Leave out other nodes' parameters. A near miss of one of ours stays, and is refused later."""
    return {
        name: value
        for name, value in values.items()
        if difflib.get_close_matches(name, PARAMETERS, n=1, cutoff=0.85)
    }


def _read_file(file: Path) -> Values:
    """Return the wildcard sections' values, overridden by those of the node's own section."""
    document = parse_yaml(read_bytes(file, _MAX_BYTES), _MAX_BYTES) or {}
    if not isinstance(document, dict):
        raise InputError("it must hold `NAME: VALUE` lines, bare or under `ros__parameters`.")
    found = list(_sections(document, ""))
    if all(values is None for _, values in found):
        return _ours(document)
    shared: Values = {}
    of_world: Values = {}
    own: dict[str, Values] = {}
    namespaces = set()
    for node, values in found:
        name = node.rpartition("/")[2]
        if values is None:
            if name in PARAMETERS:
                raise InputError(f"{node[1:]} is outside `{_SECTION}`. Move it under that key.")
        elif name.endswith("*"):
            shared |= (known := _known(values))
            namespaces |= {node} if known and node.strip("/*") else set()
        elif name == WORLD_NODE_NAME:
            of_world |= {key: values[key] for key in values.keys() & {"world_frame"}}
        elif name not in _OUR_OTHER_NODES:
            own[node] = own.get(node, {}) | values
    # A renamed node's section is known by its parameters.
    named = (
        [node for node in own if node.rpartition("/")[2] == NODE_NAME]
        or [node for node, values in own.items() if 2 * len(_known(values)) > len(values)]
        or ([] if shared else list(own))
    )
    for nodes in ([node for node in named if "*" not in node], sorted(namespaces)):
        if len(nodes) > 1:
            raise InputError(
                f"it has sections for {', '.join(nodes)}. Keep one, or name one {NODE_NAME}."
            )
    for node in sorted(named, key=lambda node: "*" not in node):
        shared |= own[node]
    if not any(node.endswith(f"/{NODE_NAME}") for node in named):
        for node in own:
            if node in named or _known(own[node]):
                _LOG.warning(
                    "warning: In %s, the section %s is %s this node's. To be sure, name ours %s.",
                    *(file, node, "taken as" if node in named else "not taken as", NODE_NAME),
                )
    return shared | of_world


def _sections(tree: Values, node: str) -> Iterator[tuple[str, Values | None]]:
    """Yield each node's name and values, and the path of each value outside them with None."""
    for key, branch in tree.items():
        path = f"{node}/{key.strip('/').lower()}"
        if key.lower() == _SECTION:
            if branch and not isinstance(branch, dict):
                raise InputError(f"{_SECTION} must hold `NAME: VALUE` lines.")
            yield node, _ours(branch or {})
        elif isinstance(branch, dict):
            yield from _sections(branch, path)
        else:
            yield path, None


def values_for_node(file: Path, full_name: str) -> Values:
    """Return what ROS would give the node of this name, such as `/front/vrd_depth`, from a file."""
    values: Values = {}
    with located(f"Cannot use the parameter file {file}"):
        document = parse_yaml(read_bytes(file, _MAX_BYTES), _MAX_BYTES)
        for node, section in _sections(document if isinstance(document, dict) else {}, ""):
            pattern = re.escape(node).replace(r"/\*\*", r"(/\w+)*").replace(r"/\*", r"/\w+")
            if re.fullmatch(pattern, full_name.lower()):
                values |= section or {}
    return values
