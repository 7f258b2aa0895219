"""The declared and pinned versions, and what lspi assumes about its libraries."""

import gzip
import inspect
import lzma
import os
import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from support import ROOT, dense, python
from test_table_files import arrow, written, zipped
from test_tables import PAPERS, SAVED, assert_is_the_example, load, text

import lspi_model
import lspi_prep
from lspi_prep.sources.benchmarks.numeric_csv import read_numeric
from lspi_prep.sources.tables.packing import open_unpacked

PIN_FILES = [ROOT / "requirements" / "core.txt", ROOT / "requirements" / "pyg.txt"]


def test_each_lower_bound_is_the_lowest_pinned_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + [line for extra in project["optional-dependencies"].values() for line in extra]
    pins = [pin for file in PIN_FILES for pin in re.findall(r"^([\w-]+)==(\S+)", file.read_text(), re.MULTILINE)]
    lower_bounds = {
        requirement.name: Version(specifier.version)
        for requirement in map(Requirement, declared)
        for specifier in requirement.specifier
        if specifier.operator == ">="
    }
    names = {Requirement(line).name for line in declared}
    assert lower_bounds == {name: min(Version(version) for pinned, version in pins if pinned == name) for name in names}


@pytest.mark.parametrize("file", PIN_FILES, ids=lambda file: file.name)
def test_pins_hold_no_url_and_each_names_what_requires_it(file):
    pins = file.read_text()
    assert "://" not in pins and pins.count("\n    # via") == len(re.findall(r"^[\w-]+==", pins, re.MULTILINE)) > 0


@pytest.mark.parametrize("package", [lspi_prep, lspi_model], ids=lambda package: package.__name__)
def test_public_signatures_can_be_inspected(package):
    """Python 3.14 evaluates annotations here, so an unquoted name from a TYPE_CHECKING block raises NameError."""
    public = [getattr(package, name) for name in package.__all__ if "pyg" not in name and name != "AddTopMetaPaths"]
    members = [member for value in public if inspect.isclass(value) for member in vars(value).values()]
    assert [inspect.signature(value) for value in [*public, *members] if inspect.isfunction(value)]


@pytest.fixture
def csv_reads(monkeypatch):
    """For each Arrow CSV read: whether it is threaded, has a Python callback, and reads memory that Python owns."""
    reads, read_csv = [], pyarrow.csv.read_csv

    def record_read(source, read_options, parse_options, convert_options):
        buffer = source.read_buffer()
        source.seek(0)
        while buffer.parent is not None:
            buffer = buffer.parent
        python_owns_input = not buffer.is_mutable  # Arrow's allocations are mutable, and `bytes` are not
        reads.append((read_options.use_threads, parse_options.invalid_row_handler is not None, python_owns_input))
        return read_csv(source, read_options, parse_options, convert_options)

    monkeypatch.setattr(pyarrow.csv, "read_csv", record_read)
    return reads


def test_a_threaded_csv_read_holds_no_python_object(csv_reads):
    assert_is_the_example(load())
    assert [column.tolist() for column in read_numeric(b"1,2\n3,4\n", ",", np.float32, Path("a"))] == [[1, 3], [2, 4]]
    assert csv_reads == [(True, False, False)] * 3


def test_only_a_serial_csv_read_holds_the_row_callback(csv_reads):
    assert_is_the_example(load(SAVED["blank rows"](PAPERS)))
    with pytest.raises(lspi_prep.LspiError, match="line 6 has 2 cells"):
        load(text([*PAPERS, ["a", "b"]]))
    assert set(csv_reads) == {(True, False, False), (False, True, False)}


@pytest.mark.parametrize("compress", [bytes, gzip.compress, lzma.compress, lambda data: zipped({"a": data})])
def test_open_unpacked_returns_a_file_that_arrow_owns(compress):
    path, content = Path("table"), written(PAPERS, pq.ParquetWriter)
    path.write_bytes(compress(content))
    with open_unpacked(path) as file:
        assert isinstance(file, pa.OSFile | pa.BufferReader) and file.read() == content
        assert pq.read_table(file) == arrow(PAPERS)


@pytest.mark.skipif(sys.platform != "linux", reason="file names must be Unicode")
def test_open_unpacked_opens_a_name_that_is_not_utf8():
    path = Path(os.fsdecode(b"caf\xe9.csv"))
    path.write_bytes(b"id\n")
    with open_unpacked(path) as file:
        assert file.read() == b"id\n"


def test_from_frames_reads_a_polars_list_of_categories():
    authors = pl.Series([["ann"], ["ann", "bo"]], dtype=pl.List(pl.Categorical))
    edge = {"name": "by", "source": {"type": "paper", "column": "id"}, "target": {"type": "author", "column": "by"}}
    frame = pl.DataFrame({"id": ["a", "b"], "by": authors})
    graph = lspi_prep.from_frames(target="paper", edges=[edge | {"frame": frame}])
    assert dense(graph.relation("by").matrix).tolist() == [[1, 0], [1, 1]]


@pytest.mark.skipif(sys.platform == "darwin", reason="NumPy uses Accelerate, which has no thread pool to limit")
def test_threadpoolctl_finds_numpys_blas():
    code = "import numpy, threadpoolctl; print(*(pool['user_api'] for pool in threadpoolctl.threadpool_info()))"
    assert python(code) == "blas"


def test_yelp_loads_without_scipys_deprecated_modules(data_dir, monkeypatch):
    for module in ("scipy.sparse.csr", "scipy.sparse.csc"):
        monkeypatch.setitem(sys.modules, module, None)
    graph = lspi_prep.load_dataset("yelp", data_dir)
    assert [relation.matrix.nnz for relation in graph.relations] == [30_838, 2614, 2614]


@pytest.mark.parametrize("name", ["to_pyg", "from_pyg", "AddTopMetaPaths"])
def test_pyg_functions_name_a_torch_that_pyg_cannot_import_with(name):
    Path("torch_geometric.py").write_text("import torch\ntorch.jit.removed_function\n")
    Path("torch_geometric-9.9.dist-info").mkdir()
    Path("torch_geometric-9.9.dist-info/METADATA").write_text("Name: torch-geometric\nVersion: 9.9\n")
    message = python(f"""
import lspi_prep
try:
    lspi_prep.{name}
except lspi_prep.LspiError as error:
    print(error)
""")
    assert re.fullmatch(
        r'torch-geometric 9\.9 cannot be imported with torch \d\S+ \(.*removed_function.*\)\..*pip install "\.\[pyg\]"',
        message,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="the result on other platforms depends on their OpenMP runtime")
@pytest.mark.parametrize(("platform", "starts_threads"), [("darwin", False), ("linux", True)])
def test_lightgbm_starts_no_thread_on_macos(platform, starts_threads):
    import lightgbm

    table = np.random.default_rng(0).normal(size=(200, 4))
    lightgbm.train({"verbose": -1}, lightgbm.Dataset(table, table[:, 0]), 20).save_model("model.txt")
    new_thread_count = python(
        f"""
import pathlib, sys, numpy, psutil
from lspi_model.models.grown_trees import GrownTrees
import lightgbm
before, sys.platform = psutil.Process().num_threads(), {platform!r}
GrownTrees(pathlib.Path("model.txt").read_text())
print(psutil.Process().num_threads() - before)
""",
        env=os.environ | {"OMP_NUM_THREADS": "4", "MKL_DYNAMIC": "false"},
    )
    assert (int(new_thread_count) > 0) == starts_threads
