"""Every stage of the paper in turn, and the models of its Tables 1 and 2."""

import hashlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

import torch
from safetensors.torch import save
from torch import nn

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.files import write_atomically
from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.evaluation.annotated import AnnotatedRecall
from vrd_depth_ros.evaluation.frequency import FrequencyBaseline
from vrd_depth_ros.model.bundle import MANIFEST, Bundle, open_bundle
from vrd_depth_ros.networks.model import load_networks, load_part
from vrd_depth_ros.networks.paper.baselines import ComplEx, VTransE
from vrd_depth_ros.networks.paper.extractor import EXTRACTORS
from vrd_depth_ros.networks.paper.fusion import Fusion
from vrd_depth_ros.networks.paper.relations import PaperRelationNetwork
from vrd_depth_ros.papers.depth_relations.extractor import extractor_draft, train_extractor
from vrd_depth_ros.papers.depth_relations.fusion import fit_to_pairs, train_fusion
from vrd_depth_ros.papers.depth_relations.pairs import Pairs, pair_scores, recall_of, with_relations
from vrd_depth_ros.training import processes, start
from vrd_depth_ros.training.checkpoint import Checkpoint
from vrd_depth_ros.training.corpus import Corpus
from vrd_depth_ros.training.depth import train_depth
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.recipe import Schedule
from vrd_depth_ros.training.schedules import PAPER_DEPTH, paper_schedule, published_schedule

ABLATIONS = (("depth",), ("class",), ("class", "location"), ("class", "location", "appearance"))
BASELINE_RATES = {"ComplEx": 1e-2, "VTransE": 1e-3}


@dataclass(frozen=True)
class Plan:
    """The choices that decide a study's weights."""

    size: str = ""
    encoder: str = ""
    options: tuple[str, ...] = ()
    depth_steps: int = PAPER_DEPTH.steps
    epoch: int | None = None
    """How many scenes count as an epoch, if not those of the training data."""
    seed: int = 0
    published: bool = False
    """Train the fusion by the paper's own schedule."""


class Study:
    """Trains in one folder whatever is not there yet, and scores it on annotated pairs."""

    def __init__(
        self, out: Path, rgbd: Dataset, training: Dataset, scored: Dataset, plan: Plan
    ) -> None:
        self.out, self.rgbd, self.plan = out, rgbd, plan
        (self.training,) = with_relations([training], pictured=True)
        (scored,) = with_relations([scored], pictured=True)
        self.scored = scored
        if {s.key for s in scored.scenes} & {s.key for s in (*training.scenes, *rgbd.scenes)}:
            raise TrainingError("--scored overlaps the training data. Name another split.")
        self._claim_folder()

    def results(self, extractors: Sequence[str]) -> Iterator[tuple[str, AnnotatedRecall]]:
        """Yield the baselines, the subsets of cues, and all four cues with each extractor."""
        if unknown := set(extractors) - set(EXTRACTORS):
            raise TrainingError(
                f"Unknown extractor {min(unknown)!r}. Choose among: {', '.join(EXTRACTORS)}."
            )
        counts = FrequencyBaseline(self.training.scenes, self.training.predicates)
        yield "frequency", self._recall(lambda scene: counts.score(scene).predicates)
        for kind in extractors:
            bundle = self._bundle(kind)
            networks = load_networks(bundle)
            network = cast(PaperRelationNetwork, networks.relations.to(processes.device()))
            image = networks.image.to(processes.device())
            corpus = Corpus([self.training, self.scored], bundle.manifest, image)
            scored = Pairs(self.scored.scenes, corpus, network)
            yield kind, self._recall(partial(pair_scores, network.head, scored))
            if kind == EXTRACTORS[0]:
                known = Pairs(self.training.scenes, corpus, network)
                for name, make in self._rivals(network).items():
                    model = self._rival(name, make, known)
                    yield name, self._recall(partial(pair_scores, model, scored))

    def _claim_folder(self) -> None:
        datasets = (self.rgbd, self.training)
        data = [
            (s.key, s.labels, s.boxes.tolist(), s.relations) for d in datasets for s in d.scenes
        ]
        text = f"{self.plan}\ndata {hashlib.sha256(repr(data).encode()).hexdigest()}\n"
        path = self.out / "plan.txt"
        if path.is_file() and path.read_bytes() != text.encode():
            raise TrainingError(
                f"{self.out} holds a run with other data or settings (see {path.name}). Repeat "
                "that command to resume it, or choose another --out."
            )
        if not path.exists():
            write_atomically(path, text.encode())

    def _bundle(self, kind: str) -> Bundle:
        plan, depth, folder, data = self.plan, self.out / "depth", self.out / kind, [self.training]
        if _begin(depth, "depth"):
            draft = start.new("paper", depth, plan.size, plan.encoder, plan.options)
            schedule = replace(PAPER_DEPTH, steps=plan.depth_steps, seed=plan.seed)
            train_depth(draft, [self.rgbd], schedule, adapt=True)
        if _begin(folder, "extractor"):
            draft = extractor_draft(open_bundle(depth), folder, kind)
            train_extractor(draft, data, self._schedule("extractor"))
        if _begin(folder, "relations"):
            draft = start.continued(str(folder), folder, "relations", fresh=True)
            draft.manifest = start.for_relations(draft.manifest, data, True, "")
            train_fusion(draft, data, self._schedule("relations"))
        return open_bundle(folder)

    def _schedule(self, part: str) -> Schedule:
        scenes = self.plan.epoch or len(self.training.scenes)
        usual = published_schedule if self.plan.published else paper_schedule
        return replace(usual(part, scenes), seed=self.plan.seed)

    def _rivals(self, network: PaperRelationNetwork) -> dict[str, Callable[[], nn.Module]]:
        lengths, count = network.lengths, len(self.training.predicates)
        width = network.head.output.in_features
        return {
            "ComplEx": partial(ComplEx, lengths["class"] // 2, count),
            "VTransE": partial(VTransE, sum(lengths[cue] for cue in VTransE.CUES) // 2, count),
            **{
                ",".join(cues): partial(Fusion, {cue: lengths[cue] for cue in cues}, width, count)
                for cues in ABLATIONS
            },
        }

    def _rival(self, name: str, make: Callable[[], nn.Module], pairs: Pairs) -> nn.Module:
        torch.manual_seed(self.plan.seed)
        model, path = make(), self.out / "rivals" / f"{name}.safetensors"
        if path.is_file():
            load_part(model, path)
            return model.to(processes.device()).eval()
        _announce(name)
        schedule = self._schedule("relations")
        if name in BASELINE_RATES:
            schedule = replace(schedule, rate=BASELINE_RATES[name], weight_decay=0)
        checkpoint = Checkpoint(path.with_suffix(".checkpoint"), f"{processes.count()} processes")
        fit_to_pairs(model, pairs, [self.training], self.training.predicates, schedule, checkpoint)
        if processes.rank() == 0:
            write_atomically(path, save(model.state_dict()))
            checkpoint.path.unlink(missing_ok=True)
        return model

    def _recall(self, score: Callable[[Scene], Floats]) -> AnnotatedRecall:
        return recall_of(score, self.training, self.scored)


def _begin(folder: Path, stage: str) -> bool:
    """Announce a stage, unless the folder's bundle has been through it."""
    history = open_bundle(folder).manifest.training_data if (folder / MANIFEST).is_file() else ()
    if any(entry.stage == stage for entry in history):
        return False
    _announce(f"{stage} in {folder}")
    return True


def _announce(what: str) -> None:
    if processes.rank() == 0:
        print(f"Training {what}", file=sys.stderr)
