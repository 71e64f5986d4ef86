"""The recent images of a stream, and the memory and the slots that they take."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vrd_depth_ros.core.stamps import SECOND, Timeline
from vrd_depth_ros.messages.image import is_view
from vrd_depth_ros.model.runner import SLOTS
from vrd_depth_ros.perception.encoded_frame import EncodedFrame

MAX_HELD = 1024
MAX_REORDERING = SECOND // 4
"""An unseen stamp this little behind the newest is a late message, not a jump in time."""


class Match(NamedTuple):
    """The message of another topic whose stamp is nearest to an image's."""

    message: Any
    offset_ns: int
    """Its stamp minus the image's."""


def message_bytes(message: Any) -> int:
    """Return about how much memory a message holds."""
    return len(getattr(message, "data", ())) + 2048 * len(getattr(message, "detections", ()))


@dataclass(eq=False, slots=True)
class BufferedImage:
    """An image message on its way through a stream. It stays undecoded until it is served."""

    message: Any
    stamp_ns: int
    arrived_ns: int
    """On the schedule's `companion_clock`."""

    serial: int = 0
    """Its place among all images."""
    epoch: int = 0
    """How often the stream had started over before it."""
    tick_ns: int = 0
    """Its time on a clock that follows the stamps, but never stands still or goes back."""
    number: int | None = None
    """Its place among the images that `max_rate` lets through; None if it does not."""

    companions: dict[str, Match] = field(default_factory=dict)
    awaited: int = 0
    """The companion topics that it still waits for."""
    detected: int | None = None
    """A checksum of its detections, once they have come."""
    jobs: int = 0
    """Its detection messages that await their graphs."""

    encoded: EncodedFrame | None = None
    """Set while its features are in a slot."""
    was_encoded: bool = False
    released: str = ""
    """Once it has left the buffer, the cause to report for detections that come later."""
    broken: bool = False

    message_total: int = 0
    """The bytes of its message and of its companions."""
    decoded_bytes: int = 0
    """Those of the copies that encoding it made."""

    def __post_init__(self) -> None:
        self.count_bytes()

    def count_bytes(self) -> None:
        """Bring its totals up to date with its messages and its encoding."""
        messages = (self.message, *(match.message for match in self.companions.values()))
        self.message_total = sum(map(message_bytes, messages))
        if self.encoded:
            frame = self.encoded.frame
            rgb = None if is_view(self.message) else frame.rgb
            arrays = (rgb, frame.sensor_depth, frame.nearby_depth, self.encoded.prediction)
            self.decoded_bytes = sum(each.nbytes for each in arrays if each is not None)

    @property
    def held_bytes(self) -> int:
        """All the memory that it keeps in use."""
        return self.message_total + (self.decoded_bytes if self.encoded else 0)

    def attach(self, topic: str, match: Match) -> None:
        """Give it a companion."""
        self.companions[topic] = match
        self.message_total += message_bytes(match.message)


class ImageBuffer:
    """Keeps images for their late detections, and lends them the runner's slots.

    An image leaves when it is older than the pairing window and nothing waits on it, or sooner
    if memory is short.
    """

    PAST_MEMORY = "detections_past_memory"

    def __init__(self) -> None:
        self.images: Timeline[BufferedImage] = Timeline()
        self.gone: dict[int, str] = {}
        """By the stamps of images that are not here, the cause to report for their detections."""
        self._slots: list[BufferedImage | None] = [None] * SLOTS
        self._passed = -1

    def jumps_back(self, stamp_ns: int) -> bool:
        """Tell whether an image with this stamp means that time started again."""
        behind = self.images.newest - stamp_ns if self.images else 0
        return behind > MAX_REORDERING or (behind > 0 and stamp_ns in self.images)

    def add(self, image: BufferedImage) -> bool:
        """Keep an image, and tell whether it takes the place of one with the same stamp."""
        if repeats := image.stamp_ns in self.images:
            self.images[image.stamp_ns].released = "image_stamp_repeats"
        self.images.add(image.stamp_ns, image)
        return repeats

    def expire(self, window_ns: int) -> None:
        """Release the images that are too old. The one before the newest stays, however old."""
        while len(self.images) > 2:
            oldest = self.images[self.images.oldest]
            needed = oldest.jobs or oldest.awaited
            if len(self.images) <= MAX_HELD and (
                needed or oldest.stamp_ns >= self.images.newest - window_ns
            ):
                break
            self.release_oldest("detections_too_late")

    def fit(self, limit: float) -> BufferedImage | None:
        """Free memory down to a limit, keeping the newest image that can be served.

        What the detector has passed goes first, then decoded copies, then the oldest images.
        Return an image that has to stop waiting for its companions, if one does.
        """
        images = self.images.values()
        excess = sum(each.held_bytes for each in images) - limit
        if excess <= 0:
            return None
        while excess > 0 and len(images) > 1 and images[0].serial < self._passed:
            excess -= images.pop(0).held_bytes
            self.release_oldest(self.PAST_MEMORY)
        for image in [each for each in images if each.encoded][:-1]:
            if excess > 0 and image.encoded and not is_view(image.message):
                excess -= image.decoded_bytes
                self._slots[image.encoded.slot], image.encoded = None, None
        while excess > 0 and len(images) > 1:
            if waiting := next((each for each in images[:2] if each.awaited), None):
                return waiting
            excess -= images.pop(0).held_bytes
            self.release_oldest(self.PAST_MEMORY)
        return None

    def release_oldest(self, cause: str) -> None:
        """Let the oldest image go."""
        image = self.images.pop_oldest()
        image.released = cause
        self.note_gone(image.stamp_ns, cause)
        self._free_slots()

    def note_gone(self, stamp_ns: int, cause: str) -> None:
        """Remember why there is no image with a stamp."""
        self.gone.pop(stamp_ns, None)
        self.gone[stamp_ns] = cause
        if len(self.gone) > MAX_HELD:
            del self.gone[next(iter(self.gone))]

    def detector_reached(self, image: BufferedImage) -> None:
        """Give up the encodings of older images, which are unlikely to get detections now."""
        self._passed = image.serial
        self._free_slots()

    def claim_slot(self) -> int:
        """Return a slot to encode into: a free one, or else that of the oldest image."""
        self._free_slots()
        serials = [holder.serial if holder else -1 for holder in self._slots]
        slot = serials.index(min(serials))
        if holder := self._slots[slot]:
            holder.encoded = self._slots[slot] = None
        return slot

    def keep_encoding(self, image: BufferedImage, encoded: EncodedFrame) -> None:
        """Let an image hold the slot that it was encoded into."""
        image.encoded, image.was_encoded, self._slots[encoded.slot] = encoded, True, image
        image.count_bytes()

    def _free_slots(self) -> None:
        for slot, holder in enumerate(self._slots):
            if holder is None:
                continue
            unwanted = not holder.jobs and (holder.released or holder.serial < self._passed)
            if unwanted or holder.released == self.PAST_MEMORY:
                holder.encoded = self._slots[slot] = None
