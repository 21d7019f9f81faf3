import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as started:
        yield started


@pytest.mark.parametrize(
    "line", ["pca table.csv", "pca table.npz", "subset table.csv --target b", "recover A.npy Y.npy"]
)
def test_the_cluster_does_the_work_and_the_answer_is_the_same(run, table, system, cluster, line):
    scipy.sparse.save_npz("table.npz", scipy.sparse.csr_array(table))
    np.save("Y.npy", np.outer(np.load("y.npy"), [1, 2, 3]))
    before = cluster.workers[0].state.executed_count
    there = run(f"{line} -k 3 --json --scheduler", cluster.scheduler_address).json
    assert cluster.workers[0].state.executed_count > before
    here = run(f"{line} -k 3 --json").json
    (kind,) = here.keys() & {"components", "fits", "signals"}
    for ours, theirs in zip(here[kind], there[kind], strict=True):
        weights = "loadings" if kind == "components" else "coef"
        assert theirs["support"] == ours["support"]
        assert_allclose(theirs[weights], ours[weights])
