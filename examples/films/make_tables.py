"""Write the tables of the tutorial's link example beside this file. The viewers and the films are generated."""

from pathlib import Path

import numpy as np
import pandas as pd

VIEWERS, FILMS, STYLES = 250, 300, 6
GENRES = ("comedy", "crime", "documentary", "drama", "fantasy", "western")


def make_views(films: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Each viewer prefers well-known films, those of one genre, and those of one style, which no table records."""
    fame, styles = rng.lognormal(0, 0.7, len(films)), rng.integers(STYLES, size=len(films))
    views = []
    for viewer in range(1, VIEWERS + 1):
        has_genre, has_style = films.genre == rng.choice(GENRES), styles == rng.integers(STYLES)
        appeal = fame * np.where(has_genre, 8, 1) * np.where(has_style, 12, 1)
        watched = rng.choice(films.id, rng.integers(6, 20), replace=False, p=appeal / appeal.sum())
        views += [(f"v{viewer}", film) for film in watched]
    return pd.DataFrame(views, columns=["viewer", "film"])


if __name__ == "__main__":
    folder, generator = Path(__file__).parent, np.random.default_rng(0)
    ids = [f"f{film}" for film in range(1, FILMS + 1)]
    all_films = pd.DataFrame({"id": ids, "genre": generator.choice(GENRES, FILMS)})
    all_films.to_csv(folder / "films.csv", index=False)
    make_views(all_films, generator).to_csv(folder / "views.csv", index=False)
