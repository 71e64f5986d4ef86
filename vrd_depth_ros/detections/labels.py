"""Class names, and the vocabularies that turn a detector's indices into them."""

import json
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import yaml

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.detections.detection import MAX_LABEL_LENGTH

Vocabulary = Mapping[int, str]

_COCO = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,,"
    "backpack,umbrella,,,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
    "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,,wine glass,cup,fork,"
    "knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,"
    "couch,potted plant,bed,,dining table,,,toilet,,tv,laptop,mouse,remote,keyboard,cell phone,"
    "microwave,oven,toaster,sink,refrigerator,,book,clock,vase,scissors,teddy bear,hair drier,"
    "toothbrush"
)
_VOC = (
    "aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,dining table,dog,horse,motorbike,"
    "person,potted plant,sheep,sofa,train,tv monitor"
)
VOCABULARIES: dict[str, Vocabulary] = {
    "coco80": dict(enumerate(filter(None, _COCO.split(",")))),
    "coco91": {index: name for index, name in enumerate(_COCO.split(","), 1) if name},
    "voc": dict(enumerate(_VOC.split(","), 1)),
    "voc20": dict(enumerate(_VOC.split(","))),
}
# The one table of names: each class, and what else detectors, datasets and people call it.
_OTHER_NAMES = {
    "airplane": ("aeroplane", "plane"),
    "backpack": ("rucksack",),
    "bicycle": ("bike",),
    "car": ("automobile",),
    "cell phone": ("mobile phone", "smartphone"),
    "couch": ("sofa", "settee"),
    "cup": ("mug",),
    "donut": ("doughnut",),
    "fire hydrant": ("hydrant",),
    "hair drier": ("hair dryer",),
    "microwave": ("microwave oven",),
    "motorcycle": ("motor bike",),
    "mouse": ("computer mouse",),
    "person": ("human", "pedestrian"),
    "potted plant": ("house plant", "pot plant"),
    "refrigerator": ("fridge",),
    "remote": ("remote control",),
    "tennis racket": ("tennis racquet",),
    "trash can": ("garbage can", "trash bin", "rubbish bin", "waste bin", "dustbin"),
    "truck": ("lorry",),
    "tv": ("television", "tv monitor"),
}
_NAMES = {
    spelling.replace(" ", ""): name
    for name in (*VOCABULARIES["coco80"].values(), *_OTHER_NAMES)
    for spelling in (name, *_OTHER_NAMES.get(name, ()))
}
# The first ending that fits a name gives its singular.
_PLURALS = (
    (r"(^glasses|ss|bus|\b(gas|lens|canvas|cactus|thermos|chassis|tennis))$", r"\1"),
    (r"(ss|sh|ch|x|bus|\b(gas|lens|canvas|cactus|thermos)|ato|mango)es$", r"\1"),
    (r"(kni|wi)ves$", r"\1fe"),
    (r"(l|ea|oa|ar|oo)ves$", r"\1f"),
    (r"(\b[pt]|\bneckt|cook|brown|hood|smooth|mov|vegg|bean)ies$", r"\1ie"),
    (r"ies$", "y"),
    (r"(?<=\w\w)s$", ""),
    (r"\bpeople$", "person"),
    (r"\bmice$", "mouse"),
    (r"\bchildren$", "child"),
    (r"\bcacti$", "cactus"),
    (r"\b(wo|police|fire|snow)?men$", r"\1man"),
    (r"\b(f|t|g)ee(t|th|se)$", r"\1oo\2"),
)
_INDEX = re.compile(r"\s*(-?\d{1,9})(?:\.0*)?\s*")
_NUMBERED_LINE = re.compile(r'"?(\d{1,9}(?:\.\d+)?(?:[eE]\+?\d\d?)?)"?(?:\s*[:,;=]\s*|\s+)(.*)')


def normalise_label(label: str) -> str:
    """Return a name in lower case with single spaces: `Dining_Table` is `dining table`."""
    return " ".join(unicodedata.normalize("NFC", label).replace("_", " ").lower().split())


@lru_cache(maxsize=4096)
def canonical_label(name: str) -> str:
    """Return what all names of a class share: `the Mugs` and `cup` are both `cup`.

    Queries, tracking and scoring compare these. What is published stays the detector's own name.
    """
    name = normalise_label(name.replace("-", " "))
    name = re.sub(r"^(the|an?|any|some) (?=\w\w)", "", name)
    rule = next((rule for rule in _PLURALS if re.search(rule[0], name)), None)
    singular = re.sub(rule[0], rule[1], name) if rule else name
    return _NAMES.get(singular.replace(" ", ""), singular)


def class_index(class_id: str) -> int | None:
    """Return the index that a class id spells, or None if it is a name."""
    match = _INDEX.fullmatch(class_id)
    return int(match[1]) if match else None


def load_vocabulary(labels: str) -> Vocabulary:
    """Return the vocabulary that the `labels` parameter names; it is empty for ""."""
    if not labels.strip():
        return {}
    if known := VOCABULARIES.get(labels.strip().lower()):
        return known
    path = Path(labels).expanduser()
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            names = _names_in(json.loads(text))
        elif path.suffix.lower() in (".yaml", ".yml"):
            # Every scalar stays text, so classes such as `no` and `on` keep their names.
            names = _names_in(yaml.load(text, yaml.BaseLoader))
        else:
            names = _parse_lines(text)
        if not any(names.values()):
            raise ValueError("it names no class")
        for index, name in names.items():
            if len(name) > MAX_LABEL_LENGTH:
                raise ValueError(f"class {index} is over {MAX_LABEL_LENGTH} characters long")
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(
            f"Cannot read labels:={labels}: {error}. Give one of {', '.join(VOCABULARIES)}, or a "
            "UTF-8 file with one class name on each line."
        ) from error
    return {index: normalise_label(name) for index, name in names.items()}


def _parse_lines(text: str) -> dict[int, str]:
    lines = [line for line in map(str.strip, text.splitlines()) if line.strip(",;")]
    lines = [line for line in lines if not line.startswith("#")]
    numbered = [match for match in map(_NUMBERED_LINE.fullmatch, lines) if match]
    if len(numbered) < len(lines):
        if len(numbered) > len(lines) / 2:
            odd = next(line for line in lines if not _NUMBERED_LINE.fullmatch(line))
            raise ValueError(f"most lines start with an index, but {odd[:40]!r} does not")
        return dict(enumerate(line.strip("\"'") for line in lines))
    if odd := next((match[1] for match in numbered if not float(match[1]).is_integer()), ""):
        raise ValueError(f"the index {odd} is not a whole number")
    names = {int(float(match[1])): match[2].strip("\"',") for match in numbered}
    if len(names) < len(numbered):
        raise ValueError("two lines have the same index")
    return names


def _names_in(node: object) -> dict[int, str]:
    while isinstance(node, dict):
        fields = {str(key).lower(): value for key, value in node.items()}
        keys = [key for key in ("names", "id2label", "mappings", "labels") if key in fields]
        if not keys:
            break
        node = fields[keys[0]]
    names = dict(enumerate(node)) if isinstance(node, list) else node
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise ValueError("it holds neither a list of names nor `index: name` pairs")
    return {int(index): name for index, name in names.items()}
