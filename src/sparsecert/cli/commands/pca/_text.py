"""The result of the pca command, for a reader at a terminal."""

from sparsecert.cli._fits import print_validation
from sparsecert.cli._terminal import print_table, say
from sparsecert.cli.commands.pca._analysis import (
    MATCHING,
    NEXT_BEST_HEADER,
    NO_JOINT_OPTIMUM,
    Analysis,
)

# Tuning: the most components whose correlations fit across a terminal.
_MOST_ACROSS = 10


def print_analysis(analysis: Analysis) -> None:
    """Print the components, what they explain together, and the extras that were asked for."""
    if analysis.validation is not None:
        print_validation(analysis.validation)
    for t in range(len(analysis.found.components)):
        _print_component(analysis, t)
    say()
    say(analysis.against_pca())
    if len(analysis.found.components) > 1:
        say(NO_JOINT_OPTIMUM)
        _print_correlations(analysis)
    if analysis.selection is not None:
        _print_frequencies(analysis)
    for caution in analysis.cautions:
        say()
        say(caution, bold=True)


def _print_component(analysis: Analysis, t: int) -> None:
    say()
    say(f"Component {t + 1}: {analysis.heading(t)}", bold=True)
    rows = [(name, f"{loading:+.4f}") for name, loading in analysis.loadings(t)]
    print_table(("variable" if analysis.data.names else "position", "loading"), rows, "<>")
    say(f"Certificate: {analysis.certificate(t)}")
    say(analysis.claim(t))
    if analysis.found.components[t].runners_up:
        print_table(NEXT_BEST_HEADER, analysis.next_best(t), ">><<")
        say(analysis.unlisted(t))


def _print_correlations(analysis: Analysis) -> None:
    """Print the strongest correlation, and the lower triangle where it says more and fits."""
    matrix = analysis.found.score_correlation
    say()
    say(analysis.strongest_correlation())
    if 2 < (n := len(matrix)) <= _MOST_ACROSS:
        rows = [(f"PC{t + 1}", *(f"{r:z.2f}" for r in matrix[t, :t])) for t in range(1, n)]
        print_table(("", *(f"PC{t}" for t in range(1, n))), rows, "<" + ">" * (n - 1))


def _print_frequencies(analysis: Analysis) -> None:
    say()
    say(analysis.resampling(), bold=True)
    titles: dict[int | None, str] = {None: "chosen"}
    if (n := len(analysis.found.components)) > 1:
        say(MATCHING)
        titles |= {t: f"in component {t + 1}" for t in range(n)}
    for t, title in titles.items():
        rows = [(name, f"{share:.0%}") for name, share in analysis.frequencies(t)]
        print_table(("variable", title), rows, "<>")
