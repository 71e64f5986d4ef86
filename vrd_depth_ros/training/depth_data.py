"""The mix of measured, taught and rendered pictures that a depth network learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.datasets.files import fingerprint
from vrd_depth_ros.model.runner import network_input
from vrd_depth_ros.networks.base import ImageNetwork
from vrd_depth_ros.networks.model import load_networks
from vrd_depth_ros.training.draft import Draft
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.photos import (
    Guess,
    boxed_photo,
    in_teaching_order,
    photographed,
    read_photos,
)
from vrd_depth_ros.training.samples import Source, measured
from vrd_depth_ros.training.teacher import label_all
from vrd_depth_ros.training.textured_scenes import rendered

MEASURED, TAUGHT, SIZED, RENDERED = 0.52, 0.26, 0.08, 0.14
"""Each kind's share of the views, where there are photographs."""
_NEAREST_ROOM = 1.5


@dataclass(frozen=True)
class Photographs:
    """Pictures with no depth."""

    folders: Sequence[Path] = ()
    labelled: Sequence[Dataset] = ()
    """Datasets whose boxes tell their pictures' sizes."""
    teach: int | None = None
    """How many of them the teacher labels; None for all."""
    views: int | None = None
    """How many views of all the data a frozen encoder's features are kept for."""


def sources_of(
    draft: Draft, scenes: Sequence[Scene], extra: Photographs
) -> tuple[list[Source], list[Dataset]]:
    """Return what to draw from, and the photographs as datasets for the bundle's record."""
    spec = draft.manifest.depth
    loose = [photo for folder in extra.folders for photo in read_photos(folder)]
    datasets = [replace(d, scenes=tuple(s for s in d.scenes if s.picture)) for d in extra.labelled]
    if bare := next((d for d in datasets if not d.scenes), None):
        raise TrainingError(
            f"The {bare.kind} {bare.split} data has no pictures. Name a split that does."
        )
    photos = in_teaching_order(loose + [boxed_photo(s) for d in datasets for s in d.scenes])
    frames = measured(scenes, spec, general=bool(photos))
    if not photos:
        return [frames], []
    if spec.focal is None:
        raise TrainingError(
            "Only the fast preset learns from pictures with no depth. Leave them out."
        )
    if loose:
        datasets.append(Dataset("photos", "all", tuple(photo.scene for photo in loose)))
    taught = photos[: extra.teach]
    label_all([photo.scene.rgb for photo in taught])
    start = draft.inherited("depth")
    sources = [frames._replace(weight=MEASURED)]
    textures = [photo.scene.picture for photo in photos if photo.scene.picture]
    sources.append(rendered(textures, spec.focal)._replace(weight=RENDERED))
    for part, weight in ((taught, TAUGHT), (photos[len(taught) :], SIZED)):
        if part:
            source = photographed(part, part is taught, spec.focal, _guess(draft))
            identity = source.identity, start and fingerprint(start)
            sources.append(Source(source.draw, weight, identity))
    return sources, datasets


def _guess(draft: Draft) -> Guess:
    """Ask the network that training starts from, as it was."""

    @cache
    def network() -> ImageNetwork | None:
        return load_networks(draft.base).image if draft.base and draft.inherited("order") else None

    @torch.no_grad()
    def guess(rgb: Pixels) -> Floats | None:
        if draft.base is None or (image := network()) is None:
            return None
        small = network_input(rgb, draft.base.manifest.input_size)
        depth, _, outdoor, _ = image(torch.from_numpy(small)[None])
        is_room = outdoor < 0.2 and depth.median() > _NEAREST_ROOM
        return np.asarray(depth[0]) if is_room else None

    return guess
