"""Keeps NumPy's matrix products on the calling thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Use no other thread meanwhile; also a decorator.

    OpenBLAS's workers spin long after a product, and would take a core from the next frame.
    """
    with _libraries().limit(limits=1):
        yield
