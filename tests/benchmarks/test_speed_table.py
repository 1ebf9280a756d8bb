import functools
import importlib
import operator

import pytest

from benchmarks.speed.__main__ import peer_times, row
from benchmarks.speed.races import Race, Result, measure

RACE = Race("Sum", print, dict.fromkeys(["slow", "quick", "wrong", "absent"]), 2, operator.eq, 2)


def result(seconds, output=1, megabytes=300):
    return Result(10 * seconds, seconds, megabytes * 10**6, 100 * 10**6, output)


def test_the_fastest_peer_that_agrees_counts():
    results = {
        "wf-keras": result(0.5),
        "slow": result(3),
        "quick": result(1.2, megabytes=500),
        "wrong": result(0.1, output=2),
    }
    assert row(RACE, results) == (
        "| Sum | quick | 500 ms | 1.2 s | 2.40× | 2× met; memory ÷ 2 **not met** "
        "| 5 s / 12 s | 300 (200) / 500 (400) |"
    )
    assert peer_times(RACE, results) == (
        "slow 3 s; quick 1.2 s; wrong 100 ms, with another result; absent is not installed"
    )


def test_no_ratio_is_given_when_no_peer_agrees():
    assert "×" not in row(RACE, {"wf-keras": result(1), "wrong": result(9, output=2)})


def test_only_a_peer_may_be_missing():
    adding = functools.partial(functools.partial, sum, [1, 2])
    absent = functools.partial(importlib.import_module, "no_such_library")
    results = measure({"ours": adding, "peer": absent}, turns=1)
    assert {name: each.output for name, each in results.items()} == {"ours": 3}
    with pytest.raises(ModuleNotFoundError):
        measure({"ours": absent, "peer": adding}, turns=1)
