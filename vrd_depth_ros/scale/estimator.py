"""The cues of one camera, fused by their uncertainty and kept over time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.perception.cuts import is_cut
from vrd_depth_ros.perception.encoded_frame import NETWORK, EncodedFrame, Scale
from vrd_depth_ros.perception.picture_faults import BLANK
from vrd_depth_ros.perception.trust import CAUSES, MAX_STDDEV, UNTRUSTED, Trust
from vrd_depth_ros.scale.cue import Cue, Prediction
from vrd_depth_ros.scale.ground import ground_cue
from vrd_depth_ros.scale.motion import Motion
from vrd_depth_ros.scale.ranges import depth_cue, points_cue

_CONTRADICTION = 3.0
"""Standard deviations between two cues at which one of them must be wrong."""
_REMEDIES = {
    "sensor_depth": "Check sensor_depth_unit, and that the depth is aligned to the image.",
    "scan": "Check the laser's place in tf.",
    "motion": "Check odom_frame, and that the odometry is in metres and in time with the images.",
    "ground": "Check ground_frame or camera_height.",
}
"""By cue, the most trusted first."""


@dataclass(frozen=True, eq=False)
class _Remembered:
    cue: Cue
    thumbnail: Pixels
    typical: float


class ScaleEstimator:
    """Turns one camera's predicted depth into metres, frame by frame in the order of time.

    Each cue gives a correction with its uncertainty, or abstains. One that abstains is remembered
    for as long as the view is like the one that it measured, and counts for less the more that has
    changed. A cue that contradicts the rest is left out, and named in the frame's notices. With no
    cue, a frame is returned as it is.

        encoded = estimator.update(pipeline.encode(frame))
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget the earlier frames."""
        self._motion = Motion()
        self._memory: dict[str, _Remembered] = {}
        self._guess = 0.0
        self._context: object = None

    def update(self, encoded: EncodedFrame) -> EncodedFrame:
        """Return the frame with its prediction corrected."""
        frame = encoded.frame
        # A correction belongs to the prediction of one lens.
        context = (frame.frame_id, frame.camera and round(frame.camera.lens, 2), encoded.rotation)
        if context != self._context:
            self.reset()
            self._context = context
        inputs = (frame.sensor_depth, frame.nearby_depth, frame.points, frame.ground, frame.pose)
        if encoded.fault == BLANK or (not self._memory and all(each is None for each in inputs)):
            return encoded
        trust = UNTRUSTED if encoded.fault else Trust(encoded.scale.stddev, encoded.shape_error)
        in_domain = not (encoded.fault or encoded.outdoor or encoded.is_relative)
        prediction = Prediction(encoded.prediction, trust, in_domain, encoded.floor_and_top)
        # Blur changes the network's own scale, so nothing is carried into it or out of it.
        cues = {} if encoded.fault else self._recall(encoded.thumbnail, prediction)
        for name, cue in self._measure(encoded, prediction).items():
            if cue is not None:
                # The errors of motion differ from frame to frame, so only those average out.
                averages = name == "motion" and name in cues
                cues[name] = _averaged(cue, cues[name], prediction) if averages else cue
                if not encoded.fault:
                    self._memory[name] = _Remembered(
                        cues[name], encoded.thumbnail, prediction.typical
                    )
        if not cues:
            self._guess = 0.0
            return encoded
        used, notices = _agreeing(cues, prediction)
        total = sum((cues[name] for name in used[1:]), cues[used[0]])
        own = Cue(np.diag([trust.scale**-2, 0, 0, 0]), np.zeros(4))
        if prediction.in_domain and _apart(total, own, prediction) < 2:
            total, used = total + own, [*used, NETWORK]
        correction, stddev = total.solve(prediction)
        self._guess = float(correction[0])
        if stddev > MAX_STDDEV:
            return replace(encoded, notices=encoded.notices | notices)
        kept = {k: text for k, text in encoded.notices.items() if k not in CAUSES}
        return replace(
            encoded,
            prediction=prediction.corrected(correction),
            is_metric=True,
            scale=Scale("+".join(used), stddev),
            notices=kept | notices,
        )

    def _measure(self, encoded: EncodedFrame, prediction: Prediction) -> dict[str, Cue | None]:
        frame, camera = encoded.frame, encoded.frame.camera
        depth = frame.nearby_depth if frame.sensor_depth is None else frame.sensor_depth
        cues = {} if depth is None else {"sensor_depth": depth_cue(prediction, depth)}
        if camera is None or (encoded.is_dense and cues["sensor_depth"]):
            return cues
        if frame.points is not None:
            cues["scan"] = points_cue(prediction, camera, frame.points)
        if encoded.fault:
            return cues
        if frame.ground:
            cues["ground"] = ground_cue(prediction, camera, frame.ground, encoded.rotation)
        return cues | {"motion": self._motion.cue(frame, prediction, self._guess)}

    def _recall(self, thumbnail: Pixels, prediction: Prediction) -> dict[str, Cue]:
        cues = {}
        for name, known in list(self._memory.items()):
            if known.thumbnail.shape != thumbnail.shape or is_cut(known.thumbnail, thumbnail):
                del self._memory[name]
                continue
            difference = np.abs(thumbnail.astype(np.float32) - known.thumbnail).mean()
            change = min(float(difference / (thumbnail.std() + 1)), 1.0)
            drift = math.hypot(
                0.01, 0.1 * change, 0.3 * math.log(prediction.typical / known.typical)
            )
            cues[name] = known.cue.blurred(drift, 1.5 * drift)
        return cues


def _apart(first: Cue, second: Cue, prediction: Prediction) -> float:
    """Return how many standard deviations lie between two cues' scales."""
    (one, error), (other, other_error) = first.solve(prediction), second.solve(prediction)
    return float(abs(one[0] - other[0])) / math.hypot(error, other_error)


def _averaged(new: Cue, old: Cue, prediction: Prediction) -> Cue:
    return new + (old if _apart(new, old, prediction) < _CONTRADICTION else old.blurred(0.3, 0.3))


def _agreeing(cues: dict[str, Cue], prediction: Prediction) -> tuple[list[str], dict[str, str]]:
    """Return the largest group of cues that agree with one of them, and a notice for each other."""
    names = [name for name in _REMEDIES if name in cues]
    groups = [
        [other for other in names if _apart(cues[name], cues[other], prediction) < _CONTRADICTION]
        for name in names
    ]
    used = max(groups, key=len)
    scales = {name: math.exp(cues[name].solve(prediction)[0][0]) for name in names}
    return used, {
        f"{name}_contradicted": f"The {name} cue gives {scales[name] / scales[used[0]]:.2f} times "
        f"the metres of the {used[0]} cue, and is not used. {_REMEDIES[name]}"
        for name in names
        if name not in used
    }
