"""When `hubspoke_serial` stages a rollout."""

import pytest
from ansible.utils.helpers import pct_to_int

from ansible_collections.hubspoke.k8s.plugins.module_utils._rollout.model import in_batches
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.serial import are_sizes, batch_sizes


@pytest.mark.parametrize(
    "serial", [0, "0", " 00 ", "", [], "[]", "[ ]", [0], ["0"], "[0]", "['0']", [0, 1], None, "null", False, "False"]
)
def test_all_at_once(serial):
    assert batch_sizes(serial) == []


@pytest.mark.parametrize(
    ("serial", "sizes"),
    [
        (1, [1]),
        ("2", [2]),
        ("100%", ["100%"]),
        ([1, 0], [1, 0]),
        ([1, "25%"], [1, "25%"]),
        ("1, 100%", [1, "100%"]),
        ('[1, "25%", 100%]', [1, "25%", "100%"]),
    ],
)
def test_staged(serial, sizes):
    assert batch_sizes(serial) == sizes
    assert are_sizes(sizes)


def test_zero_percent_is_staged_because_ansible_makes_it_one_host():
    assert [pct_to_int(size, 30) for size in batch_sizes("0%")] == [1]


@pytest.mark.parametrize("serial", [True, "half", "1,half", "1,,2", -1, 1.5, "none, 1"])
def test_what_is_no_size_never_means_all_at_once(serial):
    assert not are_sizes(batch_sizes(serial))


@pytest.mark.parametrize(
    ("sizes", "lengths"),
    [([], [10]), ([3], [3, 3, 3, 1]), ([1, "25%", "100%"], [1, 2, 7]), ([2, 0], [2, 8]), (["0%"], [1] * 10)],
)
def test_batches_have_every_host_once_and_in_order(sizes, lengths):
    hosts = list("abcdefghij")
    batches = list(in_batches(hosts, sizes))
    assert (list(map(len, batches)), [host for batch in batches for host in batch]) == (lengths, hosts)
