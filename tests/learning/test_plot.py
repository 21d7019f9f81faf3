import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError

import sparsecert as sc


def draw(dictionary, shape=None):
    return sc.plot.atoms(dictionary, shape, Figure().subplots())


def test_patches_are_tiled_row_by_row_at_full_contrast():
    ax = draw(np.eye(4, 3) * [5, -0.1, 0])
    mosaic = ax.images[0].get_array()
    assert (mosaic.shape, ax.get_title()) == ((5, 5), "3 atoms")
    assert mosaic[:2].tolist() == [[1, 0.5, 1, 0.5, 0], [0.5, 0.5, 1, 0.5, 0.5]]
    assert draw(np.ones((18, 2)), (2, 3, 3)).images[0].get_array().shape == (2, 7, 3)
    assert draw(np.ones((4, 2000))).get_title() == "The first 1,024 of 2,000 atoms"


def test_other_atoms_are_curves_and_a_phase_does_not_hide_them():
    imaginary, real = draw(1j * np.arange(5)[:, None]).lines
    np.testing.assert_allclose(np.abs(real.get_ydata()), 0.42 * np.arange(5) / 4)
    np.testing.assert_allclose(imaginary.get_ydata(), 0, atol=1e-15)
    assert len(draw(np.eye(4), 4).lines) == 4


def test_the_result_and_the_estimator_draw_alike(rng):
    X, options = rng.standard_normal((50, 4)), {"max_iter": 2, "random_state": 0}
    both = sc.learn_dictionary(X.T, 6, 1, **options), sc.DictionaryLearning(6, 1, **options).fit(X)
    np.testing.assert_array_equal(*(draw(each).images[0].get_array() for each in both))
    with pytest.raises(NotFittedError):
        draw(sc.DictionaryLearning())
    with pytest.raises(ValueError, match="length 4"):
        draw(both[0], (3, 2))
