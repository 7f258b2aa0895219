"""The limits of containers and SLURM jobs, and the memory check."""

import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from support import WRITES, contents

import lspi_prep
from lspi_model.models.network import choose_device
from lspi_prep import LspiError, machine
from lspi_prep.artifact import room
from lspi_prep.kernels.degrees import count_neighbors
from lspi_prep.kernels.search import new_search_scratch
from lspi_prep.kernels.sweep import new_sweep_scratch
from lspi_prep.paths.selection import make_scorer
from lspi_prep.paths.syntax import parse_metapath
from lspi_prep.paths.walks import walk_of


@pytest.fixture
def limit(tmp_path, monkeypatch):
    """A function that puts the process in made-up control groups, on a machine of 64 cores."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(machine, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "GROUP_ROOT", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def write(groups, files):
        for name, text in (files | {"own": groups}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 64),
        ("3:cpu,cpuacct:/a/b", {"cpu,cpuacct/cpu.cfs_quota_us": 400, "cpu,cpuacct/cpu.cfs_period_us": 100}, 4),
    ],
)
def test_a_containers_cores(limit, groups, files, cores):
    limit(groups, files)
    assert machine.available_cores() == cores


def test_a_containers_memory_without_its_file_cache(limit):
    stat = "anon 300\ninactive_file 150\nactive_file 50"
    files = {"job/memory.max": 1000, "job/memory.current": 500, "job/memory.stat": stat, "job/a/memory.max": "max"}
    limit("0::/job/a", files)
    assert machine.available_memory() == 700
    limit("4:memory:/docker/a", {"memory/memory.limit_in_bytes": 900, "memory/memory.usage_in_bytes": 100})
    assert machine.available_memory() == 800


@pytest.mark.parametrize("name", ["SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"])
def test_a_slurm_jobs_limits(limit, monkeypatch, name):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "8")
    assert machine.available_cores() == 8
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    assert machine.available_cores() == 2
    monkeypatch.setenv(name, "0")  # all of the node's memory
    assert machine.available_memory() > 0
    monkeypatch.setenv(name, "1")
    assert machine.available_memory() == 0


def test_torch_keeps_to_the_containers_cores(limit):
    limit("0::/", {"cpu.max": "100000 100000"})
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    choose_device("cpu")
    threads = torch.get_num_threads()
    torch.set_num_threads(before)
    assert threads == 1


def many_authors(features=None):
    edges = {WRITES: (np.arange(2000), np.arange(2000) // 2)}
    return lspi_prep.from_arrays(edges, target="paper", features={"paper": features}, counts={"author": 100_000})


def peak_bytes(action):
    tracemalloc.start()
    action()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("features", [None, np.ones((2000, 300)), sp.eye_array(2000, 50_000)])
@pytest.mark.parametrize("top", [5, 2000])
def test_the_memory_check_counts_what_the_kernels_allocate(features, top):
    graph = many_authors(features)
    path, rows = parse_metapath(graph, "PAP"), np.arange(100)
    walk, scorer = walk_of(graph, path), make_scorer(graph.nodes["paper"].features)
    count_neighbors(walk, rows)  # loads the kernel
    counting = peak_bytes(lambda: count_neighbors(walk, rows))
    selecting = peak_bytes(lambda: (new_search_scratch(walk, scorer, top), new_sweep_scratch(walk, scorer, rows, top)))
    assert counting <= room._scratch_bytes(graph, path, 0) <= 1.02 * counting
    assert selecting <= room._scratch_bytes(graph, path, top) <= 1.02 * selecting


def test_the_memory_check_counts_the_shortcuts_of_a_long_path():
    papers = np.arange(230_000) % 100_000
    authors = np.random.default_rng(0).integers(5000, size=len(papers))
    graph = lspi_prep.from_arrays({WRITES: (papers, authors)}, target="author")
    path = parse_metapath(graph, "APAPA")
    walks = []
    packing = peak_bytes(lambda: walks.append(walk_of(graph, path)))
    assert walks[0].sizes[1] < 100_000
    assert packing <= room._relation_bytes(graph) + room._copied_bytes(graph, path) <= 1.5 * packing


@pytest.mark.parametrize("metapaths", [["PAP"], None])
def test_too_little_memory_is_refused_before_any_degree_is_counted(limit, metapaths):
    limit("0::/", {"memory.max": 10_000_000})
    stages = []
    with pytest.raises(LspiError, match=r"10\.0 MB is free"):
        lspi_prep.build(many_authors(), "a.h5", metapaths=metapaths, progress=lambda *stage: stages.append(stage))
    with pytest.raises(LspiError, match=r"10\.0 MB is free"):
        lspi_prep.measure(many_authors(), metapaths=metapaths, progress=lambda *stage: stages.append(stage))
    assert not stages and not Path("a.h5").exists()


def test_a_build_takes_as_many_threads_as_fit_unless_told_a_number(limit):
    lspi_prep.build(many_authors(), "roomy.h5", metapaths=["PAP"], threads=1)
    limit("0::/", {"memory.max": 150_000_000})
    with pytest.raises(LspiError, match="Use --threads 2"):
        lspi_prep.build(many_authors(), "tight.h5", metapaths=["PAP"], threads=8)
    lspi_prep.build(many_authors(), "tight.h5", metapaths=["PAP"])
    assert contents("tight.h5") == contents("roomy.h5")
