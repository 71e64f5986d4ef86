"""What people's words for a relation mean in a model's predicates."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.graph.scene_graph import SENSES

# Each sense's synonyms, the likeliest spelling in a model first.
SYNONYMS = {
    "on": ("on", "on the top of", "upon", "atop", "supported by"),
    "above": ("above", "over", "higher than"),
    "under": ("under", "below", "beneath", "underneath", "lower than"),
    "front": ("in the front of", "front of", "in front", "front", "nearer than", "closer than"),
    "behind": ("behind", "in back of", "farther than", "further than"),
    "left": ("on the left of", "to the left of", "left of", "left"),
    "right": ("on the right of", "to the right of", "right of", "right"),
    "near": ("next to", "near", "beside", "adjacent to", "by", "close to", "near to", "alongside"),
    "in": ("in", "inside", "inside of", "within", "contained in"),
    "contain": ("contain",),
    "support": ("support",),
    "has": ("has", "have"),
    "hold": ("hold", "grasp", "grip"),
    "look": ("look", "look at", "watch"),
    "talk": ("talk", "talk to"),
    "touch": ("touch", "in contact with"),
    "taller": ("taller than",),
    "shorter": ("shorter than",),
}
_ON = ("sit on", "stand on", "rest on", "lying on", "sleep on", "park on", "drive on", "skate on")
# Predicates that say more than a sense, and so imply it.
_NARROWER = {
    "on": _ON,
    "above": SYNONYMS["on"] + _ON,
    "under": ("stand under", "sit under"),
    "behind": ("stand behind", "sit behind", "park behind"),
    "near": (
        *(f"{verb} next to" for verb in ("sit", "stand", "sleep", "walk")),
        *("park next", "walk beside"),
    ),
    "hold": ("carry",),
    "seated": (*_ON, "ride"),
}
# Learnt predicates that cannot hold across a gap.
_TOUCHING = (
    *("touch", "in contact with", "wear", "has", "have", "ride", "attach to", "cover"),
    *("against", "lean on", "drive", "eat", "hang from", "part of", "mount on"),
)
_OPPOSITES = (
    ("above", "under"),
    ("front", "behind"),
    ("left", "right"),
    ("in", "contain"),
    ("on", "support"),
    ("taller", "shorter"),
    ("near", "near"),
    ("touch", "touch"),
)
_INVERSE = dict(_OPPOSITES) | {second: first for first, second in _OPPOSITES}
_PARTICIPLES = {"held": "hold", "worn": "wear", "ridden": "ride", "eaten": "eat", "driven": "drive"}


@dataclass(frozen=True)
class Meaning:
    """The model's predicates, by index, that make `subject PHRASE object` true."""

    name: str
    """The model's spelling of the phrase, or else the phrase."""
    sense: str
    """A key of `SYNONYMS`, or empty."""
    forward: tuple[int, ...]
    backward: tuple[int, ...]
    """Those that hold from the object to the subject."""


@dataclass(frozen=True)
class Grounding:
    """What must physically hold for a predicate to be true."""

    sense: str = ""
    """One of `SENSES`, or empty if geometry has no say."""
    exact: bool = False
    """The predicate says no more than that."""
    reversed: bool = False
    """It must hold from the object to the subject."""


@lru_cache(maxsize=1024)
def _key(phrase: str) -> str:
    """Reduce a phrase so that `Is_Sitting_On` and `sit on` are equal."""
    words = re.findall(r"[^\W_]+", phrase.casefold())
    verb, *rest = [word for word in words if word not in ("is", "are", "the", "a")] or [""]
    stem = re.sub(r"(?<=\w\w)(ing|ed|s|e){1,8}$", "", _PARTICIPLES.get(verb, verb))
    return " ".join([re.sub(r"(\w)\1$", r"\1", re.sub("y$", "i", stem)), *rest])


_SENSES = {_key(phrase): sense for sense, phrases in SYNONYMS.items() for phrase in phrases}


def _places(phrases: Iterable[str], predicates: tuple[str, ...]) -> tuple[int, ...]:
    keys = [_key(predicate) for predicate in predicates]
    found = (place for phrase in phrases for place, key in enumerate(keys) if key == _key(phrase))
    return tuple(dict.fromkeys(found))


def _spelling(phrase: str, predicates: tuple[str, ...]) -> int | None:
    if phrase in predicates:
        return predicates.index(phrase)
    synonyms = SYNONYMS.get(_SENSES.get(_key(phrase), ""), ())
    return next(iter(_places((phrase, *synonyms), predicates)), None)


def _implying(sense: str) -> tuple[str, ...]:
    return SYNONYMS.get(sense, ()) + _NARROWER.get(sense, ())


def implying(sense: str, predicates: tuple[str, ...]) -> tuple[int, ...]:
    """Return the indices of the model's predicates that state a sense, or say more."""
    return _places(_implying(sense), predicates)


@lru_cache(maxsize=1024)
def grounding(phrase: str) -> Grounding:
    """Return what geometry has to say about a predicate, or about a question's phrase."""
    key = _key(phrase)
    sense = _SENSES.get(key, "")
    if key in map(_key, _TOUCHING):
        return Grounding("touch")
    if sense in SENSES:
        return Grounding(sense, exact=True)
    if _INVERSE.get(sense) in SENSES:
        return Grounding(_INVERSE[sense], exact=True, reversed=True)
    wider = (each for each in SENSES if key in map(_key, _NARROWER.get(each, ())))
    return Grounding(next(wider, ""))


@lru_cache(maxsize=256)
def meaning_of(phrase: str, predicates: tuple[str, ...]) -> Meaning:
    """Return what a phrase means; both directions are empty if the model cannot express it."""
    sense = _SENSES.get(_key(phrase), "")
    forward = _places((phrase, *_implying(sense)), predicates)
    backward = _places(_implying(_INVERSE.get(sense, "")), predicates)
    passive = re.fullmatch(r"(.+)[ _-]by", phrase.strip(), re.IGNORECASE)
    if passive and not forward:
        active = _implying(_SENSES.get(_key(passive[1]), ""))
        backward = _places((passive[1], *active), predicates)
    place = _spelling(phrase, predicates)
    return Meaning(phrase if place is None else predicates[place], sense, forward, backward)


@lru_cache(maxsize=16)
def find_predicates(phrases: tuple[str, ...], predicates: tuple[str, ...]) -> list[int]:
    """Return the index of the model's predicate for each phrase."""
    places = set()
    for phrase in phrases:
        place = _spelling(phrase, predicates)
        if place is None:
            raise unknown_predicate(phrase, predicates)
        places.add(place)
    return sorted(places)


def unknown_predicate(phrase: str, predicates: tuple[str, ...]) -> InputError:
    """Return the error for a phrase that the model has no predicate for."""
    close = difflib.get_close_matches(phrase.lower(), predicates, n=1, cutoff=0.75)
    hint = f"Did you mean {close[0]!r}?" if close else f"It has: {', '.join(predicates)}."
    return InputError(f"The model has no predicate {phrase!r:.80}. {hint}")
