"""Files that name a detector's class indices. The extension chooses the format."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from vrd_depth_ros.core.documents import (
    parse_json,
    parse_yaml,
    read_bytes,
    read_text,
    with_lower_keys,
)
from vrd_depth_ros.detections.detection import MAX_LABEL_LENGTH

Rows = Iterable[tuple[int | str, str]]
"""Each class's index, as a number or as written, and its name."""

_MAX_LINES = 1 << 16
_NAME_HEADINGS = (
    *("displayname", "name", "classname", "labelname", "categoryname", "names"),
    *("label", "labels", "class", "classes", "category", "categories", "classnames", "labelnames"),
)
_INDEX_HEADING = re.compile(r"(class|label|category)?(id|index|idx|number|no)?")
_NUMBER = re.compile(r"\d{1,9}(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_NUMBERED_LINE = re.compile(r'"?(\d{1,9}(?:\.\d+)?(?:[eE]\+?\d\d?)?)"?(?:\s*[:,;=]\s*|\s+)(.*)')
_NO_NAME = re.compile(r"""[;{}\t]|,(\S| \d+$)|["'],|:$|^- |^\[(["']|$)|</|^<\?|^\d+ +\d+\s""")
_LAST_NUMBER = re.compile(r"[\s:=](\d{1,9})$")
_FIELD = re.compile(
    r"""#.*|\b(id|name|display_name)\s*:\s*(?:"((?:\\.|[^"\\\n])*)"|'([^'\n]*)'|(\d+))"""
)


def read_label_file(path: Path) -> dict[int, str]:
    """Return the names by index; raise `ValueError` with the cause if the file is unclear."""
    suffix = path.suffix.lower()
    if suffix in (".json", ".yaml", ".yml"):
        rows = _document((parse_json if suffix == ".json" else parse_yaml)(read_bytes(path)))
    else:
        lines = read_text(path).splitlines(keepends=True)
        if len(lines) > _MAX_LINES:
            raise ValueError(f"it has over {_MAX_LINES} lines")
        lines = [line for line in lines if line.strip(',;" \t\r\n') and line.lstrip()[:1] != "#"]
        rows = {".csv": _table, ".tsv": _table, ".pbtxt": _label_map}.get(suffix, _lines)(lines)
    names: dict[int, str] = {}
    for written, name in rows:
        number = str(written).strip()
        index = float(number.replace(",", ".")) if _NUMBER.fullmatch(number) else 0.5
        if not index.is_integer():
            raise ValueError(f"the index {number:.40} is not a whole number")
        if len(name) > MAX_LABEL_LENGTH:
            raise ValueError(f"class {number} is over {MAX_LABEL_LENGTH} characters long")
        if re.search(r"[\x00-\x08\x1b`]", name):
            raise ValueError(f"class {number}, {name!r:.40}, holds stray characters")
        if names.setdefault(int(index), name) != name:
            raise ValueError(f"two classes have the same index, {number}")
    if not any(names.values()):
        raise ValueError("it names no class")
    return names


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _lines(lines: list[str]) -> Rows:
    """Read a name on each line, or an index and a name on each line."""
    lines = [line.strip() for line in lines]
    numbered = [match for match in map(_NUMBERED_LINE.fullmatch, lines) if match]
    rows: Rows = [(match[1], match[2]) for match in numbered]
    if len(numbered) < len(lines):
        if len(numbered) > len(lines) / 2:
            odd = next(line for line in lines if not _NUMBERED_LINE.fullmatch(line))
            raise ValueError(f"most lines start with an index, but {odd[:40]!r} does not")
        if _heading(lines[0]) in _NAME_HEADINGS:
            raise ValueError(f"{lines[0]!r:.40} is a heading; remove it, or name the file .csv")
        if _indices_follow(lines):
            raise ValueError(f"{lines[0]!r:.40} seems to end in its index; put each index first")
        rows = enumerate(lines)
    for index, written in rows:
        name = written.strip("\"', ")
        if _NO_NAME.search(name) or (len(lines) == 1 and re.search("[,|]", name)):
            raise ValueError(
                f"{written!r:.40} is not one class name. A file in another format needs its "
                "extension: .csv, .tsv, .json, .yaml or .pbtxt"
            )
        yield index, name


def _indices_follow(lines: list[str]) -> bool:
    """Tell `person 0` and `cup 1` from the names `dock 1` and `dock 2`."""
    ends = [match for match in map(_LAST_NUMBER.search, lines) if match]
    names, numbers = {end.string[: end.start()] for end in ends}, {int(end[1]) for end in ends}
    return len(names) == len(numbers) == len(lines) > 1 and min(numbers) <= 1


def _table(lines: list[str]) -> Rows:
    """Read columns under headings; without any, a column or row of names, or indices and names."""
    delimiter = next((mark for mark in "\t;" if mark in "".join(lines[-1:])), ",")
    cells = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [dict(enumerate(map(str.strip, row))) for row in cells]
    for top, row in enumerate(rows[:10]):
        columns = {_heading(cell): place for place, cell in reversed(row.items())}
        name = next((columns[each] for each in _NAME_HEADINGS if each in columns), None)
        if name is not None and not any(map(_NUMBER.fullmatch, row.values())):
            body = rows[top + 1 :]
            indices = [
                [each.get(place, "") for each in body]
                for heading, place in sorted(columns.items(), reverse=True)
                if place != name and _INDEX_HEADING.fullmatch(heading)
            ]
            names = [each.get(name, "") for each in body]
            if indices := list(filter(any, indices)):
                return zip(indices[0], names, strict=True)
            if any(_NUMBER.fullmatch(cell) for each in body[:1] for cell in each.values()):
                raise ValueError("no column is headed `id`; give that heading to the indices")
            return enumerate(names)
    filled = [list(filter(None, row.values())) for row in rows]
    for side in (0, 1):
        if all(len(row) == 2 and _NUMBER.fullmatch(row[side]) for row in filled):
            return [(row[side], row[1 - side]) for row in filled]
    if filled[:1] == [["id"]] or (len(filled) > 1 and any(len(row) > 1 for row in filled)):
        raise ValueError("its columns are unclear; head them `id` and `name`")
    return enumerate(name for row in filled for name in row)


def _label_map(lines: list[str]) -> Rows:
    """Read TensorFlow's `item { id: 1 name: "cup" }`, in which a `display_name` goes first."""
    for item in re.split(r"\bitem[\s:]*\{", "".join(lines))[1:]:
        without_keypoints = re.sub(r"\{[^{}]*\}", "", item)
        fields = {key: "".join(value) for key, *value in _FIELD.findall(without_keypoints)}
        name = fields.get("display_name") or fields.get("name")
        if "id" not in fields or not name:
            raise ValueError("an item lacks its id or its name")
        # Protobuf escapes each byte of a letter that is not ASCII.
        yield fields["id"], name.encode().decode("unicode_escape").encode("latin-1").decode()


def _document(node: object) -> Rows:
    """Read a list of names or `index: name` pairs, alone or under one of the usual keys."""
    while isinstance(node, dict):
        fields = with_lower_keys(node)
        keys = [key for key in ("names", "id2label", "mappings", "labels") if key in fields]
        if not keys:
            break
        node = fields[keys[0]]
    names = dict(enumerate(node)) if isinstance(node, list) else node
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise ValueError("it holds neither a list of names nor `index: name` pairs")
    return names.items()
