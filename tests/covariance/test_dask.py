import os
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.covariance import leading_eigenvalues, scores, squared_norm
from sparsecert.covariance.passes import _dask
from tests.covariance.oracles import build, check_contract, exact_covariance, mixed_data

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

UNEVEN = ((1, 100, 49), (3, 16, 4))


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "silence_logs": 50}
    with distributed.LocalCluster(
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **options,
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as connected:
        yield connected


@pytest.mark.parametrize("form", [False, True])
@pytest.mark.parametrize("chunk_type", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_contract_on_the_default_scheduler(rng, force_tiles, form, chunk_type):
    force_tiles(form=form, side=12)
    X = mixed_data(rng)
    given = da.from_array(X, chunks=UNEVEN).map_blocks(chunk_type)
    check_contract(build(given, scale=True).matrix, exact_covariance(X, scale=True))


def test_chosen_rows_and_unknown_chunk_sizes(rng, force_tiles):
    force_tiles(side=23)
    X, rows = mixed_data(rng), np.arange(0, 60, 2)
    given = da.from_array(X, chunks=UNEVEN)
    given = given[given[:, 12] > 2.5]
    check_contract(build(given, rows=rows).matrix, exact_covariance(X[X[:, 12] > 2.5][rows]))
    assert np.isnan(given.shape[0])


def test_summaries(rng, force_tiles, monkeypatch):
    force_tiles(side=12)
    monkeypatch.setattr("sparsecert.covariance._summaries._DIRECT_SIZE", 0)
    X = mixed_data(rng)
    given, mean, scale = da.from_array(X, chunks=UNEVEN), X.mean(axis=0), np.full(23, 2.0)
    Z, loadings = (X - mean) / scale, np.eye(23)[[1, 11, 20]]
    np.testing.assert_allclose(scores(given, loadings, mean, scale, Budget()), Z @ loadings.T)
    assert squared_norm(given, mean, scale, Budget()) == pytest.approx((Z**2).sum())
    expected = np.linalg.eigvalsh(np.cov(X.T))[-1]
    assert leading_eigenvalues(build(given).matrix, 1) == pytest.approx([expected])


def test_cluster_sends_back_only_lists_and_requested_rows(rng, force_tiles, monkeypatch, client):
    force_tiles(side=100, longest_list=2)
    X, sizes, run = rng.normal(size=(500, 300)) + 1e8, [], _dask.DaskSamples.run

    def weigh(self, jobs, n_jobs, receive, n_threads):
        def note(place, result):
            sizes.append(sum(np.size(part) for part in result))
            receive(place, result)

        run(self, jobs, n_jobs, note, n_threads)

    monkeypatch.setattr(_dask.DaskSamples, "run", weigh)
    with distributed.get_task_stream(client) as stream:
        matrix = build(da.from_array(X, chunks=((7, 493), (130, 170)))).matrix
        lists, rows = matrix.neighbours(2), matrix.rows(np.array([5, 250]))
    local = build(X).matrix
    np.testing.assert_allclose(lists.magnitude, local.neighbours(2).magnitude, atol=1e-6)
    np.testing.assert_allclose(rows, local.rows(np.array([5, 250])), atol=2 * matrix.error)
    assert max(sizes) <= 2 * 100 * 2 and sum(sizes) < 300**2 / 10
    assert any("sparsecert" in str(task["key"]) for task in stream.data)


def test_nan_in_a_chunk_on_the_cluster(rng, force_tiles, client):
    force_tiles()
    X = mixed_data(rng)
    X[120, 20] = np.nan
    with pytest.raises(ValueError, match="X contains NaN in column 20; drop"):
        sc.sparse_pca(da.from_array(X, chunks=UNEVEN), 3)


def test_losing_a_worker_in_mid_pass(force_tiles, monkeypatch, client, tmp_path):
    force_tiles(side=10, longest_list=2)
    X, _ = sc.datasets.spiked_model(200, 40, 4, strength=3, random_state=0)
    expected, marker = sc.sparse_pca(X, 4), str(tmp_path / "lost")
    run = _dask.DaskSamples.run

    def exit_once(finish, tile):
        try:
            Path(marker).touch(exist_ok=False)
        except FileExistsError:
            return finish(tile)
        os._exit(1)

    def sabotage(self, jobs, n_jobs, receive, n_threads):
        def changed(number, job):
            if n_jobs == 10 and number == 5:  # The sixth of the pass's ten tiles.
                return job._replace(finish=lambda tile: exit_once(job.finish, tile))
            return job

        run(self, (changed(*each) for each in enumerate(jobs)), n_jobs, receive, n_threads)

    monkeypatch.setattr(_dask.DaskSamples, "run", sabotage)
    before = set(client.run(os.getpid).values())
    found = sc.sparse_pca(da.from_array(X, chunks=(70, 15)), 4)
    assert len(before - set(client.run(os.getpid, on_error="ignore").values())) == 1
    assert found.certificate.status == expected.certificate.status == "optimal"
    assert np.array_equal(found.support, expected.support)
    assert found.variance == pytest.approx(expected.variance, rel=1e-12)
