"""How a bad dataset file is reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vrd_depth_ros.core.documents import FAULTS
from vrd_depth_ros.core.errors import VrdDepthError


class DatasetError(VrdDepthError):
    """A dataset that cannot be read."""


@contextmanager
def reading(path: Path, record: str = "") -> Iterator[None]:
    """Report a fault in the block with the file, the record and the cause."""
    place = f"{path}, {record}" if record else str(path)
    try:
        yield
    except DatasetError:
        raise
    except OSError as error:
        raise DatasetError(
            f"{place}: {error.strerror or error}. Supply a whole, readable file."
        ) from error
    except KeyError as error:
        raise DatasetError(f"{place}: the field {error} is missing. Add it.") from error
    except (*FAULTS, IndexError, AttributeError) as error:
        raise DatasetError(f"{place}: {str(error).rstrip('.')}. Correct or remove it.") from error
