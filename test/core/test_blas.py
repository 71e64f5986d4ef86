import numpy  # noqa: F401
from threadpoolctl import threadpool_info

from vrd_depth_ros.core.blas import one_blas_thread


def threads():
    return [each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]]


def test_products_stay_on_one_thread_and_the_callers_choice_comes_back():
    before = threads()
    assert one_blas_thread()(threads)() == [1] * len(before)
    assert threads() == before
