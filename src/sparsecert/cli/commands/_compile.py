"""``sparsecert compile``."""

import sparsecert
from sparsecert.cli._terminal import on_terminal, say


def compile() -> None:
    """Compile every method for this processor now, as for a container image or a cluster."""
    sparsecert.compile(progress=on_terminal())
    say("Every method is compiled and cached.")
