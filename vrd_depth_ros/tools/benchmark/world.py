"""Times the world in a hall of 2,000 objects, which a camera tours for an hour.

Run it as `python -m vrd_depth_ros.tools.benchmark.world`.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, cycle, islice
from typing import Annotated

import numpy as np
import typer

from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.evaluation.world.faults import CAMERA
from vrd_depth_ros.evaluation.world.rendered import OPTICAL, planar
from vrd_depth_ros.tools.benchmark.measuring import memory_mb, percentiles
from vrd_depth_ros.world.view import LASTING, SURFACES, View
from vrd_depth_ros.world.world import World

RATE = 2
MAX_MS = {"update": 2.0, "query": 5.0}
MAX_GROWTH, MAX_MEMORY_GROWTH = 1.25, 1.02
_LABELS = ("chair", "dining table", "cup", "bottle", "potted plant", "backpack", "book", "laptop")
_SIDE, _RANGE, _LANE, _STEP = 0.3, 6.5, 4, 0.5
_QUESTIONS: dict[str, Callable[[World], object]] = {
    "query (cup, on, *)": lambda world: world.query("cup", "on", "*"),
    "query (*, *, *)": lambda world: world.query(),
    "query (chair, left of, *)": lambda world: world.query("chair", "left of", "*"),
    "find cup": lambda world: world.find("cup"),
}


class Hall:
    """Objects a metre apart, of which a camera detects about twenty at once, and one falsely."""

    def __init__(self, objects: int) -> None:
        self._random, self._width = np.random.default_rng(0), math.ceil(math.sqrt(objects))
        rows, columns = np.divmod(np.arange(objects), self._width)
        self._places = np.column_stack([columns + 0.5, rows + 0.5, np.full(objects, 0.4)])
        self._places += self._random.uniform(-0.15, 0.15, (objects, 3))
        self._labels = self._random.choice(_LABELS, objects)
        lanes = np.arange(_LANE // 2, self._width + _LANE // 2, _LANE)
        along = np.arange(-_RANGE, self._width, _STEP)
        self.tour: list[Pose] = [
            planar(self._width - x if back else x, y, math.pi * back, 1.3, 0.3) @ OPTICAL
            for y, back in zip(lanes.tolist(), cycle((0, 1)))
            for x in along
        ]

    def views(self) -> Iterator[View]:
        """Yield the tour's views, again and again."""
        random = self._random
        for number in count():
            pose = self.tour[number % len(self.tour)]
            local = (self._places - pose[:3, 3]) @ pose[:3, :3]
            pixels = CAMERA.pixels(local)
            off_centre = np.abs(pixels / CAMERA.size - 0.5).max(axis=1)
            at = ((off_centre < 1) & (local[:, 2] < _RANGE + 1)).nonzero()[0]
            at = at[np.argsort(-local[at, 2])]
            halves = _SIDE / 2 * CAMERA.fx / local[at, 2:]
            boxes = np.hstack([pixels[at] - halves, pixels[at] + halves]).clip(0, CAMERA.size * 2)
            depths, depth_map = local[at, 2] - _SIDE / 4, np.full((72, 96), _RANGE + 1, np.float32)
            for (x0, y0, x1, y1), depth in zip(
                (boxes * 0.15).round().astype(int), depths, strict=True
            ):
                depth_map[y0:y1, x0:x1] = depth
            labels = self._labels[at]
            seen = (random.random(len(at)) > 0.1) & (off_centre[at] < 0.5) & (depths < _RANGE)
            # One detection in each frame is of nothing.
            for false in random.permutation(seen.nonzero()[0])[:1]:
                depths[false], labels[false] = random.uniform(1, _RANGE), "vase"
            at, n = at[seen], seen.sum()
            relations = np.zeros((n, n, len(LASTING)), np.float32)
            relations[..., 0] = 0.9 * (at[:, None] == at + 1)
            relations[..., -1] = 0.8 * (np.abs(at[:, None] - at) == self._width)
            yield View(
                (number + 1) * SECOND // RATE,
                "camera",
                CAMERA,
                tuple(labels[seen].tolist()),
                np.full(n, 0.9, np.float32),
                (boxes[seen] + random.normal(0, 1, (n, 4))).astype(np.float32),
                (depths[seen] * random.normal(1, 0.02, n)).astype(np.float32),
                np.full(n, 0.03, np.float32),
                np.full((n, 3), _SIDE, np.float32),
                np.tile(pose[0, :3], (n, 1)).astype(np.float32),
                relations,
                np.zeros((n, len(SURFACES)), np.float32),
                depth_map,
                pose=pose,
            )


def _milliseconds(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return (time.thread_time() - start) * 1e3


def main(
    objects: Annotated[int, typer.Option(min=1, max=10_000)] = 2000,
    minutes: Annotated[float, typer.Option(min=0, help="Of the camera's time.")] = 60.0,
) -> None:
    """Fill a world by one tour, and time the tours after it, in CPU time."""
    hall, world = Hall(objects), World()
    views, tables = hall.views(), list[Row]()
    for view in islice(views, len(hall.tour)):
        world.update(view)
    for tour in range(max(math.ceil(minutes * 60 * RATE / len(hall.tour)), 2)):
        times, detections = defaultdict(list), 0
        for number, view in enumerate(islice(views, len(hall.tour))):
            times["update"].append(_milliseconds(partial(world.update, view)))
            detections += len(view.labels)
            for name, question in _QUESTIONS.items() if number % 25 == 0 else ():
                times[name].append(_milliseconds(partial(question, world)))
        row: dict[str, float] = {"tour": tour + 2, "objects": len(world)}
        row |= {f"update_{name}": value for name, value in percentiles(times["update"]).items()}
        row["query_p50_ms"] = max(percentiles(times[name])["p50_ms"] for name in _QUESTIONS)
        tables.append(row | {"memory_mb": memory_mb()})
    figures: dict[str, str | float] = {"detections_per_view": detections / len(hall.tour)}
    figures |= {f"{name}, ms": percentiles(times[name])["p50_ms"] for name in _QUESTIONS}
    typer.echo(Report(figures, {"tours": tables}).to_text())
    limits = {f"{name}_p50_ms": most for name, most in MAX_MS.items()} | {"memory_mb": math.inf}
    for name, most in limits.items():
        first, last = float(tables[0][name]), float(tables[-1][name])
        if last > min(most, first * (MAX_MEMORY_GROWTH if most == math.inf else MAX_GROWTH)):
            typer.echo(f"{name} went from {first:.2f} to {last:.2f}: it grew, or is over {most:g}.")
            raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
