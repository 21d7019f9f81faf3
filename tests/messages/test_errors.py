import pickle

import pytest

from sparsecert.inputs._checks import check_count
from sparsecert.messages._errors import phrase, respell, warn


def as_flag(argument):
    return f"--{argument.name}" + ("" if argument.value is ... else f" {argument.value}")


def test_an_error_keeps_its_arguments_through_nesting_and_pickling():
    with pytest.raises(ValueError, match=r"k=9 is too large; pass at most 3 \(X has") as caught:
        check_count(9, "k", 1, 3, phrase("{X} has {}", "{k} k=1"))
    error = pickle.loads(pickle.dumps(caught.value))
    assert respell(error, as_flag) == "--k 9 is too large; pass at most 3 (--X has {k} k=1)."


def test_a_warning_keeps_its_arguments_and_points_at_the_caller():
    with pytest.warns(UserWarning, match="raise time_limit") as caught:
        warn(phrase("raise {time_limit}"))
    assert respell(caught[0].message, as_flag) == "raise --time_limit"
    assert caught[0].filename == __file__
