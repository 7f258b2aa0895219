"""A small synthetic graph: learnable classes, an informative author path, and a noisy subject hub."""

import numpy as np
import scipy.sparse as sp

from ...graph import Graph
from ..arrays import from_arrays

AREAS = ("databases", "networks", "vision")
SUBJECTS, WORDS = 5, 300


def make_demo(papers: int = 1200, seed: int = 0) -> Graph:
    """A graph of this many `papers`, each with words, authors, a subject and an area as its class, drawn by `seed`."""
    rng = np.random.default_rng(seed)
    areas = rng.integers(len(AREAS), size=papers)

    def draw(per_paper: int, choices: int, in_area_share: float) -> tuple[np.ndarray, np.ndarray]:
        """(paper, item) pairs. Item `i` belongs to area `i % 3`, and a share of the draws is moved to the paper's."""
        rows = np.repeat(np.arange(papers), per_paper)
        items = rng.integers(choices, size=len(rows))
        items_in_area = (items - items % len(AREAS) + areas[rows]) % choices
        return rows, np.where(rng.random(len(rows)) < in_area_share, items_in_area, items)

    words = sp.csr_array((np.ones(20 * papers), draw(20, WORDS, 0.25)), (papers, WORDS))
    return from_arrays(
        {
            ("paper", "written_by", "author"): draw(3, papers * 3 // 4, 0.7),
            ("paper", "about", "subject"): draw(1, SUBJECTS, 0),
        },
        target="paper",
        features={"paper": words},
        labels=areas,
        classes=AREAS,
        ids={"paper": [f"p{number}" for number in range(papers)]},
        seed=seed,
    )
