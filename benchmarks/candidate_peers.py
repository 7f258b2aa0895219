"""The best columns of a sparse product with `sparse_dot_topn` and `similaripy`.

This is a script, so that another Python can run it. Its arguments are a folder and the number of columns to keep. The
folder has the hops (`hop-0.npz`, ...), `rows.npy` and, if some pairs are excluded, `known.npz`. It prints each peer's
CPU seconds on one thread as JSON, extrapolated from those rows, and saves the sum of each row's best scores as
`PEER.npy`.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import similaripy
from sparse_dot_topn import sp_matmul, sp_matmul_topn


def with_sparse_dot_topn(left, right, known, top):
    """It cannot exclude pairs, so they get a large negative term in the same product."""
    if known is not None:
        left = sp.hstack([left, sp.identity(left.shape[0], np.float32, "csr")], "csr")
        right = sp.vstack([right, known * np.float32(-1e6)], "csr")
    started = time.process_time()  # Stacking is left out, which favours the peer.
    best = sp_matmul_topn(left, right, top, threshold=0.0, sort=True)
    return best, time.process_time() - started


def with_similaripy(left, right, known, top):
    """It excludes pairs itself."""
    started = time.process_time()
    best = similaripy.dot_product(left, right, k=top, filter_cols=known, num_threads=1, verbose=False)
    return best.tocsr(), time.process_time() - started


def fastest_product(left, right):
    """The whole product, and the seconds of SciPy or `sparse_dot_topn`, whichever is faster."""
    times = []
    for multiply in (sp.csr_matrix.dot, sp_matmul):
        started = time.process_time()
        product = multiply(left, right)
        times.append(time.process_time() - started)
    return product, min(times)


def associations(hops, rows):
    """Each way to reduce `hops` to two matrices: both, the seconds spent on `rows`, and those that all rows share."""
    if len(hops) == 2:
        yield hops[0][rows], hops[1], 0.0, 0.0
        return
    left, seconds = fastest_product(hops[0][rows], hops[1])
    yield left, hops[2], seconds, 0.0
    right, seconds = fastest_product(hops[1], hops[2])
    yield hops[0][rows], right, 0.0, seconds


def main(folder, top):
    hops = [sp.csr_matrix(sp.load_npz(path)) for path in sorted(folder.glob("hop-*.npz"))]
    rows = np.load(folder / "rows.npy")
    known = first_known = None
    if (folder / "known.npz").exists():
        known = sp.csr_matrix(sp.load_npz(folder / "known.npz"))[rows]
        first_known = known[:1]
    growth = hops[0].shape[0] / len(rows)
    times = {"sparse_dot_topn": [], "similaripy": []}
    for left, right, on_rows, shared in associations(hops, rows):
        for name, peer in (("sparse_dot_topn", with_sparse_dot_topn), ("similaripy", with_similaripy)):
            _, set_up = peer(left[:1], right, first_known, top)  # This part does not grow with the rows.
            best, seconds = peer(left, right, known, top)
            times[name].append(shared + set_up + (on_rows + seconds - set_up) * growth)
            np.save(folder / f"{name}.npy", np.asarray(best.sum(axis=1, dtype=np.float64)).ravel())
    print(json.dumps({name: min(seconds) for name, seconds in times.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
