import pytest

from sparsecert.inputs._variables import Columns

COLUMNS = Columns(5, ["alpha", "3", "a,b", "twin", "twin"])


def test_names_and_positions_mix():
    assert COLUMNS.find(["a,b", 0, "alpha", 3], "include").tolist() == [0, 2, 3]


def test_a_typed_name_beats_a_number_and_a_comma():
    assert COLUMNS.find_typed(["3", "a,b", "alpha, 4"], "--include") == [1, 2, 0, 4]
    assert Columns(3, numbers=[1, 2, 3], noun="column").find_typed(["1,3"], "--ignore") == [0, 2]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("alpah", "include holds 'alpah', which is not in X.*'alpha'"),
        ("twin", r"columns \[3, 4\]"),
        (5, "from 0 to 4"),
        (-1, "from 0 to 4"),
        ([True], "Booleans"),
    ],
)
def test_a_fault_is_named(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        COLUMNS.find(given, "include")
