"""Labelled scenes, with their frozen features, as batches for the relation network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vrd_depth_ros.core.arrays import Indices
from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.networks.base import ImageNetwork, Scenes
from vrd_depth_ros.networks.model import build_networks, load_part
from vrd_depth_ros.training import cache, processes
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.examples import Example, perturb
from vrd_depth_ros.training.predicates import mirror_table
from vrd_depth_ros.training.recipe import Noise

GROUP = 16


@dataclass(frozen=True)
class Batch:
    """Scenes and what is known of them."""

    scenes: Scenes
    relations: Tensor
    """[R, 4]: scene, subject, object and predicate, which is -1 outside the vocabulary."""
    order: Tensor
    """[M, 4]: scene, subject, object and depth order."""
    sources: Tensor
    """[B]: which dataset each scene is from."""


class Corpus:
    """Every scene of some datasets, ready to be drawn."""

    def __init__(
        self,
        datasets: Sequence[Dataset],
        manifest: Manifest,
        image: ImageNetwork,
        out_of_fold: Sequence[Bundle] = (),
    ) -> None:
        self.identity = cache.network_identity(image, manifest)
        self._device = processes.device()
        self._mirrored = mirror_table(manifest.predicates)
        self._examples: dict[Scene, Example] = {}
        pixels = bool({"appearance", "depth"} & set(manifest.cues))
        with torch.no_grad():
            blank = torch.zeros(1, *manifest.input_size[::-1], 3, device=self._device)
            depth, features, *_ = image(blank)
        depths, maps = [torch.zeros_like(depth).half()], [torch.zeros_like(features).half()]
        vectors: list[Tensor] = []
        for source, dataset in enumerate(datasets):
            own = sorted({label for scene in dataset.scenes for label in scene.labels} | {""})
            ids = {label: sum(map(len, vectors)) + n for n, label in enumerate(own)}
            vectors.append(cache.label_vectors(own, manifest.pretrained["text"]).to(self._device))
            pictured = [scene for scene in dataset.scenes if scene.picture and pixels]
            rows = {scene: sum(map(len, depths)) + n for n, scene in enumerate(pictured)}
            if pictured:
                outputs = cache.picture_outputs(image, manifest, pictured)
                depths.append(
                    _unseen_depth(outputs["depth"], pictured, out_of_fold).to(self._device)
                )
                maps.append(outputs["features"].to(self._device))
            for scene in dataset.scenes:
                self._examples[scene] = Example.of(
                    scene, ids, manifest.predicates, rows.get(scene, 0), source
                )
        self._vectors = torch.cat(vectors)
        self._depths, self._features = torch.cat(depths), torch.cat(maps)

    def batch(self, scenes: Sequence[Scene]) -> Batch:
        """Pad scenes, as annotated, into a batch."""
        return self._padded([self._examples[scene] for scene in scenes])

    def noisy_batches(
        self, scenes: Sequence[Scene], random: np.random.Generator, noise: Noise
    ) -> list[Batch]:
        """Give scenes a detector's faults, and batch those alike so that little is padding."""
        examples = [perturb(self._examples[s], random, noise, self._mirrored) for s in scenes]
        if self._device.type == "cuda":
            return [self._padded(examples)]
        examples.sort(key=lambda example: (example.picture > 0, len(example.labels)))
        groups = [examples[start : start + GROUP] for start in range(0, len(examples), GROUP)]
        # Each new shape compiles new CPU kernels, so there are few shapes.
        return [self._padded(group, 4, blank=not group[-1].picture) for group in groups]

    def _padded(self, examples: Sequence[Example], multiple: int = 1, blank: bool = False) -> Batch:
        most = max(2, *(len(example.labels) for example in examples))
        most += -most % multiple
        boxes = np.tile(np.array([0, 0, 1, 1], np.float32), (len(examples), most, 1))
        labels = np.full((len(examples), most), -1)
        for row, example in enumerate(examples):
            boxes[row, : len(example.labels)] = example.boxes
            labels[row, : len(example.labels)] = example.labels

        def tensor(values: object) -> Tensor:
            return torch.as_tensor(np.asarray(values), device=self._device)

        def numbered(tables: Sequence[Indices]) -> Tensor:
            owners = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
            return tensor(np.column_stack([owners, np.concatenate(tables)]))

        pictures = tensor([example.picture for example in examples])
        mirrored = tensor([example.mirrored for example in examples])[:, None, None]
        area = slice(1 if blank else None)
        depth, features = (
            maps[..., area, area][pictures] for maps in (self._depths, self._features)
        )
        ids = tensor(labels)
        inputs = Scenes(
            features.where(~mirrored[..., None], features.flip(-1)).float(),
            depth.where(~mirrored, depth.flip(-1)).float(),
            tensor(boxes),
            self._vectors[ids.clamp_min(0)],
            tensor([example.aspect for example in examples]).float(),
            (ids >= 0).float(),
        )
        return Batch(
            inputs,
            numbered([example.relations for example in examples]),
            numbered([example.order for example in examples]),
            tensor([example.source for example in examples]),
        )


def _unseen_depth(depth: Tensor, scenes: Sequence[Scene], models: Sequence[Bundle]) -> Tensor:
    """Replace the depth of frames that were trained on, which is too good, where one can."""
    waiting = {n for n, scene in enumerate(scenes) if scene.has_depth}
    for model in models:
        rows = sorted(n for n in waiting if scenes[n].key not in model.seen)
        if rows:
            networks = build_networks(model.manifest)
            load_part(networks.parts["depth"], model.folder / "depth.safetensors")
            image = networks.image.to(processes.device())
            fair = cache.picture_outputs(image, model.manifest, [scenes[n] for n in rows])["depth"]
            resized = torch.nn.functional.interpolate(
                fair[None].float(), depth.shape[1:], mode="bilinear"
            )
            depth[rows] = resized[0].half()
            waiting -= set(rows)
    return depth


class Sampler:
    """Draws scenes so that a small dataset counts for more than its size, but not for all."""

    def __init__(self, datasets: Sequence[Dataset], evenness: float = 0.3) -> None:
        usable = [[scene for scene in d.scenes if len(scene.labels) > 1] for d in datasets]
        self.scenes = [scene for scenes in usable for scene in scenes]
        if not self.scenes:
            raise TrainingError("No scene has two objects. Label pairs of objects first.")
        weights = np.array([len(scenes) ** -evenness for scenes in usable for _ in scenes])
        self._cumulative = np.cumsum(weights / weights.sum())[:-1]

    def draw(self, random: np.random.Generator, count: int) -> list[Scene]:
        """Return `count` scenes."""
        return [self.scenes[n] for n in np.searchsorted(self._cumulative, random.random(count))]
