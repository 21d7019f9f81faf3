"""Model files of every format still open, whole. The files here are never edited."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sparsecert as sc
from sparsecert.models._training import hash_values
from tests.released.record import TABLE
from tests.released.test_released import assert_holds

FILES = sorted(Path(__file__).parent.glob("format_*/*.json"))
# What the fits themselves gave for three samples. Those of the components had gaps.
SAMPLES = {
    "components": TABLE[:3].mask(np.eye(3, 6, dtype=bool)),
    "subset": TABLE[:3],
    "factors": TABLE[:3].assign(kind=["low", None, "high"]),
    "classifier": TABLE[:3],
}
OUTPUTS = {
    "components": [[-1.66623198, 1.66565979], [-0.8804644, 0.82476403], [-1.34476886, 0.97711214]],
    "subset": [-12.31319988, 0.11871976, -3.9954286],
    "factors": [2.31101252, -11.21518604, -1.70986093],
    "classifier": [[0.99999374, 6.26e-06], [0.51396848, 0.48603152], [0.99548115, 0.00451885]],
}


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_model_file_gives_the_same_outputs_and_loses_nothing(file, tmp_path):
    model = sc.load(file)
    chosen = SAMPLES[file.stem][model.required_features_[::-1]]
    assert_allclose(model.apply(chosen), OUTPUTS[file.stem], atol=1e-8)
    model.save(tmp_path / "again.json")
    again, old = (json.loads(path.read_text()) for path in (tmp_path / "again.json", file))
    assert_holds(again, old, within=0, free={"format", "version", "checksum"})


def test_the_format_that_is_written_today_is_kept_here(tmp_path):
    sc.load(FILES[0]).save(tmp_path / "model.json")
    written = json.loads((tmp_path / "model.json").read_text())["format"]
    assert {file.stem for file in FILES if file.parent.name == f"format_{written}"} == set(OUTPUTS)


def test_the_hash_that_stored_models_hold_has_not_changed():
    found = hash_values([[1.5, 0], [-2, np.nan], [3, 4]], ["b", "a", "b"], [1, 2, 3])
    assert found == "b41d6fdf4aba57a8c7da4ed3dc9b61d617e8d5bdd1087554fafbad21bd1eb189"
