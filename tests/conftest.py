import atexit
import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import lspi_prep

settings.register_profile(
    "lspi",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("lspi")


def pytest_sessionfinish():
    # Commands that ran in this process registered it. Triton would report its frozen objects as leaks.
    atexit.unregister(gc.freeze)


def pytest_runtest_setup(item):
    if item.get_closest_marker("pyg"):
        pytest.importorskip("torch_geometric")


@pytest.fixture(scope="session")
def data_dir():
    """The real datasets. With LSPI_REQUIRE_DATA set, as in CI, their absence is a failure."""
    folder = Path(os.environ.get("LSPI_DATA_DIR") or Path(__file__).parents[2] / "shared" / "datasets").resolve()
    if not (folder / "acm-reference").is_dir():
        (pytest.fail if os.environ.get("LSPI_REQUIRE_DATA") else pytest.skip)(
            "the real datasets are absent; set LSPI_DATA_DIR to a folder that holds them"
        )
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """An artifact of the demo graph, which no test may change."""
    path = tmp_path_factory.mktemp("demo") / "demo.h5"
    lspi_prep.build(lspi_prep.load_dataset("demo"), path)
    return path


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
