"""The commands, and the one place where a fault becomes a line and an exit status."""

import io
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from sparsecert import __version__
from sparsecert.cli._options import switch, with_groups
from sparsecert.cli._terminal import held_notes, in_flags, note
from sparsecert.cli.commands._apply import apply
from sparsecert.cli.commands._certify import certify
from sparsecert.cli.commands._compile import compile
from sparsecert.cli.commands._demo import demo
from sparsecert.cli.commands._learn import learn
from sparsecert.cli.commands._verify import verify
from sparsecert.cli.commands.pca._command import pca
from sparsecert.cli.commands.recover._command import recover
from sparsecert.cli.commands.subset._command import subset
from sparsecert.messages._wording import printable

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
for _command in (demo, pca, subset, apply, verify, recover, certify, learn, compile):
    app.command()(with_groups(_command))


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, switch("--version", "Print the version.")] = False,
) -> None:
    """Sparse PCA, best subsets and sparse recovery, with certificates of how good the answer is."""
    if version:
        print(f"sparsecert {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run(arguments: Sequence[str] | None) -> int:
    """Run one command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), held_notes():
            warnings.showwarning = lambda message, *_, **__: note(message)
            return app(arguments, prog_name="sparsecert", standalone_mode=False) or 0
    except typer.TyperException as error:
        message = f"{error.format_message().rstrip('.')}; see --help."
    except (ValueError, OSError, MemoryError) as error:
        message = in_flags(error) or "there is not enough memory; use a smaller input."
        if isinstance(error, OSError) and error.filename and error.strerror:
            message = f"{error.filename}: {error.strerror.lower()}; check the path."
    print(f"sparsecert: error: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    return 2
