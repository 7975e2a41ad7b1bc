import numpy as np

from eqyolo.memo import array_cache


def test_the_least_recently_used_goes_when_the_bytes_run_out():
    calls = []

    @array_cache(max_bytes=250, max_entries=10)
    def hundred_bytes(key, progress=None):
        calls.append(key)
        return {"values": [np.zeros(100, np.uint8)]}

    for key in "abacab":
        hundred_bytes(key, progress=object())
    assert calls == ["a", "b", "c", "b"]


def test_keywords_and_functions_are_told_apart_and_entries_are_bounded():
    cached, calls = array_cache(max_bytes=1000, max_entries=2), []
    double = cached(lambda *, value: calls.append(value) or 2 * value)
    triple = cached(lambda *, value: calls.append(value) or 3 * value)
    assert [double(value=1), double(value=2), double(value=2), triple(value=2), double(value=1)] == [2, 4, 4, 6, 2]
    assert calls == [1, 2, 2, 1]
