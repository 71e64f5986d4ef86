"""Class names, and the vocabularies that turn a detector's indices into them."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from vrd_depth_ros.core.documents import located
from vrd_depth_ros.detections.label_files import read_label_file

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
    "floor": ("ground",),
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
    (r"(el|[hc]al|ol|ea|oa|ar|oo)ves$", r"\1f"),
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
    fix = f"Give one of {', '.join(VOCABULARIES)}, or a UTF-8 file with one class name a line."
    with located(f"Cannot read labels:={labels}", fix):
        names = read_label_file(Path(labels).expanduser())
    return {index: normalise_label(name) for index, name in names.items()}
