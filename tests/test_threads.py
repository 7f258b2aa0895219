"""How training's threads wait beside other processes."""

import sys
import threading
import time

import psutil
import pytest
import torch

from lspi_model.runs import threads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP")


def eventually(condition):
    for _ in range(2000):
        if condition():
            return True
        time.sleep(0.01)
    return False


def test_an_idle_team_is_kept_only_while_the_cores_are_crowded(monkeypatch):
    crowded, process = threading.Event(), psutil.Process()
    monkeypatch.setattr(threads, "_is_crowded", lambda _, finished: not finished.wait(0.01) and crowded.is_set())
    earlier = {thread.id for thread in process.threads()}

    def added():
        return len({thread.id for thread in process.threads()} - earlier)

    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    with threads.sharing_cores():
        for _ in range(2):
            crowded.set()
            assert eventually(lambda: added() == psutil.cpu_count() + 2)
            crowded.clear()
            assert eventually(lambda: added() == 1)
        crowded.set()
    assert eventually(lambda: added() == 0)


@pytest.mark.parametrize(("free_cores", "expected"), [(1.0, True), (2.0, False)])
def test_cores_are_crowded_when_fewer_are_left_than_there_are_threads(monkeypatch, free_cores, expected):
    monkeypatch.setattr(threads, "_seconds_left_to_us", lambda: free_cores * time.perf_counter())
    assert threads._is_crowded(2, threading.Event()) is expected
