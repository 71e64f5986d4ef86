"""A bundle on its way from one folder, or from nothing, to another."""

import hashlib
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save

from vrd_depth_ros.core.outputs import Output
from vrd_depth_ros.datasets import Dataset
from vrd_depth_ros.model.bundle import HEADS, MANIFEST, SEEN, Bundle, write_manifest
from vrd_depth_ros.model.manifest import Manifest, TrainingData
from vrd_depth_ros.networks.base import Networks
from vrd_depth_ros.networks.fast.image import SHARP
from vrd_depth_ros.networks.model import Weights, build_networks, load_part
from vrd_depth_ros.training import processes
from vrd_depth_ros.training.checkpoint import Checkpoint
from vrd_depth_ros.training.errors import TrainingError


def bundle_output(out: Path) -> Output:
    """Claim a bundle's files in a folder."""
    return Output(out, "train", (MANIFEST, "*.safetensors", f"*.{SEEN}"))


@dataclass
class Draft:
    """One part is trained; the others are carried over from `base` as they are."""

    base: Bundle | None
    manifest: Manifest
    out: Path
    part: str
    fresh: bool = False
    """Start the part from nothing, even though `base` has weights for it."""
    outdated: tuple[str, ...] = ()
    """Parts that mean nothing once this one is trained, and are not carried over."""

    def __post_init__(self) -> None:
        in_place = self.base is not None and self.base.folder.resolve() == self.out.resolve()
        if (self.out / MANIFEST).exists() and not in_place:
            raise TrainingError(
                f"{self.out} already holds a bundle. Choose another --out, or add "
                f"`--from {self.out}` to go on training that one."
            )
        for part in self.outdated:
            if in_place and (self.out / f"{part}.safetensors").exists():
                raise TrainingError(
                    f"A new {self.part} would spoil the {part} weights in {self.out}. "
                    "Choose another --out."
                )
        self._output = bundle_output(self.out)

    def inherited(self, part: str) -> Path | None:
        """Return the weights that a part starts from."""
        if self.base is None or (self.fresh and part == self.part) or part in self.outdated:
            return None
        path = self.base.folder / f"{part}.safetensors"
        return path if path.is_file() else None

    def networks(self, seed: int, needs: Collection[str] = ()) -> Networks:
        """Build the networks on the training device, with only this part left trainable."""
        torch.manual_seed(seed)
        networks = build_networks(self.manifest)
        if self.part not in networks.parts:
            raise TrainingError(
                f"The {self.manifest.preset} preset has no {self.part} weights. "
                f"Its parts are: {', '.join(networks.parts)}."
            )
        for name, part in networks.parts.items():
            if path := self.inherited(name):
                load_part(part, path, partial(self._fitted, name, part.state_dict()))
            elif name in needs:
                raise TrainingError(
                    f"Training {self.part} builds on {name} weights, which this bundle lacks. "
                    f"Run `vrd-depth train {name}` first."
                )
        for network in (networks.image, networks.relations):
            network.to(processes.device()).requires_grad_(False)
        networks.parts[self.part].requires_grad_(True)
        return networks

    def _fitted(self, part: str, own: Weights, stored: Weights) -> Weights:
        stored = self._reordered(stored, own)
        if part == "depth" and self.base and SHARP not in self.base.manifest.options:
            stored = own | stored
        fits = {k: v.shape for k, v in stored.items()} == {k: v.shape for k, v in own.items()}
        if not fits and self.base and self.base.manifest.options != self.manifest.options:
            raise TrainingError(
                f"The bundle's {part} weights have another shape than --set asks for. Leave it "
                "out, or train that part from nothing, with --fresh or --new."
            )
        return stored

    def _reordered(self, stored: Weights, own: Weights) -> Weights:
        """Keep what was learnt of each predicate that stays; they are an output's last rows."""
        old, new = self.base.manifest.predicates if self.base else (), self.manifest.predicates
        if old == new:
            return stored
        kept = [name for name in new if name in old]
        for key, value in stored.items():
            if key.startswith(("output.", "correction.")) and value.shape[1:] == own[key].shape[1:]:
                rows, others = own[key].clone(), len(value) - len(old)
                if value.ndim == 1 and old:
                    rows[others:] = value[others:].mean()
                sources = [*range(others), *(others + old.index(name) for name in kept)]
                targets = [*range(others), *(others + new.index(name) for name in kept)]
                rows[targets] = value[sources].to(rows.dtype)
                stored[key] = rows
        return stored

    def checkpoint(self, datasets: Sequence[Dataset], *settings: object) -> Checkpoint:
        """Name the run's checkpoint, tied to everything that decides its result."""
        start = self.inherited(self.part)
        digest = hashlib.sha256(start.read_bytes() if start else b"")
        digest.update(repr((self.manifest, settings, processes.count())).encode())
        for scene in (scene for dataset in datasets for scene in dataset.scenes):
            digest.update(repr((scene.key, scene.labels, scene.relations)).encode())
            digest.update(scene.boxes.tobytes())
        return Checkpoint(self._checkpoint_path, digest.hexdigest())

    @property
    def _checkpoint_path(self) -> Path:
        return self.out / f"{self.part}.checkpoint"

    def finish(self, networks: Networks, datasets: Sequence[Dataset]) -> None:
        """Write the bundle, with a record of what it has now seen."""
        if processes.rank() == 0:
            with self._output.staged() as folder:
                self._write(folder, networks, datasets)
            self._checkpoint_path.unlink(missing_ok=True)
        processes.wait_for_all()

    def _write(self, folder: Path, networks: Networks, datasets: Sequence[Dataset]) -> None:
        seen = {scene.key for dataset in datasets for scene in dataset.scenes}
        history = tuple(e for e in self.manifest.training_data if e.stage not in self.outdated)
        if start := self.inherited(self.part):
            earlier = start.with_name(f"{self.part}.{SEEN}")
            seen.update(earlier.read_text("utf-8").splitlines() if earlier.is_file() else ())
        else:
            history = tuple(entry for entry in history if entry.stage != self.part)
        for name in {*networks.parts, *HEADS} - {self.part}:
            if path := self.inherited(name):
                for file in path.parent.glob(f"{name}.*"):
                    if file.name in (path.name, f"{name}.{SEEN}"):
                        shutil.copyfile(file, folder / file.name)
        weights = {
            name: (value.half() if value.ndim > 1 else value).cpu().contiguous()
            for name, value in networks.parts[self.part].state_dict().items()
        }
        lines = "".join(f"{key}\n" for key in sorted(seen))
        (folder / f"{self.part}.{SEEN}").write_text(lines, "utf-8")
        (folder / f"{self.part}.safetensors").write_bytes(save(weights))
        history += tuple(TrainingData(self.part, d.kind, d.split, len(d.scenes)) for d in datasets)
        write_manifest(folder, replace(self.manifest, training_data=history, scores={}))
