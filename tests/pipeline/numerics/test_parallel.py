import threading

import pytest
from threadpoolctl import threadpool_info

from panelgrove.numerics.parallel import as_worker, thread_map


def threads_used(count):
    """Returns only if `count` items run at the same time."""
    barrier = threading.Barrier(count, timeout=20)

    def meet(_):
        barrier.wait()
        return threading.get_ident()

    return len(set(thread_map(meet, range(4 * count))))


@pytest.mark.parametrize(("items", "at_once", "inner"), [(4, None, 1), (4, 2, 2), (1, None, 4)])
def test_threads_that_items_leave_over_go_to_the_work_inside(items, at_once, inner):
    assert thread_map(lambda _: threads_used(inner), range(items), 4, at_once) == [inner] * items


def test_a_workers_share_caps_what_it_asks_for():
    with as_worker():
        found = thread_map(lambda _: threading.get_ident(), range(8), threads=4)
    assert set(found) == {threading.get_ident()}


def test_blas_is_held_to_one_thread_and_let_go():
    import numpy.linalg  # noqa: F401

    def limits(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before = limits()
    assert thread_map(limits, range(2)) == [{1}, {1}]
    assert limits() == before
