import numpy as np

from eqyolo.memo import Memo


def test_the_least_recently_used_goes_when_the_bytes_run_out():
    calls = []

    @Memo(max_bytes=250, max_entries=10)
    def hundred_bytes(key, progress=None):
        calls.append(key)
        return {"values": [np.zeros(100, np.uint8)]}

    for key in "abacab":
        hundred_bytes(key, progress=object())
    assert calls == ["a", "b", "c", "b"]
