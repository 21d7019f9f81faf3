"""Model files: plain JSON with a format number and a checksum. Opening one runs no code."""

import hashlib
import json
import math
import os
from collections.abc import Hashable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import sparsecert
from sparsecert._certificate import Certificate, Checkpoint
from sparsecert._runners_up import RunnerUp
from sparsecert.inputs._variables import Names, pick_names
from sparsecert.models._writing import whole_file

FORMAT = 1

Document = dict[str, Any]
FilePath = str | os.PathLike[str]

_ESTIMATORS = {"components": "SparsePCA", "subset": "BestSubsetRegression"}
# These describe one run or one machine, and not the model.
_NOT_KEPT = {"time_limit", "node_limit", "memory_limit", "n_threads", "progress", "callback"}


def write_model(path: FilePath, content: Document, options: Mapping[str, Any]) -> None:
    """Write a result's ``kind`` and numbers, with the options that it was found under."""
    kept = {name: value for name, value in options.items() if name not in _NOT_KEPT}
    document = _plain({"format": FORMAT, **content, "options": kept})
    document["checksum"] = _checksum(document)
    entries = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
    with whole_file(Path(path)) as file:
        file.write(("{\n" + ",\n".join(entries) + "\n}\n").encode())


def load(path: FilePath) -> Any:
    """Return the fitted estimator that ``save``, or the flag ``--save``, wrote to a file.

    That is a :class:`SparsePCA` or a :class:`BestSubsetRegression`. An estimator that chose its
    size by cross-validation comes back as one that was given that size.

    Raises
    ------
    ValueError
        If the file is no model, is damaged or edited, or is of a later format.

    Examples
    --------
    >>> import pathlib, tempfile, sparsecert as sc
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sc.SparsePCA(1, 2, scale=True).fit(X).save(pathlib.Path(folder, "wine.json"))
    ...     model = sc.load(pathlib.Path(folder, "wine.json"))
    >>> model.apply(X[["flavanoids", "total_phenols"]]).shape
    (178, 1)
    """
    document = _read(Path(path))
    try:
        model = getattr(sparsecert, _ESTIMATORS[document["kind"]])()
        known = model.get_params().keys() & document["options"].keys()
        model.set_params(**{name: _tuples(document["options"][name]) for name in known})
        return model._restore(document)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"{path} is damaged ({error!r}); save the model again.") from error


def _read(path: Path) -> Document:
    with path.open("rb") as file:
        try:  # A large file of another kind is told by its start.
            document: Any = json.loads(file.read()) if b"{" in file.peek(64)[:64] else None
        except (ValueError, RecursionError) as error:
            raise ValueError(
                f"{path} is damaged, or is not JSON ({error}); save the model again."
            ) from error
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError(f"{path} is no sparsecert model; pass a file from save or --save.")
    if version > FORMAT:
        raise ValueError(
            f"{path} is of model format {version}, and this sparsecert reads formats up to "
            f"{FORMAT}; upgrade it."
        )
    if document.pop("checksum", None) != _checksum(document):
        raise ValueError(
            f"{path} is damaged or was edited, so its numbers and certificates cannot be trusted "
            "(its checksum differs); save the model again."
        )
    return document


def _checksum(document: Document) -> str:
    """Hash the values alone, which survive other spacing, other key order, and 1 for 1.0."""
    values = json.loads(json.dumps(document), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    """Return a value in strict JSON's types. Any other, infinity included, becomes its text."""
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    return [_plain(item) for item in value] if np.iterable(value) else str(value)


def _tuples(value: Any) -> Hashable:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def read_names(names: list[Any] | None) -> Names:
    """Return saved names. One with several levels is a tuple again."""
    return None if names is None else tuple(map(_tuples, names))


def read_numbers(values: Any) -> np.ndarray:
    """Return saved numbers, of which those that are not finite are text."""
    return np.array(values, dtype=np.float64)


def describe_choice(result: Any) -> Document:
    """Return a component's or a subset's variables, with what was proved about them."""
    return {
        "features": result.features,
        "support": result.support,
        "certificate": asdict(result.certificate),
        "runners_up": [
            {"support": each.support, "value": each.value} for each in result.runners_up
        ],
        "runners_up_bound": result.runners_up_bound,
    }


def read_choice(saved: Document, names: Names) -> dict[str, Any]:
    """Return the fields that :func:`describe_choice` wrote, the certificate as it was made."""
    proof, bound = saved["certificate"], saved["runners_up_bound"]
    history = tuple(Checkpoint(*moment) for moment in proof["history"])
    return {
        "support": np.array(saved["support"], dtype=np.intp),
        "certificate": Certificate(**proof | {"history": history}),
        "runners_up": tuple(
            RunnerUp(tuple(each["support"]), pick_names(names, each["support"]), each["value"])
            for each in saved["runners_up"]
        ),
        "runners_up_bound": None if bound is None else float(bound),
    }
