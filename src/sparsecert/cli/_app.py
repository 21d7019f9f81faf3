"""The commands, and the one place where a fault becomes a line and an exit status."""

import io
import sys
import warnings
from collections.abc import Sequence

import typer

import sparsecert
from sparsecert.cli._options import register, switch
from sparsecert.cli._terminal import held_notes, in_flags, note, on_terminal, say
from sparsecert.cli.commands._certify import Certify
from sparsecert.cli.commands._demo import demo
from sparsecert.cli.commands._models import Apply, Verify
from sparsecert.cli.commands._recover import Learn, Recover
from sparsecert.cli.commands.pca._command import FindComponents
from sparsecert.cli.commands.subset._command import FindSubsets
from sparsecert.messages._wording import printable

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
app.command()(demo)
register(app, "pca", FindComponents)
register(app, "subset", FindSubsets)
for _command in (Apply, Verify, Recover, Certify, Learn):
    register(app, _command.__name__.lower(), _command)


@app.command()
def compile() -> None:
    """Compile every method for this processor now, as for a container image or a cluster."""
    sparsecert.compile(progress=on_terminal())
    say("Every method is compiled and cached.")


@app.callback(invoke_without_command=True)
def _root(context: typer.Context, version: bool = switch("--version", "The version.")) -> None:
    """Sparse PCA, best subsets and sparse recovery, with certificates of how good the answer is."""
    if version:
        print(f"sparsecert {sparsecert.__version__}")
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
