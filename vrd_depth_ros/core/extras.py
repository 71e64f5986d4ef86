"""Imports of the libraries that only a pip extra brings."""

from collections.abc import Iterator
from contextlib import contextmanager

from vrd_depth_ros.core.errors import VrdDepthError


@contextmanager
def importing(user: str, extra: str, refusal: type[VrdDepthError]) -> Iterator[None]:
    """Turn a failed import into a `refusal` that tells a missing library from a broken one."""
    try:
        yield
    except (ImportError, AttributeError, ValueError, RuntimeError, OSError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name:
            fix = f"Install this package's `{extra}` extra."
            raise refusal(f"{user} is not installed ({error}). {fix}") from error
        cause: BaseException = error
        while cause.__cause__:  # transformers wraps the error that names the library at fault.
            cause = cause.__cause__
        raise refusal(
            f"{user} is installed, but fails to import ({cause}). The versions of its libraries "
            "do not fit together: upgrade the one named, or see `pip check`."
        ) from error
