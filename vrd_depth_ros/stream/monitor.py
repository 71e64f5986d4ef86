"""The problems of a live stream that no message announces: silence, and too little output."""

from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.health import Health

SILENCE = 3.0
"""Seconds without a message after which a topic counts as stopped."""
LOW_RATE = 0.5
"""Fewer results than this for each input message are a problem."""


def check_silence(health: Health, image_gap: float, running: float) -> None:
    """Name a camera or a detector that has stopped, `running` seconds after the first image."""
    images, detections = health.silence("image") or 0.0, health.silence("detections")
    patience = max(SILENCE, 2 * min(image_gap, 30))
    if images > patience:
        health.warn(
            "no_images", f"The last image came {images:.0f} s ago. Check the camera's driver."
        )
        return
    health.resolve("no_images")
    if running > SILENCE and (detections is None or detections > patience):
        since, fix = "yet", "Check that the detector runs, and remap detections to its topic."
        if detections is not None:
            since = f"for {detections:.0f} s"
            fix = "The detector has stopped, or needs that long for one image."
        health.warn(
            "no_detections",
            f"No detections have arrived {since}, so there is depth but no scene graph. {fix}",
        )
    else:
        health.resolve("no_detections")


def check_rates(health: Health, settings: Settings, depth_wanted: bool, frame_ms: float) -> None:
    """Name an output that comes at under half the rate of its input, or of `max_rate`."""
    for output, source, wanted in (("depth", "image", depth_wanted), ("graph", "detections", True)):
        offered, served = health.rate(source), health.rate(output)
        asked = min(offered, health.rate("image"), settings.max_rate or offered)
        if not (wanted and health.is_steady(source) and served < LOW_RATE * asked):
            health.resolve(f"low_{output}_rate")
            continue
        cause = "The other problems and the drops say why."
        if frame_ms * asked > 1000:
            cause = (
                f"A frame takes {frame_ms:.0f} ms here. Give the node more cores or a GPU, or "
                f"accept this with max_rate:={1000 / frame_ms:.3g}."
            )
        health.warn(
            f"low_{output}_rate",
            f"The {output} rate is {served:.1f} Hz, for {offered:.1f} Hz on {source}. {cause}",
        )
