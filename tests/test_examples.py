"""Runs each example at a small size, and checks what it claims to show."""

import pytest
from matplotlib.image import imread

from examples import (
    compressed_image,
    differential_equation,
    direction_finding,
    fourier_operator,
    index_tracking,
    phase_transition,
    photograph,
)


@pytest.fixture
def folder(tmp_path):
    """Yield a folder that does not exist yet, and expect one picture in it afterwards."""
    yield tmp_path / "new"
    (picture,) = (tmp_path / "new").iterdir()
    assert imread(picture).std() > 0


def test_photograph(folder):
    scores = photograph.main(folder, size=64)
    assert scores["Denoised"] > scores["Noisy"] + 4
    assert scores["Inpainted"] > scores["Noisy"] + 4


def test_compressed_image(folder):
    scores = compressed_image.main(folder, side=64)
    assert scores["Basis pursuit"] > scores["Zeros for the rest"] + 5


def test_direction_finding(folder):
    for found in direction_finding.main(folder).values():
        assert found.tolist() == direction_finding.DIRECTIONS.tolist()


def test_fourier_operator(folder):
    assert max(fourier_operator.main(folder, n=2**12, n_tones=4).values()) < 0.05


def test_phase_transition(folder):
    limits = phase_transition.main(folder, m=24, n=72, n_trials=6, step=3)
    assert limits["Gaussian"]["omp, k steps"] > limits["±1"]["omp, k steps"]
    assert limits["±1"]["basis_pursuit"] > limits["±1"]["omp, k steps"]


def test_index_tracking(folder):
    errors = index_tracking.main(folder, most=5)
    assert errors["best subset"] < errors["largest stocks"]


def test_differential_equation(folder):
    terms = {"x": ["x", "y"], "y": ["x", "y", "x z"], "z": ["z", "x y"]}
    assert differential_equation.main(folder) == (terms, {"x": 6, "y": 6, "z": 6})
