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
from sparsecert.inputs._variables import Names, name_text, pick_names
from sparsecert.models._training import Training
from sparsecert.models._writing import whole_file

FORMAT = 2
# A model of a million variables takes about a quarter of each limit. The parser needs some 100
# bytes for a value, and several times that for a list or an object.
_MOST_BYTES, _MOST_VALUES, _MOST_CONTAINERS = 250_000_000, 20_000_000, 2_000_000

Document = dict[str, Any]
FilePath = str | os.PathLike[str]

_ESTIMATORS = {
    "components": "SparsePCA",
    "subset": "BestSubsetRegression",
    "classifier": "BestSubsetClassifier",
}
# These describe one run or one machine, and not the model.
_NOT_KEPT = {"time_limit", "node_limit", "memory_limit", "n_threads", "progress", "callback"}


def write_model(
    path: FilePath, content: Document, options: Mapping[str, Any], training: Training | None = None
) -> None:
    """Write a result's ``kind`` and numbers, with the options and data that it was found under."""
    kept = {name: value for name, value in options.items() if name not in _NOT_KEPT}
    about = {"options": kept, "training": (training or Training())._asdict()}
    document = _plain({"format": FORMAT, "version": sparsecert.__version__, **content, **about})
    document["checksum"] = _checksum(document)
    entries = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
    text = ("{\n" + ",\n".join(entries) + "\n}\n").encode()
    _check_size(path, len(text), text, "fit it to fewer variables, or use pickle")
    with whole_file(Path(path)) as file:
        file.write(text)


def _check_size(path: FilePath, n_bytes: int, text: bytes, remedy: str) -> None:
    """Refuse a model file past the limits, before it is parsed."""
    for amount, most, what in (
        (n_bytes, _MOST_BYTES, "bytes"),
        (text.count(b","), _MOST_VALUES, "values"),
        (text.count(b"[") + text.count(b"{"), _MOST_CONTAINERS, "lists and objects"),
    ):
        if amount > most:
            raise ValueError(f"{path} is past a model file's limit of {most:,} {what}; {remedy}.")


def load(path: FilePath) -> Any:
    """Return the fitted estimator that ``save``, or the flag ``--save``, wrote to a file.

    Parameters
    ----------
    path : str or path-like
        A model file of this or an earlier format. Opening it runs no code.

    Returns
    -------
    SparsePCA, BestSubsetRegression or BestSubsetClassifier
        An estimator that chose its size by cross-validation comes back as one that was given it.

    Raises
    ------
    ValueError
        If the file is no model, is damaged or edited, is of a later format, or is past the limits.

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
    remedy, text = "pass a file from save or --save", b"null"
    with path.open("rb") as file:
        if b"{" in file.peek(64)[:64]:  # A large file of another kind is told by its start.
            _check_size(path, path.stat().st_size, b"", remedy)
            text = file.read(_MOST_BYTES + 1)
    _check_size(path, len(text), text, remedy)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged, or is not JSON ({error}); save the model again."
        ) from error
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError(f"{path} is no sparsecert model; {remedy}.")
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
    is_list = np.iterable(value) and not isinstance(value, bytes)
    return [_plain(item) for item in value] if is_list else name_text(value)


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
