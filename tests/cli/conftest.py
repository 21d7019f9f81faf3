import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from sparsecert.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=refuse)

    @property
    def error(self):
        """The message of a refusal, which is one line and comes with no result."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def without_earlier_notes(monkeypatch):
    """The readers' tests make notes outside any command, where nothing clears them."""
    monkeypatch.setattr("sparsecert.cli._terminal._held", [])


@pytest.fixture
def run(capsys):
    def call(line, *more):
        return Run(main([*line.split(), *map(str, more)]), *capsys.readouterr())

    return call


@pytest.fixture
def table(rng):
    """Write table.csv, in which b, d and e move together, and so do a and f."""
    X = rng.standard_normal((80, 7))
    X[:, [1, 3, 4]] += 3 * rng.standard_normal((80, 1)) * [1, -1, 1]
    X[:, [0, 5]] += 2 * rng.standard_normal((80, 1))
    frame = pd.DataFrame(X, columns=list("abcdefg"))
    frame.to_csv("table.csv", index=False)
    return frame


@pytest.fixture
def system(rng):
    """Write A.npy and y.npy, and return A with the three-sparse x behind y."""
    A = rng.standard_normal((24, 40))
    x = np.zeros(40)
    x[[3, 17, 30]] = 2, 3, 1.5
    np.save("A.npy", A)
    np.save("y.npy", A @ x)
    return A, x
