"""The frozen artifacts and models of each released format version, with the predictions that they gave then."""

import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT

import lspi_model
import lspi_prep
from lspi_model.runs.migrations import MIGRATIONS
from lspi_model.runs.saving import load_network

FROZEN = ROOT / "tests" / "fixtures" / "v1"
ARTIFACT_OF_MODEL = {
    "classes": "classes",
    "featureless": "featureless",
    "multilabel": "multilabel",
    "links": "links",
    "han": "classes",
    "paper": "classes",
    "mlp": "classes",
}


@pytest.mark.parametrize(("model", "artifact"), ARTIFACT_OF_MODEL.items())
def test_a_model_of_version_1_predicts_as_it_did(model, artifact):
    expected = pd.read_csv(FROZEN / "models" / model / "predictions.csv", keep_default_na=False)
    options = {"top": 3} if artifact == "links" else {}
    found = lspi_model.predict(FROZEN / "models" / model, FROZEN / f"{artifact}.h5", **options)
    pd.testing.assert_frame_equal(pd.DataFrame(found.columns()), expected, check_dtype=False, atol=1e-5)


def test_an_artifact_of_version_1_keeps_its_table_columns():
    papers = pd.read_csv(FROZEN / "tables" / "papers.csv")
    with lspi_prep.open_artifact(FROZEN / "classes.h5") as artifact:
        nodes = artifact.graph.nodes["paper"]
    year, venue, title = nodes.columns
    assert nodes.node_ids() == papers.id.tolist()
    assert (list(venue.cells), list(title.cells)) == (papers.venue.tolist(), papers.title.tolist())
    np.testing.assert_array_equal(year.cells, papers.year)


def test_the_frozen_files_of_version_1_open_whole():
    expected = json.loads((FROZEN / "statistics.json").read_text())
    with lspi_prep.open_artifact(FROZEN / "demo.h5") as artifact:
        for row, (name, path) in zip(expected, artifact.paths.items(), strict=True):
            assert path.summary().items() >= row.items() and artifact.adjacency(name).nnz == row["kept_edges"]
        assert artifact.graph.labels.classes == ("databases", "networks", "vision")
    predictions = lspi_model.predict(FROZEN / "run", FROZEN / "demo.h5")
    assert predictions.ids == [f"p{number}" for number in range(60)]
    np.testing.assert_allclose(
        predictions.probabilities, np.load(FROZEN / "run" / "seed-0" / "probabilities.npy"), atol=1e-5
    )


def test_a_migrated_model_spells_out_every_setting():
    paper, han = (load_network(FROZEN / "models" / name).design.settings for name in ("paper", "han"))
    assert (paper.neighbor_ids, paper.fade_decay, paper.restore_lengths, paper.hidden) == (False, False, False, 4)
    assert (han.neighbor_ids, han.fade_decay, han.restore_lengths, han.own_view) == (True, True, False, False)


def test_a_saved_model_never_takes_on_a_present_default(monkeypatch):
    migrate = MIGRATIONS[1]

    def forgetful(header, arrays):
        header, arrays = migrate(header, arrays)
        del header["settings"]["weighting"]
        return header, arrays

    monkeypatch.setitem(MIGRATIONS, 1, forgetful)
    with pytest.raises(lspi_prep.LspiError, match="lacks the settings weighting"):
        load_network(FROZEN / "models" / "paper")
