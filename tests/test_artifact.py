"""The artifact: what it holds, and that damage, crashes and limits end in a clear error."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path

import click
import h5py
import numpy as np
import pytest
import scipy.sparse as sp
from click.testing import CliRunner
from lspi_cli.console import Command
from support import built, contents, g0, one_subject, program, python, run

import lspi_prep
from lspi_prep import LspiError
from lspi_prep.artifact import metadata
from lspi_prep.records import Record


def read_everything(path):
    with lspi_prep.open_artifact(path) as artifact:
        graph = artifact.graph
        matrices = [artifact.ranked(name, values=kind) for name in artifact.paths for kind in ("scores", "transit")]
        matrices += [relation.matrix for relation in graph.relations] + [graph.nodes["paper"].features]
        arrays = [
            graph.labels.values,
            *graph.labels.split,
            *(a for m in matrices for a in (m.data, m.indices, m.indptr)),
        ]
        summaries = [path.summary() for path in artifact.paths.values()]
        return (
            [a.tobytes() for a in arrays],
            summaries,
            graph.describe(),
            artifact.node_ids("paper"),
            artifact.settings,
        )


def test_the_graph_comes_back(demo):
    source = lspi_prep.load_dataset("demo")
    with lspi_prep.open_artifact(demo) as artifact:
        assert artifact.graph.describe() == source.describe()
        assert (artifact.graph.nodes["paper"].features != source.nodes["paper"].features).nnz == 0
        assert artifact.node_ids("paper")[:2] == ["p0", "p1"]
        assert artifact.adjacency("PSP").has_sorted_indices
        assert (artifact.settings.tau, artifact.settings.top_t) == (100, 50)
        with pytest.raises(LspiError, match=r"keeps the best 50 .*--T 51"):
            artifact.adjacency("PSP", top=51)
    with pytest.raises(LspiError, match="was closed"):
        artifact.adjacency("PSP")


def test_ids_come_back_unchanged():
    ids = ["007", "7", "论文", "a\0b", " x", "\udcff", *(f"{'long' * 50}{n}" for n in range(5000))]
    with built(g0(ids={"paper": ids}), metapaths=["PAP"]) as artifact:
        assert artifact.node_ids("paper") == ids


def test_names_with_lone_surrogates_come_back_unchanged():
    graph = g0(labels=["a\udcff", "b\0c", "a\udcff"])
    with built(replace(graph, origin=lspi_prep.Origin("caf\udce9")), metapaths=["PAP"]) as artifact:
        assert (artifact.origin.name, artifact.graph.task.classes) == ("caf\udce9", ("a\udcff", "b\0c"))


class UnitHeader(Record, frozen=True):
    unit: str


@dataclass(frozen=True)
class Amounts(lspi_prep.Task):
    name = "amounts"
    Header = UnitHeader

    unit: str
    values: np.ndarray

    def stored(self):
        return UnitHeader(self.unit), {"values": self.values}

    @classmethod
    def from_stored(cls, header, arrays, counts, target):
        return cls(header.unit, arrays("values", np.float64, (counts[target],)))


def test_a_new_task_needs_only_its_class_and_older_files_still_open(demo, monkeypatch):
    monkeypatch.setattr(metadata, "TASKS", (*metadata.TASKS, Amounts))
    with built(replace(g0(), task=Amounts("kg", np.array([1.5, 2, 4]))), metapaths=["PAP"]) as artifact:
        assert (artifact.graph.task.unit, artifact.graph.task.values.tolist()) == ("kg", [1.5, 2, 4])
    with lspi_prep.open_artifact(demo) as older:
        assert isinstance(older.graph.task, lspi_prep.Labels)


def test_metadata_of_the_wrong_type_is_named(demo):
    with h5py.File(shutil.copy(demo, "damaged.h5"), "r+") as file:
        text = file["metadata"][:].tobytes().replace(b'"count":1200', b'"count":"12"')
        file["metadata"][:] = np.frombuffer(text, np.uint8)
    with pytest.raises(LspiError, match=r"damaged.h5 is damaged \(metadata: .*nodes\[0\].count"):
        lspi_prep.open_artifact("damaged.h5")


def test_every_dataset_has_a_checksum_and_no_string_varies_in_length(demo):
    def check(_, item):
        assert not item.attrs and (isinstance(item, h5py.Group) or (item.fletcher32 and item.dtype.kind in "iuf"))

    with h5py.File(demo) as file:
        file.visititems(check)
        assert [file.attrs.get_id(name).dtype.kind for name in ("format", "version")] == ["S", "i"]


def test_a_flipped_byte_never_reads_as_data():
    lspi_prep.build(g0(features=sp.csr_array([[1, 0], [1, 1], [0, 1]]), labels=[0, 1, 0]), "good.h5", metapaths=["PAP"])
    good, expected, refused = Path("good.h5").read_bytes(), read_everything("good.h5"), 0
    rng = random.Random(0)
    for place in rng.sample(range(len(good)), 1000):
        Path("bad.h5").write_bytes(good[:place] + bytes([good[place] ^ rng.randrange(1, 256)]) + good[place + 1 :])
        try:
            assert read_everything("bad.h5") == expected
        except LspiError as error:
            assert "bad.h5" in str(error)
            refused += 1
    assert refused > 300


def edit(name, value):
    def apply(path):
        with h5py.File(path, "r+") as file:
            if name == "version":
                file.attrs[name] = value
            else:
                file[name][1] = value

    return apply


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: os.truncate(path, path.stat().st_size // 2), "cut short"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: h5py.File(path, "w").close(), "not an lspi artifact"),
        (lambda path: path.unlink(), "no such file"),
        (edit("version", 3), "version 3.*Upgrade"),
        (edit("paths/0/indices", 1200), "paths/0/indices.*out of range"),
        (edit("paths/0/indices", -1), "out of range"),
        (edit("paths/1/scores", np.nan), "out of range"),
        (edit("paths/0/indptr", 0), "row offsets"),
        (edit("labels/train", 5000), "out of range"),
    ],
)
def test_damage_is_named(demo, damage, message):
    damage(Path(shutil.copy(demo, "damaged.h5")))
    with pytest.raises(LspiError, match=f"damaged.h5.*{message}"):
        read_everything("damaged.h5")


def test_a_rebuild_equals_a_clean_build_even_while_the_file_is_held_open(demo):
    shutil.copy(demo, "again.h5")
    with h5py.File("again.h5"), lspi_prep.open_artifact("again.h5") as held:
        subprocess.run(
            [program("lspi-prep"), "build", "--dataset", "demo", "--T", "3", "--out", "again.h5"], check=True
        )
        subprocess.run([program("lspi-train"), "again.h5", "--epochs", "1"], check=True)
        assert held.adjacency("PSP").nnz == 1200 * 50
    run("prep", "build", "--dataset", "demo", "--T", 3, "--out", "clean.h5")
    assert contents("again.h5") == contents("clean.h5")


def test_another_file_is_not_overwritten():
    Path("papers.csv").write_text("id\n1\n")
    assert "not an lspi artifact" in run("prep", "build", "--dataset", "demo", "--out", "papers.csv", fails=True).stderr
    assert Path("papers.csv").read_text() == "id\n1\n"


BUILD = [
    program("lspi-prep"),
    "build",
    "--dataset",
    "demo",
    "--tau",
    "inf",
    "--metapath",
    "PAPSP",
    "--metapath",
    "PSPAP",
    "--out",
    "a.h5",
]


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_rebuild_keeps_the_old_artifact(demo, sign):
    shutil.copy(demo, "a.h5")
    with subprocess.Popen(
        BUILD,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not list(Path().glob(".*.partial")) and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(sign)
        assert "Traceback" not in process.stderr.read()
    assert Path("a.h5").read_bytes() == demo.read_bytes() or list(lspi_prep.open_artifact("a.h5").paths) == [
        "PAPSP",
        "PSPAP",
    ]
    run("prep", "build", "--dataset", "demo", "--out", "a.h5")
    assert [path.name for path in Path().iterdir()] == ["a.h5"]


def test_an_interrupt_inside_a_finaliser_still_stops_the_command():
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    @click.command(cls=Command)
    def work():
        Interrupted()
        for _ in range(1000):
            time.sleep(0.01)

    result = CliRunner().invoke(work)
    assert (result.exit_code, result.output.strip()) == (1, "Aborted!")


@pytest.mark.parametrize("room", [0, 100, 3000, 200_000, 1_500_000])
def test_a_disk_that_fills_up_keeps_the_old_artifact(demo, room):
    shutil.copy(demo, "a.h5")
    said = python(f"""
import resource, lspi_prep
def fill(stage, done, total):
    if stage == "Selecting on PAP":
        resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, -1))
try:
    lspi_prep.build(lspi_prep.load_dataset("demo"), "a.h5", top_t=60, progress=fill)
except lspi_prep.LspiError as error:
    print(error)
""")
    assert "Cannot write a.h5" in said
    assert Path("a.h5").read_bytes() == demo.read_bytes() and len(list(Path().iterdir())) == 1


def test_two_builds_to_one_file_leave_one_of_them_whole():
    builds = [subprocess.Popen([*BUILD, "--tau", "0", "--T", top_t]) for top_t in ("300", "301")]
    assert [process.wait() for process in builds] == [0, 0]
    with lspi_prep.open_artifact("a.h5") as artifact:
        assert artifact.adjacency("PSPAP").nnz == 1200 * artifact.settings.top_t


def test_a_small_path_too_big_to_keep_is_refused_before_the_work():
    stages = []
    with pytest.raises(LspiError, match=r"30.0 GB.*2,500,000,000 edges.*--tau 0"):
        lspi_prep.build(
            one_subject(50_000),
            "a.h5",
            metapaths=["PSP"],
            tau=30,
            progress=lambda stage, *_: stages.append(stage),
        )
    assert set(stages) == {"Measuring PSP"} and not list(Path().iterdir())


def test_too_little_disk_is_refused_before_the_work():
    result = subprocess.run(
        [*BUILD, "--verbose"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, -1)),
    )
    assert "has room for 10.0 MB" in result.stderr and "Selecting" not in result.stderr


@pytest.mark.parametrize(
    "call",
    [
        "from_arrays({('a', 'r', 'a'): ([0], [10**12])}, target='a')",
        "from_arrays({('a', 'r', 'a'): scipy.sparse.coo_array((10**9, 10**9))}, target='a')",
        "from_arrays({('a', 'r', 'a'): (numpy.broadcast_to(0, 2**31),) * 2}, target='a')",
        "from_arrays({('a', 'r', 'a'): ([0], [0])}, target='a', features={'a': scipy.sparse.coo_array((1, 10**9))})",
        "measure(load_dataset('demo'), metapaths=['P' + 'AP' * 9])",
        "measure(load_dataset('demo'), top_t=10**30)",
    ],
)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(call):
    said = python(f"""
import resource, numpy, psutil, scipy.sparse
from lspi_prep import LspiError, from_arrays, load_dataset, measure
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29, -1))
resource.setrlimit(resource.RLIMIT_CPU, (20, -1))
try:
    {call}
except LspiError as error:
    print(error)
""")
    assert "above the limit" in said
