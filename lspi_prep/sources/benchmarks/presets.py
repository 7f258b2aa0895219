"""The named datasets: where their files come from, and the paper's settings for each."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from ...arguments import checked_arguments
from ...errors import LspiError, naming, unknown
from ...files import PathLike
from ...graph import Graph, Origin
from ...reporting import log
from ...settings import DATASETS
from ..assembly import with_origin
from .demo import make_demo
from .magnn import read_magnn
from .yelp import read_yelp

_AUTHORS = "https://raw.githubusercontent.com/liuhua811/HGNN-ENCE/569080bd30a5727ee024b74cf38aa30d09939cec"
_HGSL = "https://raw.githubusercontent.com/AndyJZhao/HGSL/1e39ba6c3d3947093e4dee2a257c71bd4114a4e0"


@dataclass(frozen=True)
class Preset:
    """A named dataset.

    Attributes:
        url: The address of the folder that holds its files.
        sha256: The pinned checksum of each file.
        metapaths: The paper's paths.
        tau: The paper's tau.
        magnn_types: The names of the node types, if the files are in MAGNN's layout.
        top_t: The paper's T.
    """

    url: str
    sha256: dict[str, str]
    metapaths: tuple[str, ...]
    tau: float
    magnn_types: tuple[str, ...] = ()
    top_t: int = 500


PRESETS = {
    "acm": Preset(
        f"{_AUTHORS}/ACM_processed",
        {
            "adjM.npz": "516bf9ee50d5a8845f689a51e12fb086d6ac12722b929f191c35c1af01f1d6bb",
            "node_types.npy": "b3268064027b560d87c6b852f98009734429e56276537faf717dde173fe9f31d",
            "features_0_p.npz": "f5007fa9cfbf7b3f5d6c768cfd6b7a22dd06fad89d65d25aed62113c0b15445e",
            "labels.npy": "91ca2829cf1d7a9698734201e2d2f7d5e17e3454681c7560280470be8e01bad2",
            "train_val_test_idx.npz": "8aa765feed26fe4ded4aa3279cb7f6acad20e509159b25f01bb16ce518e0c7de",
        },
        ("PAP", "PAPAP", "PSPSP"),
        30,
        ("paper", "author", "subject"),
    ),
    "imdb": Preset(
        f"{_AUTHORS}/IMDB_processed",
        {
            "adjM.npz": "e36268b9bab9f180bbe36070c580f0cdffa3a18ecf3cdb5eefdbad89ec6fe878",
            "node_types.npy": "a8bbd38f8231efbfef166e0cb38fa9a5ec5de79047c46afa2fb3390566bf32f1",
            "features_0_M.npz": "830d49529581820227aaef43bb199abca63a463dde0e7868f95a5eee0eb310a4",
            "labels.npy": "34321e008b9d7fac93942e1ec52aa5190d8e85654147c2a21d4ce0991fff4225",
            "train_val_test_idx.npz": "ced66a54efa3b16aa03793f9d2f0b1ee84fb474e54bb1b77109a2474a86b81b7",
        },
        ("MAM", "MAMAM", "MDMDM"),
        200,
        ("movie", "director", "actor"),
    ),
    "yelp": Preset(
        f"{_HGSL}/data/yelp",
        {
            "edges.pkl": "b46e2eba4fa8422da5be19aabcc5b3f88970c58d3bcd2ad673ef0fb24e0345e2",
            "node_features.pkl": "d95a97c5d6865dec99db9fb0c6878fac070db48ac2db90ccb241301503505466",
            "labels.pkl": "a84f1615279ff1b8e9c5f708fb8330a455bc588c38a088e3a5a75d69adb19aeb",
        },
        ("BUB", "BUBUB", "BSBSB", "BLBLB"),
        100,
    ),
}


@checked_arguments
def load_dataset(name: str, data_dir: PathLike | None = None) -> Graph:
    """Load a named dataset, with its preset paths, tau and T.

    Missing files are downloaded, and every file is checked against its pinned SHA-256.

    Args:
        name: `acm`, `imdb`, `yelp`, or `demo`, which is synthetic and needs no files.
        data_dir: The folder that holds a subfolder per dataset. It defaults to `$LSPI_DATA_DIR`, else to the user's
            cache folder.

    Returns:
        The graph, with its labels and the published split.

    Raises:
        LspiError: The name is unknown, a download failed, or a file does not match its checksum.
    """
    if name == "demo":
        origin = Origin("demo (synthetic)", metapaths=("PAP", "PAPAP", "PSP"), tau=100, top_t=50, summary_paths=None)
        return replace(make_demo(), origin=origin)
    if name not in PRESETS:
        raise unknown("dataset", name, DATASETS)
    preset = PRESETS[name]
    folder = Path(data_dir or os.environ.get("LSPI_DATA_DIR") or _cache_folder()) / name
    missing = [file for file in preset.sha256 if not (folder / file).exists()]
    if missing:
        _download(preset, folder, missing)
    verified = {file: _read_verified(folder / file, digest) for file, digest in preset.sha256.items()}
    if preset.magnn_types:
        graph = read_magnn(folder, type_names=preset.magnn_types, only=verified)
    else:
        graph = read_yelp(verified)
    origin = Origin(name, metapaths=preset.metapaths, tau=preset.tau, top_t=preset.top_t, summary_paths=None)
    return with_origin(graph, origin, [folder / file for file in verified])


def _cache_folder() -> Path:
    import pooch

    return pooch.os_cache("lspi")


def _read_verified(path: Path, digest: str) -> bytes:
    with naming(path, OSError):
        data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != digest:
        raise LspiError(f"{path} does not match its pinned SHA-256 checksum, {digest}. Delete it to download it again.")
    return data


def _download(preset: Preset, folder: Path, missing: list[str]) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    for done, file in enumerate(missing):
        log.info("Downloading %s/%s", preset.url, file)
        try:
            pooch.retrieve(f"{preset.url}/{file}", preset.sha256[file], file, folder)
        except (OSError, ValueError) as error:
            cause = "its checksum did not match" if type(error) is ValueError else type(error).__name__
            wanted = "".join(f"\n  {preset.url}/{name}" for name in missing[done:])
            raise LspiError(
                f"Could not download {file} ({cause}). Put these files in {folder}, or name a folder that holds "
                f"{folder.name}/ with --data-dir or LSPI_DATA_DIR:{wanted}"
            ) from error
