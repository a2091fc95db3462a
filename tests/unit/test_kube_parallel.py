"""Order and failure of parallel calls."""

import threading

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.parallel import parallel_map


def test_calls_overlap_and_results_keep_their_order():
    together = threading.Barrier(3, timeout=10)
    assert parallel_map(lambda item: (together.wait(), item)[1], range(9), workers=3) == list(range(9))


def test_one_item_runs_on_the_callers_thread():
    assert parallel_map(lambda _: threading.current_thread(), [1]) == [threading.current_thread()]


def test_the_earliest_failure_is_raised():
    with pytest.raises(ValueError, match="first"):
        parallel_map(int, ["1", "first", "second"])
