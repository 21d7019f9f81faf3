"""Messages that know which arguments they name, so that a command can write them as flags."""

import inspect
import os
import string
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self


class Argument(NamedTuple):
    """A mention of an argument. ``value`` is ``...`` where the message gives none."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


class Message(str):
    """The text of an error or a warning, which is its ``parts`` written as in Python."""

    parts: tuple[str | Argument, ...]

    def __new__(cls, parts: Iterable[str | Argument]) -> Self:
        parts = tuple(parts)
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self.parts,)


def argument(name: str, value: Any = ...) -> Message:
    """Mention an argument, with or without its value."""
    return Message([Argument(name, value)])


def phrase(template: str, *texts: Any, **values: Any) -> Message:
    """Fill a template: ``{}`` takes the next of ``texts``, and ``{name}`` mentions an argument.

    Whatever comes from the user belongs in ``texts``, where its braces mean nothing.

    >>> phrase("{n_best} does not suit {positive}; drop {} of them.", "one", positive=True)
    'n_best does not suit positive=True; drop one of them.'
    """

    def parts(texts: Iterator[Any]) -> Iterator[str | Argument]:
        for literal, field, style, _ in string.Formatter().parse(template):
            yield literal
            if field:
                yield Argument(field, values.get(field, ...))
            elif field is not None:
                text = next(texts)
                yield from text.parts if isinstance(text, Message) else [format(text, style or "")]

    return Message(parts(iter(texts)))


def respell(fault: BaseException | str, spell: Callable[[Argument], str]) -> str:
    """Return the text of an error or a warning, with each argument as ``spell`` writes it."""
    text = fault.args[0] if isinstance(fault, BaseException) and fault.args else fault
    if not isinstance(text, Message):
        return str(fault)
    return "".join(spell(part) if isinstance(part, Argument) else part for part in text.parts)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the first caller outside the package."""
    package = os.path.dirname(os.path.dirname(__file__))
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(category(message), stacklevel=level)
