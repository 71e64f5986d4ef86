"""What a replay is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from vrd_depth_ros.core.outputs import EVERYTHING, Output
from vrd_depth_ros.replay.bag_reader import METADATA
from vrd_depth_ros.replay.bag_writer import check_storage
from vrd_depth_ros.replay.errors import ReplayError
from vrd_depth_ros.replay.summary import Threshold
from vrd_depth_ros.replay.topics import Topics
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.outputs import TOPICS

RECORDED = ("depth/image", "depth/camera_info", "scene_graph", "detections_3d", "markers")


@dataclass(frozen=True)
class Request:
    """The options of `vrd-depth replay`, under their own names."""

    bag: Path
    settings: Settings = field(default_factory=Settings)
    topics: Topics = field(default_factory=Topics)
    truth: str = ""
    thresholds: tuple[Threshold, ...] = ()
    detect: bool | None = None
    """None uses the detector when graphs are asked for and the bag has no detections."""
    detector: str = ""
    out: Path | None = None
    record: tuple[str, ...] = RECORDED
    storage: str = "mcap"
    jsonl: Path | None = None
    pictures: Path | None = None
    json: Path | None = None
    report: Path | None = None
    world: Path | None = None
    overwrite: bool = False
    params_file: Path | None = None
    """Where `settings` came from, which no output may replace."""

    def __post_init__(self) -> None:
        if self.out:
            check_storage(self.storage, self.out)
        for name in self.record:
            if name not in TOPICS:
                raise ReplayError(f"--record {name} is no output. Choose from {', '.join(TOPICS)}.")

    def outputs(self) -> dict[str, Output]:
        """Claim the paths to write, by option, or raise if one would destroy something."""
        read = (self.truth, self.params_file, self.settings.labels, self.settings.model)
        inputs = (self.bag, self.bag / METADATA, *read)
        claimed: dict[str, Output] = {}
        for name in ("out", "jsonl", "pictures", "json", "report", "world"):
            if not (path := getattr(self, name)):
                continue
            for other, output in claimed.items():
                if output.path.resolve() == path.resolve() and not path.is_char_device():
                    raise ReplayError(
                        f"--{name} {path} would overwrite the output of --{other}. Choose another."
                    )
            files = EVERYTHING if name in ("out", "pictures") else ()
            claimed[name] = Output(path, f"replay --{name}", files, inputs, self.overwrite)
        return claimed
