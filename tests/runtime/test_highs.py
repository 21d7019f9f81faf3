"""Our models and the user's own, which share a process."""

from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np
import pytest

from sparsecert.runtime._highs import minimise

ONE, POSITIVE = (np.ones(1), np.ones(1)), (np.zeros(2), np.full(2, np.inf))


def ours(n_integer=0, **options):
    return minimise(np.ones(2), [[1.0, 2.0]], ONE, POSITIVE, n_integer, **options)


def users_model_is_solved():
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("threads", 3)
    highs.maximize(highs.addVariable(0, 1))
    return highs.getModelStatus() == highspy.HighsModelStatus.kOptimal


@pytest.mark.parametrize(("n_integer", "expected"), [(0, [0, 0.5]), (2, [1, 0])])
def test_the_users_number_of_threads_works_before_and_after_ours(n_integer, expected):
    def alternate():
        for _ in range(2):
            assert ours(n_integer).getSolution().col_value == expected
            assert users_model_is_solved()

    with ThreadPoolExecutor(1) as pool:  # A thread on which HiGHS has never run.
        pool.submit(alternate).result()


def test_a_refused_option_is_a_failure():
    assert ours(no_such_option=1) is None
