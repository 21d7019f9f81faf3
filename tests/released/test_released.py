"""What a release offered still works. Each folder here is one release, and is never edited."""

import json
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import sparsecert as sc
from tests.released import record

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/signatures.json"))
PICKLES = sorted(path for release in RELEASES for path in release.glob("*.pickle"))
MODELS = sorted(path for release in RELEASES for path in release.glob("*.model"))
PROGRAMS = {
    f"{path.parent.name}-{page}": blocks
    for path in sorted(Path(__file__).parent.glob("*/manual.json"))
    for page, blocks in json.loads(path.read_text()).items()
}
# These say how far a search had to go for its answer, which is no promise.
OF_THE_SEARCH = {"history", "n_nodes", "lower", "upper", "next_best_bound", "runners_up_bound"}
# Parameters whose default has changed on purpose. The changelog has the upgrade step for each.
NEW_DEFAULTS = {"deflation", "fit_intercept", "normalize"}

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
each_pickle = pytest.mark.parametrize("file", PICKLES, ids=lambda f: f"{f.parent.name}-{f.stem}")


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def assert_holds(new, old, place="", *, within=1e-9, free=()):
    """Assert that ``new`` has all that ``old`` has. It may have more keys."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), place
        for key in old.keys() - free:
            assert_holds(new[key], old[key], f"{place}.{key}", within=within, free=free)
    elif isinstance(old, list):
        assert len(new) == len(old), place
        for i, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{place}[{i}]", within=within, free=free)
    elif isinstance(old, float):
        assert new == pytest.approx(old, rel=within, abs=within, nan_ok=True), place
    else:
        assert new == old, place


@pytest.fixture(scope="module")
def made_today():
    return record.make_objects()


@each_pickle
def test_a_pickle_loads_whole_and_gives_the_same_answers(file):
    thing = pickle.loads(file.read_bytes())
    expected = recorded(file.parent, "answers")[file.stem]
    for loaded in (thing, pickle.loads(pickle.dumps(thing))):
        assert_holds(record.answers(loaded), expected)
        assert " object at 0x" not in repr(loaded)


@each_pickle
def test_the_same_call_gives_the_same_answers(file, made_today):
    expected = recorded(file.parent, "answers")[file.stem]
    assert_holds(record.answers(made_today[file.stem]), expected, within=2e-6, free=OF_THE_SEARCH)


@pytest.mark.parametrize("file", MODELS, ids=lambda f: f"{f.parent.name}-{f.stem}")
def test_a_model_file_gives_the_outputs_of_its_fit(file):
    outputs = recorded(file.parent, "answers")[file.stem]
    expected = outputs.get("predict") or outputs["transform"]
    assert_allclose(sc.load(file).apply(record.TABLE), expected, atol=1e-9)


@pytest.mark.parametrize("page", PROGRAMS)
def test_the_programs_of_the_manual_still_run(page, run_program):
    run_program(PROGRAMS[page], page)


@each_release
def test_every_call_still_fits_its_signature(release):
    today = record.signatures()
    for name, old in recorded(release, "signatures").items():
        positional = [p[0] for p in old if p[1] == "POSITIONAL_OR_KEYWORD"]
        still = [p[0] for p in today[name] if p[1] == "POSITIONAL_OR_KEYWORD"]
        assert still[: len(positional)] == positional, name
        defaults = {p[0]: p[2] for p in today[name] if "VAR" not in p[1]}
        for parameter, kind, default in old:
            if "VAR" in kind:
                assert kind in [p[1] for p in today[name]], name
            else:
                is_kept = default in (None, defaults.pop(parameter))
                assert is_kept or parameter in NEW_DEFAULTS, (name, parameter)
        assert None not in defaults.values(), f"{name} has a new required parameter"


@each_release
def test_every_flag_is_still_there(release):
    assert_holds(record.flags(), recorded(release, "flags"))


@each_release
def test_commands_print_the_same_json(release):
    for command, old in recorded(release, "json").items():
        upgraded = next(each for each in record.COMMANDS if each.startswith(command))
        assert_holds(record.printed_json(upgraded), old, command, within=2e-6, free=OF_THE_SEARCH)
