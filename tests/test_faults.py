"""Damaged bytes, kills and a full disk, on artifacts and runs with times, summaries, candidates and trees."""

import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from dated_shop import graph_of, shop
from support import python

import lspi_model
import lspi_prep
from lspi_prep import LspiError


@pytest.fixture(scope="module", params=["classes", "links"])
def job(request, tmp_path_factory):
    """A dated artifact, a run that was trained on it, and the id of one node."""
    folder, tables = tmp_path_factory.mktemp(request.param), shop(0, cases=150, events=400)
    if request.param == "classes":
        tables["case"].loc[0, "time"] = 500  # so that the artifact has stale rows
        graph, node = graph_of(tables), "k0"
    else:
        ends = {"source": {"type": "customer", "column": "customer"}, "target": {"type": "store", "column": "store"}}
        edges = [{"name": "visit", "frame": tables["visit"], "time": "time", **ends}]
        graph, node = lspi_prep.from_frames(predict="visit", edges=edges, repeats=True), "c1"
    lspi_prep.build(graph, folder / "good.h5")
    lspi_model.train(folder / "good.h5", folder / "run", epochs=3)
    return folder / "good.h5", folder / "run", node


def flipped(good, count):
    """So many copies of the bytes `good`, each with one byte changed."""
    rng = random.Random(0)
    for place in rng.sample(range(len(good)), count):
        yield good[:place] + bytes([good[place] ^ rng.randrange(1, 256)]) + good[place + 1 :]


def test_every_dataset_has_a_checksum(job):
    unchecked = []
    with h5py.File(job[0]) as file:
        file.visititems(lambda name, item: None if getattr(item, "fletcher32", True) else unchecked.append(name))
    assert not unchecked


def test_a_flipped_byte_in_the_artifact_changes_no_explanation(job):
    artifact, run, node = job
    expected, refused = lspi_model.explain(run, artifact, nodes=[node]).to_list(), 0
    for bad in flipped(artifact.read_bytes(), 60):
        Path("bad.h5").write_bytes(bad)
        try:
            assert lspi_model.explain(run, "bad.h5", nodes=[node]).to_list() == expected
        except LspiError as error:
            assert "bad.h5" in str(error)
            refused += 1
    assert refused > 5


def test_a_flipped_byte_in_the_model_is_refused(job):
    artifact, run, node = job
    model = Path(shutil.copytree(run, "run"), "seed-0", "model.safetensors")
    for bad in flipped(model.read_bytes(), 30):
        model.write_bytes(bad)
        with pytest.raises(LspiError, match=r"model\.safetensors"):
            lspi_model.predict("run", artifact, nodes=[node])


REBUILD = """
import os, resource, signal, lspi_prep, pathlib
def fail(stage, done, total):
    if list(pathlib.Path().glob(".*.partial")):
        {fault}
try:
    lspi_prep.build(lspi_prep.load_graph("a.h5"), "a.h5", progress=fail)
except lspi_prep.LspiError as error:
    print(error)
"""


def test_a_kill_while_writing_keeps_the_old_artifact(job):
    shutil.copy(job[0], "a.h5")
    code = REBUILD.format(fault="os.kill(os.getpid(), signal.SIGKILL)")
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == -signal.SIGKILL
    assert Path("a.h5").read_bytes() == job[0].read_bytes()


def test_a_disk_that_fills_up_while_writing_keeps_the_old_artifact(job):
    shutil.copy(job[0], "a.h5")
    assert "Cannot write a.h5" in python(REBUILD.format(fault="resource.setrlimit(resource.RLIMIT_FSIZE, (1000, -1))"))
    assert Path("a.h5").read_bytes() == job[0].read_bytes() and len(list(Path().iterdir())) == 1


def test_a_disk_that_fills_up_while_training_leaves_no_half_model(job):
    said = python(f"""
import resource, lspi_model, lspi_prep
def fill(stage, done, total):
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, -1))
try:
    lspi_model.train({str(job[0])!r}, "run", epochs=2, progress=fill)
except lspi_prep.LspiError as error:
    print(error)
""")
    assert "Cannot write" in said
    assert not [path for path in Path("run").rglob("*") if path.suffix in (".partial", ".safetensors")]
