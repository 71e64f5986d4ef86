"""What the world assumes of a class: which others it is mistaken for, and whether it walks."""

import hashlib
from functools import lru_cache

from vrd_depth_ros.detections.labels import canonical_label

WALKERS = 1
"""The family of people and animals."""
_FAMILIES = (
    "person,man,woman,child,boy,girl,dog,cat,horse,cow,sheep,robot",
    "chair,couch,bench,stool,armchair,seat,bed",
    "dining table,table,desk,counter",
    "cup,bowl,wine glass,glass,bottle,vase,can,jar",
    "tv,laptop,monitor,screen",
    "microwave,oven,toaster,refrigerator",
    "backpack,handbag,suitcase,bag",
    "cell phone,remote,mouse",
    "fork,knife,spoon",
    "apple,orange",
    "car,truck,bus,van",
    "bicycle,motorcycle",
)
_FAMILY_OF = {
    canonical_label(name): family
    for family, names in enumerate(_FAMILIES, WALKERS)
    for name in names.split(",")
}


@lru_cache(maxsize=4096)
def kind_of(label: str) -> tuple[int, int]:
    """Return a number for the class, whatever its spelling, and one for its family.

    Detectors confuse the classes of a family. A class that is not listed is a family of its own.
    """
    name = canonical_label(label)
    digest = hashlib.blake2b(name.encode(errors="replace"), digest_size=6).digest()
    code = int.from_bytes(digest, "big") + 100
    return code, _FAMILY_OF.get(name, code)
