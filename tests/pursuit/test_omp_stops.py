"""Time limits, callbacks and progress within one signal, for the greedy methods."""

import numpy as np
import pytest
from scipy.sparse.linalg import aslinearoperator

import sparsecert as sc
from sparsecert.messages import _progress
from sparsecert.pursuit.gram import _form as gram_form
from tests.pursuit.omp_oracles import (
    FORMS,
    draw,
    in_a_stack,
    in_form,
    in_gram_form,
    textbook,
    true_norms,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("method", [*FORMS, in_a_stack, sc.simultaneous_omp])
def test_with_no_time_the_fit_is_empty_and_its_stop_true(method):
    Y = np.array([[3.0, 0, 0.5], [4, 0, 0]])
    result = method(np.eye(2), Y, max_residual=1, time_limit=0)
    assert result.stop.tolist() == ["time_limit", "exact_fit", "max_residual"]
    assert (result.residual_norm.tolist(), result.coef.any()) == ([5, 0, 0.5], False)
    with pytest.raises(ValueError, match="contains NaN"):
        method(np.eye(2), Y * np.nan, time_limit=0)


@pytest.mark.parametrize("method", [sc.omp, sc.simultaneous_omp])
def test_a_time_limit_returns_the_steps_so_far(rng, clock, method):
    A, y = draw(rng, (40, 90)), draw(rng, 40)
    norms, clock.tick = np.linalg.norm(A, axis=0), 1
    result = method(aslinearoperator(A), y, 30, column_norms=norms, time_limit=15)
    assert result.stop == "time_limit" and 0 < result.n_selected < 30
    np.testing.assert_allclose(result.coef, textbook(A, y, result.n_selected)[1][-1])
    assert result.residual_norm == pytest.approx(true_norms(A, y, result))


def test_a_time_limit_keeps_each_groups_steps_so_far(rng, clock):
    A, Y, groups = draw(rng, (100, 3000)), draw(rng, (100, 80)), np.arange(80) // 2
    whole, clock.tick = sc.simultaneous_omp(A, Y, 29, groups=groups, n_threads=1), 1
    result = sc.simultaneous_omp(A, Y, 29, groups=groups, n_threads=1, time_limit=2.5)
    counts = result.n_selected
    assert counts[0] == 29 and counts[-1] == 0 and len(set(counts)) == 3
    assert (result.stop == np.where(counts == 29, "n_nonzero", "time_limit")).all()
    assert (result.support == np.where(np.arange(29) < counts[:, None], whole.support, -1)).all()
    np.testing.assert_allclose(result.residual_norm, true_norms(A, Y, result))


@pytest.mark.parametrize("keep_path", [False, True])
def test_a_batch_keeps_the_signals_that_were_solved_in_time(rng, clock, keep_path):
    A, Y = draw(rng, (10, 700)), draw(rng, (10, 12_000))
    clock.tick = 1
    result = in_gram_form(A, Y, 3, time_limit=13, n_threads=1, keep_path=keep_path)
    done = result.stop == "n_nonzero"
    assert done[0] and (result.stop[~done] == "time_limit").all() and not done[-1]
    assert (result.n_selected == 3 * done).all()
    np.testing.assert_allclose(result.residual_norm, true_norms(A, Y, result))


def test_tables_that_time_cut_short_are_not_kept(rng, clock, monkeypatch):
    A, Y = draw(rng, (10, 1000)), draw(rng, (10, 4))
    dictionary, place = sc.Dictionary(A), gram_form.place

    def slow_place(*arguments):
        clock.now += 1
        place(*arguments)

    monkeypatch.setattr(gram_form, "place", slow_place)
    with in_form(small=False, gram=True):
        assert set(sc.omp(dictionary, Y, 3, time_limit=2, n_threads=1).stop) == {"time_limit"}
        assert dictionary._atoms.kept == {}


@pytest.mark.parametrize("omp", [sc.omp, in_a_stack])
def test_a_callback_sees_every_step_and_can_end_the_call(rng, omp):
    A, Y, seen = draw(rng, (12, 30), np.float32), draw(rng, (12, 3), np.float32), []
    result = omp(A, Y, 4, callback=lambda so_far: seen.append(so_far) or len(seen) == 6)
    assert result.stop.tolist() == ["n_nonzero", "stopped", "stopped"]
    assert result.n_selected.tolist() == [4, 2, 0]
    np.testing.assert_allclose(result.residual_norm, true_norms(A, Y, result))
    steps = textbook(A, Y[:, 0], 4)[1] + textbook(A, Y[:, 1], 2)[1]
    np.testing.assert_allclose([so_far.coef for so_far in seen], steps, rtol=1e-5)
    assert {(so_far.stop, so_far.coef.dtype.name) for so_far in seen} == {("stopped", "float32")}


def test_a_callback_sees_a_whole_group(rng):
    A, Y = draw(rng, (12, 30)), draw(rng, (12, 5))
    result = sc.simultaneous_omp(A, Y, callback=lambda so_far: so_far.support.shape == (5, 3))
    assert set(result.stop) == {"stopped"}
    np.testing.assert_allclose(result.coef, textbook(A, Y, 3)[1][-1])


def test_progress_shows_the_steps_of_one_signal(rng, capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    sc.omp(aslinearoperator(np.eye(2)), [4, 3], column_norms=1, progress=True)
    assert "1 atom, residual 3" in capsys.readouterr().err
