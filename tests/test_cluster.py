"""Builds on Dask clusters whose workers die, come late or sit behind a slow link."""

import os
import signal
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

import distributed
import numpy as np
import pytest
from support import contents, run

import lspi_prep
from lspi_prep import cluster as lspi_cluster
from lspi_prep.workers import block_map


@pytest.fixture
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options, scheduler_port=0) as local, distributed.Client(local) as client:
        yield client


def test_a_cluster_builds_the_same_even_when_workers_are_killed(demo, cluster):
    run("prep", "build", "--dataset", "demo", "--scheduler", cluster.scheduler.address, "--out", "plain.h5")
    victims = list(cluster.run(os.getpid).values())

    def kill(stage, done, total):
        if stage.startswith("Selecting") and 0 < done < total and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    lspi_prep.build(lspi_prep.load_dataset("demo"), "killed.h5", scheduler=cluster, progress=kill)
    assert not victims and contents("plain.h5") == contents("killed.h5") == contents(demo)


def test_an_unreachable_scheduler_is_an_error(monkeypatch):
    monkeypatch.setattr(lspi_cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        said = run("prep", "build", "--dataset", "demo", "--scheduler", address, fails=True).stderr
    assert f"Cannot reach a Dask scheduler at {address}" in said


@pytest.fixture
def empty(monkeypatch):
    """A cluster without workers, whose workers will be threads of this process."""
    monkeypatch.setattr(lspi_cluster, "POLL_SECONDS", 0.05)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://", "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **options) as local:
        yield local


def test_the_wait_for_a_worker_is_shown_and_can_be_set(empty):
    command = ("prep", "build", "--dataset", "demo", "--wait", 0.2)
    said = run(*command, "--scheduler", empty.scheduler_address, fails=True).stderr
    assert "Waiting for a Dask worker: 0 s of at most 0.2 s" in said and "within 0.2 s" in said
    assert "needs --scheduler" in run(*command, fails=True).stderr


def test_workers_that_join_late_are_all_used(empty):
    def work(shared, block):
        time.sleep(0.03)
        return block, distributed.get_worker().address

    threading.Timer(0.2, empty.scale, [1]).start()
    results = []
    with block_map(scheduler=empty.scheduler_address) as on_cluster:
        for result in on_cluster(work, None, range(90)):
            results.append(result)
            if len(results) == 3:
                empty.scale(5)
    blocks, addresses = zip(*results, strict=True)
    assert blocks == tuple(range(90)) and len(set(addresses)) == 5


@contextmanager
def slow_link(port, bytes_per_second):
    """Yield the address of a loopback proxy that passes traffic to and from `port` at a limited rate."""

    def forward(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 15):
                time.sleep(len(data) / bytes_per_second)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as upstream:
                threading.Thread(target=forward, args=(self.request, upstream), daemon=True).start()
                forward(upstream, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield f"tcp://127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()


def test_a_download_may_take_longer_than_any_wait(empty):
    def noise(size, seed):
        return np.random.default_rng(seed).bytes(size)

    empty.scale(1)
    empty.wait_for_workers(1)
    with slow_link(empty.scheduler.port, 4e6) as address, block_map(scheduler=address, wait=0) as on_cluster:
        assert list(on_cluster(noise, 10_000_000, [1])) == [noise(10_000_000, 1)]
