from pathlib import Path

import sparsecert
from tests.mutants import by_area


def test_every_mutant_still_finds_its_line():
    package = Path(sparsecert.__file__).parent
    lost = [
        mutant.name
        for mutants in by_area().values()
        for mutant in mutants
        if (package / mutant.file).read_text(encoding="utf-8").count(mutant.old) != 1
    ]
    assert not lost
