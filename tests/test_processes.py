"""What each entry point loads, and builds in forks and in read-only installs."""

import os
import shutil
from pathlib import Path

import pytest
from support import ROOT, contents, python


def loaded_by(command, *args):
    said = python(f"""
import sys
from lspi_cli.{command} import main
main({list(map(str, args))}, standalone_mode=False)
print("loaded:", *(name for name in ("numba", "torch") if name in sys.modules))
""")
    return said.rpartition("loaded:")[2].split()


@pytest.mark.parametrize("command", ["prep", "train", "predict", "study"])
def test_help_loads_neither_numba_nor_torch(command):
    assert loaded_by(command, "--help") == []


def test_each_command_loads_only_its_own_half(demo):
    assert loaded_by("prep", "stats", demo) == loaded_by("prep", "neighbors", demo, "p0") == []
    assert loaded_by("prep", "build", "--dataset", "demo") == ["numba"]
    assert loaded_by("train", demo, "--epochs", 1, "--out", "run") == loaded_by("predict", "run", demo) == ["torch"]


def test_a_forked_child_builds_the_same(demo):
    python(
        """
import os, lspi_prep
graph = lspi_prep.load_dataset("demo")
lspi_prep.build(graph, "parent.h5")
if not os.fork():
    lspi_prep.build(graph, "child.h5")
    os._exit(0)
assert os.wait()[1] == 0
""",
        env=os.environ | {"PYTHONHASHSEED": "123"},
    )
    assert contents("parent.h5") == contents("child.h5") == contents(demo)


def test_forked_readers_of_one_open_artifact_do_not_disturb_each_other(demo):
    python(f"""
import os, lspi_prep
artifact = lspi_prep.open_artifact({str(demo)!r})
wanted = {{name: artifact.ranked(name).indices.tobytes() for name in artifact.paths}}
for _ in range(4):
    if not os.fork():
        for name in list(wanted) * 40:
            assert artifact.ranked(name).indices.tobytes() == wanted[name]
        os._exit(0)
assert [os.wait()[1] for _ in range(4)] == [0] * 4
""")


def test_an_install_without_a_writable_cache_compiles_and_says_so(demo):
    shutil.copytree(ROOT / "lspi_prep", "lspi_prep", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [path for path in Path("lspi_prep").glob("**") if path.is_dir()]:
        (folder / "__pycache__").touch()  # a file in the folder's place stops even root
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), "/dev/null/nowhere")
    said = python(
        """
import logging, os, sys, lspi_prep
assert lspi_prep.__file__.startswith(os.getcwd())
logging.basicConfig(stream=sys.stdout, level="INFO")
lspi_prep.build(lspi_prep.load_dataset("demo"), "a.h5")
""",
        env=os.environ | nowhere,
    )
    assert "Compiling" in said and contents("a.h5") == contents(demo)


def test_editing_any_kernel_file_refreshes_the_cache():
    shutil.copytree(ROOT / "lspi_prep", "lspi_prep", ignore=shutil.ignore_patterns("__pycache__"))
    callee, caller = Path("lspi_prep/kernels/callee.py"), Path("lspi_prep/kernels/caller.py")
    caller.write_text("from .callee import value\nfrom .jit import kernel\n@kernel\ndef call(): return value()\n")
    code = "from lspi_prep.kernels.caller import call; print(call(), sum(call.stats.cache_hits.values()))"
    said = []
    for value in (1, 1, 22):
        callee.write_text(f"from .jit import helper\n@helper\ndef value(): return {value}\n")
        said.append(python(code))
    assert said == ["1 0", "1 1", "22 0"]


@pytest.mark.parametrize(
    ("module", "call", "extra"),
    [
        ("distributed", "measure(graph, scheduler='tcp://127.0.0.1:1')", "dask"),
        ("matplotlib", "plot_degrees(lspi_prep.measure(graph), 'a.png')", "plot"),
        ("torch_geometric", "to_pyg", "pyg"),
    ],
)
def test_a_missing_extra_gives_the_install_command(module, call, extra):
    said = python(f"""
import sys, lspi_prep
sys.modules[{module!r}] = None
graph = lspi_prep.load_dataset("demo")
try:
    lspi_prep.{call}
except lspi_prep.LspiError as error:
    print(error)
""")
    assert f'pip install ".[{extra}]"' in said
