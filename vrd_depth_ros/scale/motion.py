"""Scale from the camera's own motion: how far things shift, against how far it has moved."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Pixels, Reals
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.model.runner import network_input
from vrd_depth_ros.scale.cue import Cue, Prediction

_PIXELS = 320 * 240
_INTERVAL = SECOND // 6
_MEMORY = 8 * SECOND
_STEP = 0.02
"""Metres that the camera must move before it looks again."""
_BASELINES = (0.04, 0.1)
"""The least and the best distance between two views, in typical depths of the scene."""
_MAX_TURN = math.cos(math.radians(25))
_MIN_TRACKS = 20
_TRACK_ERROR = 0.7  # Pixels.
_DEPTH_ERROR = 0.12
_TURN_ERRORS = (math.radians(0.6), math.radians(3))
"""Of a pose's rotation: in step with the images, and a frame or two late."""


@dataclass(frozen=True, eq=False)
class _View:
    stamp_ns: int
    grey: Pixels
    camera: Camera
    pose: Pose


class Motion:
    """Tracks corners from each frame back into an earlier one, and fits the scale to their shifts.

    It abstains while the camera stands still or only turns, and if the shifts fit no rigid scene.
    Only the pose between two nearby frames counts, so drift does no harm.
    """

    def __init__(self) -> None:
        self._views: deque[_View] = deque(maxlen=24)

    def cue(self, frame: Frame, prediction: Prediction, guess: float) -> Cue | None:
        """Return what a frame's motion says, given a guess at its log scale."""
        if frame.pose is None or frame.camera is None:
            return None
        if self._views:
            last = self._views[-1]
            moved = math.dist(last.pose[:3, 3], frame.pose[:3, 3]) >= _STEP
            if (
                frame.stamp_ns < self._views[0].stamp_ns + _INTERVAL
                and frame.stamp_ns < last.stamp_ns
            ):
                # Time has gone back, as when a bag loops. A frame that is merely late is newer.
                self._views.clear()
                return None
            if frame.stamp_ns - last.stamp_ns < _INTERVAL:
                return None
            if not moved:
                if frame.stamp_ns - last.stamp_ns < SECOND:
                    return None
                self._views.pop()  # Renewed, so that setting off finds a recent view.
        shrink = min(math.sqrt(_PIXELS / math.prod(frame.size)), 1)
        width, height = (max(round(side * shrink), 1) for side in frame.size)
        grey = cv2.cvtColor(network_input(frame.rgb, (width, height)), cv2.COLOR_RGB2GRAY)
        view = _View(
            frame.stamp_ns, np.asarray(grey), frame.camera.resized(width, height), frame.pose
        )
        earlier = self._earlier(view, prediction.typical * math.exp(guess))
        self._views.append(view)
        return _compare(view, earlier, prediction, guess) if earlier and moved else None

    def _earlier(self, view: _View, depth: float) -> _View | None:
        """Return the latest view that is well apart from this one, or else the farthest."""
        best, least = None, _BASELINES[0] * depth
        for other in reversed(self._views):
            turn = (np.trace(other.pose[:3, :3].T @ view.pose[:3, :3]) - 1) / 2
            old = view.stamp_ns - other.stamp_ns > _MEMORY
            if old or turn < _MAX_TURN or other.camera != view.camera:
                break
            if (apart := math.dist(other.pose[:3, 3], view.pose[:3, 3])) > least:
                best, least = other, apart
            if apart > _BASELINES[1] * depth:
                break
        return best


def _compare(view: _View, earlier: _View, prediction: Prediction, guess: float) -> Cue | None:
    camera, motion = view.camera, np.asarray(np.linalg.solve(earlier.pose, view.pose), np.float64)
    corners = cv2.goodFeaturesToTrack(view.grey, 150, 0.005, 10)
    if corners is None:
        return None
    places = (corners[:, 0] + 0.5).astype(np.float64) / camera.size
    points = np.asarray(camera.rays(corners[:, 0]) * prediction.at(places)[:, None], np.float64)
    expected = camera.pixels(points * math.exp(guess) @ motion[:3, :3].T + motion[:3, 3])
    inside = (np.abs(expected / camera.size - 0.5) < 0.5).all(axis=1)
    if inside.sum() < _MIN_TRACKS:
        return None
    corners, expected = corners[inside], expected[inside, None].astype(np.float32)
    there, found = _track(view.grey, earlier.grey, corners, expected)
    back, returned = _track(earlier.grey, view.grey, there, corners + (there - expected))
    seen = np.asarray(earlier.camera.rays(there[:, 0])[:, :2], np.float64)
    good = found & returned & (np.abs(back - corners).max(axis=(1, 2)) < 1.5)
    good &= np.isfinite(seen).all(axis=1)
    if good.sum() < _MIN_TRACKS:
        return None
    terms, noise = prediction.terms(places[inside][good]), _TRACK_ERROR / camera.fx
    tracks = points[inside][good], terms, seen[good], noise
    turn = float(np.linalg.norm(cv2.Rodrigues(motion[:3, :3])[0]))
    fits = (_fit(*tracks, motion, e + 0.1 * turn, prediction.prior, guess) for e in _TURN_ERRORS)
    return next(filter(None, fits), None)


def _track(
    source: Pixels, target: Pixels, corners: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        *(source, target, corners, starts.copy()),
        winSize=(15, 15),
        maxLevel=3,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return ends, found[:, 0] > 0


def _fit(
    points: Reals,
    terms: Reals,
    seen: Reals,
    noise: float,
    motion: Pose,
    turn_error: float,
    prior: Reals,
    guess: float,
) -> Cue | None:
    """Fit the correction, with small changes to the motion, to where the points were seen.

    This is Gauss-Newton on ten numbers: the correction, a rotation and a shift. A point's own
    depth is uncertain, so it may slide along its epipolar line.
    """
    baseline = float(np.linalg.norm(motion[:3, 3]))
    along = np.outer(motion[:3, 3], motion[:3, 3]) / baseline**2
    belief = np.zeros((10, 10))
    belief[:4, :4], belief[4:7, 4:7] = prior, np.eye(3) / turn_error**2
    belief[7:, 7:] = along / (0.02 * baseline) ** 2 + (np.eye(3) - along) / (0.2 * baseline) ** 2
    state = np.array([guess, *[0.0] * 9])
    for _ in range(12):
        rotation = cv2.Rodrigues(state[4:7])[0] @ motion[:3, :3]
        turned = points * np.exp(terms @ state[:4])[:, None] @ rotation.T
        moved = turned + motion[:3, 3] + state[7:]
        depths = np.maximum(moved[:, 2:], 0.05 * turned[:, 2:])
        errors = seen - moved[:, :2] / depths
        by_shift = np.zeros((len(points), 2, 3))
        by_shift[:, (0, 1), (0, 1)], by_shift[:, :, 2] = 1 / depths, -moved[:, :2] / depths**2
        by_depth = by_shift @ turned[:, :, None]
        by_turn = np.cross(turned[:, None], by_shift)
        slopes = np.concatenate([by_depth * terms[:, None], by_turn, by_shift], axis=2)
        slide = _DEPTH_ERROR * by_depth
        weights = np.linalg.inv(noise**2 * np.eye(2) + slide @ slide.transpose(0, 2, 1))
        misfits = np.einsum("ni,nij,nj->n", errors, weights, errors)
        weights /= (1 + misfits / (3 * max(np.median(misfits), 1)))[:, None, None] ** 2
        # Neighbouring corners share their errors, so together they count as a few.
        pulls = (weights @ slopes).reshape(-1, 10).T * min(30 / len(points), 1)
        curvature = pulls @ slopes.reshape(-1, 10) + belief
        step = np.linalg.solve(curvature, pulls @ errors.ravel() - belief @ state)
        state += step / max(np.abs(step[:4]).max() / 0.5, 1)
        if np.abs(step).max() < 0.005:
            break
    covariance = np.linalg.inv(curvature)[:4, :4]
    rigid = np.mean(misfits < 4) > 0.65 and state[4:] @ belief[4:, 4:] @ state[4:] < 12
    if not rigid or abs(step[0]) > 0.03 or covariance[0, 0] > 0.25**2:
        return None
    information = np.linalg.inv(covariance)
    return Cue(information - prior, information @ state[:4]).blurred(0.07, 0.05)
