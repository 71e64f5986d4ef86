"""What a detection adds to its object: position, size, label, and the belief that it is real."""

import numpy as np

from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Floats, Indices, Mask, Reals
from vrd_depth_ros.world.absence import GONE
from vrd_depth_ros.world.association import body_variances
from vrd_depth_ros.world.cameras import Moment
from vrd_depth_ros.world.kinds import WALKERS, kind_of
from vrd_depth_ros.world.landmarks import Landmarks, Rows, is_placed
from vrd_depth_ros.world.sightings import POSE_ERROR, Sightings, project, stretch, unproject
from vrd_depth_ros.world.vectors import larger_of, lengths, total
from vrd_depth_ros.world.view import View

_CENTRE_ERROR, _CUT_CENTRE_ERROR = 0.2, 0.7
"""Of a box's centre, in its halves."""
_NEW_VIEWPOINT = 0.04
"""Radians that the camera must move round an object for a view to count in full."""
_SURPRISE = 3.0
"""Squared deviations beyond which an object has moved a little, or the odometry has drifted."""
_LEAST_KEPT = 0.5
"""Of what was known, after one such look, which may be a stray."""
_MEMORY = 40.0
"""The looks and misses that count; older ones fade."""
_STEP = 0.6
"""Metres from its place of rest at which a walker has walked."""
_IDENTITY = np.eye(2)


def start(
    store: Landmarks, seen: Sightings, at: Indices, view: View, pose: Pose, now: Moment
) -> Indices:
    """Return new rows for some sightings, ready for `fuse`."""
    rows = store.add(len(at))
    part = store.take(rows)
    _begin(part, slice(None), seen, at, view, pose)
    part["codes"][:, 0], part["family"] = seen.codes[at], seen.families[at]
    part["first_seen_ns"], part["walked"] = view.stamp_ns, -np.inf
    part["rest"], part["clock"] = part["position"], now.clock
    store.put(rows, part)
    for index, code in zip(seen.indices[at].tolist(), seen.codes[at].tolist(), strict=True):
        store.names.setdefault(code, view.labels[index])
    return rows


def _begin(
    part: Rows, which: Mask | slice, seen: Sightings, at: Indices, view: View, pose: Pose
) -> None:
    """Take some sightings as all that is known of where their objects are."""
    places = seen.places.take(at, axis=0)
    span, order = stretch(places, view.rotation)
    part["position"][which], part["seen_from"][which] = unproject(places, pose), np.inf
    part["outline"][which] = (seen.halves.take(at, axis=0) / span)[:, order]


def fuse(
    store: Landmarks,
    rows: Indices,
    seen: Sightings,
    at: Indices,
    view: View,
    pose: Pose,
    now: Moment,
) -> Rows:
    """Add the sightings `at` to their rows, and return those rows for the caller to store."""
    part, weight, origin = store.take(rows), now.weight, pose[:3, 3]
    rays = part["position"] - origin
    distances = lengths(rays)
    # The first depth of an object that had only bearings is worth more than all of them.
    if (placed := ~is_placed(part, distances, 0.55) & seen.has_depth[at]).any():
        _begin(part, placed, seen, at[placed], view, pose)
        store.sides[rows[placed]] = 0
        rays = part["position"] - origin
        distances = lengths(rays)
    # Linearised at the estimate: the sightings' own rays would all cross at the camera.
    places, slopes = project(part["position"], pose)
    span, order = stretch(places, view.rotation)
    halves, cut = seen.halves.take(at, axis=0), seen.cut.take(at, axis=0)
    known, whole = part["outline"][:, order] * span, part["whole"][:, order]
    lacking = np.maximum(known - halves, 0)
    errors, variances = _residuals(seen, at, places, halves + lacking, lacking)
    misfits = errors**2 / variances
    # A detection that is far off counts for less, but a run of them wears down what was known.
    pulls = slopes.swapaxes(1, 2) / (variances * (1 + misfits / 9))[:, None]
    information = pulls @ slopes
    vector = information @ part["position"][..., None] + pulls @ errors[..., None]
    surprise = np.minimum(np.maximum(_SURPRISE / (total(misfits) + 1e-9), _LEAST_KEPT), 1)

    ratios = np.minimum(np.maximum(halves / known, np.where(cut, 1, 0.6)), 3)
    rates = np.where(whole | (ratios < 1), 0.3 * weight, 0.8 * weight)
    growth = ratios ** np.minimum(rates + (part["looks"] < 1)[:, None] * 0.2, 1)
    # What was taken for the centre of an object that turns out to be larger was not its centre.
    outgrown = larger_of(np.where(whole, 1, growth))
    kept = surprise**weight
    moved = lengths(part["seen_from"] - origin) / distances
    novelty = np.minimum(moved / _NEW_VIEWPOINT + np.where(part["looks"] < 4, 1, 0.25) * weight, 1)
    walks = part["family"] == WALKERS
    if has_walkers := walks.any():
        # A walker is where its last few views put it.
        kept[walks], novelty[walks] = np.exp(-5 * (now.clock - part["clock"][walks]) - weight), 1
    part["position"], part["covariance"] = store.fuse(
        rows,
        rays,
        np.concatenate([information, vector], axis=2),
        novelty,
        np.maximum(kept / outgrown**3, 1e-4),
    )
    depths = np.maximum((part["position"] - origin) @ pose[:3, 2], 0.05)
    # An outline is an angle times a depth, so it follows the depth.
    part["outline"] *= growth[:, order] * (depths / np.exp(places[:, 2]))[:, None] ** 0.7
    part["whole"] |= ~cut[:, order]
    if has_walkers:
        _note_steps(part, walks, seen, at, depths, pose, now)

    index = seen.indices[at]
    sizes = view.sizes.take(index, axis=0) * (depths / np.exp(seen.places[at, 2]))[:, None]
    shares = lacking / known
    trust = weight * (1 - 0.95 * seen.is_cut[at]) / (1 + 9 * (shares[:, 0] + shares[:, 1]))
    _add_boxes(part, sizes, view.headings.take(index, axis=0), pose, trust)
    _vote(store, part, seen, at, view, weight)
    if view.judges_relations:
        rate = (weight / (np.minimum(part["looks"], 10) + weight))[:, None]
        part["surfaces"] += rate * (view.surfaces.take(index, axis=0) - part["surfaces"])
    _count_look(part, seen.gains[at], weight)
    part["reach"] = np.maximum(part["reach"], distances)
    part["seen_from"], part["last_seen_ns"] = origin, view.stamp_ns
    part["clock"], part["travel"] = now.clock, now.travel
    return part


def _residuals(
    seen: Sightings, at: Indices, places: Reals, halves: Reals, lacking: Reals
) -> tuple[Reals, Reals]:
    """Return how far sightings are from their objects' [N, 3] places, and the variances of that.

    `halves` are those of the larger of each box and its object, and `lacking` is what the box
    lacks of them. At the picture's edge, that lies outside, and so does the centre.
    """
    errors = seen.places.take(at, axis=0) - places
    errors[:, :2] += lacking * (seen.cut_high * 1.0 - seen.cut_low).take(at, axis=0)
    errors[:, 2] *= seen.has_depth[at]
    spread = np.where(seen.cut.take(at, axis=0), _CUT_CENTRE_ERROR, _CENTRE_ERROR) * halves
    variances = np.empty_like(errors)
    variances[:, :2] = spread**2 + POSE_ERROR**2 + (0.7 * lacking) ** 2
    variances[:, 2] = (
        seen.depth_variances[at] + seen.scale_variance + body_variances(halves, seen.is_cut[at])
    )
    return errors, variances


def _count_look(part: Rows, gains: Reals, weight: float) -> None:
    """Add to the belief that the rows are real and still there, and let old evidence fade."""
    looks = part["looks"] + weight
    fade = np.minimum(_MEMORY / (looks + part["misses"]), 1)
    looks, misses = looks * fade, part["misses"] * fade
    part["looks"], part["misses"] = looks, misses
    part["support"] = (part["support"] + weight * gains) * fade
    part["votes"] *= fade[:, None]
    part["reliability"] = looks / (looks + misses + 0.5)
    # One stray detection, as of a neighbour, does not undo all that says it has gone.
    part["absence"] = np.minimum(part["absence"], GONE) * 0.4**weight


def _note_steps(
    part: Rows, walks: Mask, seen: Sightings, at: Indices, depths: Reals, pose: Pose, now: Moment
) -> None:
    """Mark the walkers that have left their place of rest, or have come back into view."""
    apart = np.abs(project(part["rest"], pose)[0] - seen.places[at])
    unsure = 2 * np.sqrt(seen.depth_variances[at] + seen.scale_variance)
    apart[:, 2] = np.maximum(apart[:, 2] - unsure, 0)
    walked = walks & ((part["absence"] >= GONE) | (lengths(apart) * depths > _STEP))
    part["rest"][walked], part["walked"][walked] = part["position"][walked], now.clock


def _add_boxes(part: Rows, sizes: Reals, headings: Floats, pose: Pose, trust: Reals) -> None:
    """Average upright boxes. As matrices, a length and a width may change places freely."""
    # Only one whose sides are like those of its outline.
    sizes = np.abs(sizes)
    sound = (sizes <= 5 * larger_of(part["outline"])[:, None]) & (np.abs(headings) < 1.01)
    usable = np.asarray(sound.all(axis=1, keepdims=True))
    sizes, trust = np.where(usable, sizes, 0), trust * usable[:, 0]
    level = np.where(usable, headings, 0) @ pose[:2, :3].T
    along = level[:, :, None] * level[:, None]
    squares = (sizes**2)[:, :, None, None]
    footprints = along * (squares[:, 0] - squares[:, 1]) + _IDENTITY * squares[:, 1]
    part["boxed"] = np.minimum(part["boxed"] + trust, 20)
    rate = trust / (part["boxed"] + 1e-12)
    part["footprint"] += rate[:, None, None] * (footprints - part["footprint"])
    part["height"] += rate * (sizes[:, 2] - part["height"])


def _vote(
    store: Landmarks, part: Rows, seen: Sightings, at: Indices, view: View, weight: float
) -> None:
    gains, agrees = weight * seen.gains[at], seen.codes[at] == part["codes"][:, 0]
    part["votes"][:, 0] += gains * agrees
    for place in (~agrees).nonzero()[0].tolist():
        code = int(seen.codes[at[place]])
        store.names.setdefault(code, view.labels[seen.indices[at[place]]])
        add_votes(store, part[place], {code: gains[place]})


def add_votes(store: Landmarks, row: np.void, votes: dict[int, float]) -> None:
    """Count votes for some labels in one row, which keeps the few that have the most."""
    tally = dict(zip(row["codes"].tolist(), row["votes"].tolist(), strict=True))
    tally |= {code: tally.get(code, 0) + count for code, count in votes.items()}
    tally.pop(0, None)
    best = sorted(tally, key=lambda code: -tally[code])[: len(row["codes"])]
    row["codes"][: len(best)], row["votes"][: len(best)] = best, [tally[code] for code in best]
    row["family"] = kind_of(store.names[best[0]])[1]
