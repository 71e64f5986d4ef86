"""Which precision a network runs in."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from vrd_depth_ros.backends.errors import BackendError

T = TypeVar("T")


def choose_precision(
    where: str,
    offered: Sequence[str],
    wanted: str,
    checked: Callable[[str], T],
    warn: Callable[[str], None],
) -> T:
    """Return `checked(wanted)`; for `auto`, that of the first offered precision that passes."""
    if wanted != "auto" and wanted not in offered:
        raise BackendError(
            f"{where} cannot run this model in {wanted}. Set precision to one of: "
            f"auto, {', '.join(offered)}."
        )
    *faster, last = offered if wanted == "auto" else (wanted,)
    for precision in faster:
        try:
            return checked(precision)
        except BackendError as error:
            warn(f"{precision.upper()} is not used on {where}: {error}.")
    try:
        return checked(last)
    except BackendError as error:
        fix = "a new export, backend or release" if last == "fp32" else "precision:=auto"
        raise BackendError(f"{last.upper()} is refused on {where}: {error}. Use {fix}.") from error
