import numpy  # noqa: F401
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from vrd_depth_ros.core.blas import one_blas_thread


def threads():
    return [each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]]


def test_products_stay_on_one_thread_and_the_callers_choice_comes_back():
    with threadpool_limits(2, "blas"):
        if threads() != [2]:
            pytest.skip("needs a NumPy that brings its own threaded BLAS")
        assert one_blas_thread()(threads)() == [1]
        assert threads() == [2]
