"""From a command's choices to the bundle that it will train."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vrd_depth_ros.datasets import Dataset
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.model.manifest import CUES, Manifest
from vrd_depth_ros.networks.model import preset_module
from vrd_depth_ros.training.draft import Draft, bundle_output
from vrd_depth_ros.training.errors import TrainingError


def continued(base: str, out: Path, part: str, fresh: bool, options: Sequence[str] = ()) -> Draft:
    """Start from a bundle; "" is the default one."""
    if base and Path(base).resolve() == out.resolve():
        bundle_output(out)  # Completes a swap that was killed, before the bundle is read.
    bundle = open_bundle(base)
    return Draft(bundle, _with_options(bundle.manifest, options), out, part, fresh)


def new(preset: str, out: Path, size: str, encoder: str, options: Sequence[str] = ()) -> Draft:
    """Start a bundle from nothing but pretrained encoders."""
    manifest = preset_module(preset).new_manifest(_sides(size), encoder or None)
    return Draft(None, _with_options(manifest, options), out, "depth")


def resized(manifest: Manifest, size: str) -> Manifest:
    """Change the input size; a `fast` bundle's weights serve any."""
    if not size:
        return manifest
    if manifest.preset != "fast":
        raise TrainingError("Only a fast bundle can change its --size. Start one with --new.")
    sized = preset_module("fast").new_manifest(_sides(size), manifest.pretrained["image"].name)
    depth = replace(manifest.depth, size=sized.depth.size)
    return replace(manifest, input_size=sized.input_size, depth=depth)


def for_relations(
    manifest: Manifest, datasets: Sequence[Dataset], first_only: bool, cues: str
) -> Manifest:
    """Choose the predicates and the cues of a relation network."""
    chosen = {cue.strip().lower() for cue in cues.split(",")} if cues else set(manifest.cues)
    if not chosen <= set(CUES):
        raise TrainingError(f"{cues!r} is not a list of cues. Choose among: {','.join(CUES)}.")
    names = datasets[0].predicates
    if not first_only:
        used = (row[1] for d in datasets for scene in d.scenes for row in scene.relations)
        names = tuple(dict.fromkeys([*(manifest.predicates or names), *sorted(set(used))]))
    return replace(manifest, predicates=names, cues=tuple(cue for cue in CUES if cue in chosen))


def _sides(size: str) -> tuple[int, int] | None:
    width, _, height = size.lower().partition("x")
    if size and not (width.isdecimal() and height.isdecimal()):
        raise TrainingError(f"{size!r} is not a size. Write WIDTHxHEIGHT, as in 266x196.")
    return (int(width), int(height)) if size else None


def _with_options(manifest: Manifest, options: Sequence[str]) -> Manifest:
    changed = dict(manifest.options)
    for option in options:
        name, _, text = option.partition("=")
        try:
            kind = type(changed[name])
            changed[name] = text if kind is str else kind(json.loads(text))
        except (KeyError, ValueError, TypeError) as error:
            raise TrainingError(
                f"Cannot set {option!r}. Write NAME=VALUE; this bundle has {manifest.options}."
            ) from error
    return replace(manifest, options=changed)
