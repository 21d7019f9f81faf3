"""10x Genomics' counts: a matrix of genes by cells, beside a list of each."""

from pathlib import Path
from typing import Any

from xopen import xopen

from sparsecert.cli.files._arrays import read_matrix_market
from sparsecert.cli.files._limits import unpacked_size
from sparsecert.cli.files._table import Note, Reading, Table, Unreadable, choose, write_shape
from sparsecert.messages._wording import listing


def find_tenx(folder: Path) -> list[str]:
    """Return the names of the count matrices in a folder. GEO gives each sample's a prefix."""
    return sorted(path.name for path in folder.glob("*matrix.mtx*"))


def read_tenx(folder: Path, reading: Reading) -> Table:
    """Read a folder's counts, with the genes' symbols and the cells' barcodes."""
    matrices = find_tenx(folder)
    name = choose(matrices, matrices, "file", reading)
    prefix = name.partition("matrix.mtx")[0]
    genes = _read_list(folder, f"{prefix}features.tsv", f"{prefix}genes.tsv")
    cells = _read_list(folder, f"{prefix}barcodes.tsv")
    counts = read_matrix_market(folder / name, reading).values
    symbols = [row[:2][-1] for row in genes]  # The identifier, where no symbol follows it.
    kinds = [kind for row in genes for kind in row[2:3]]
    return cells_by_genes(counts, symbols, [row[0] for row in cells], kinds)


def _read_list(folder: Path, *names: str) -> list[list[str]]:
    found = sorted(path for path in folder.iterdir() if path.name.startswith(names))
    if not found:
        raise Unreadable(f"it has no {' or '.join(names)}; add it, or pass the matrix file itself.")
    unpacked_size(found[0])
    with xopen(found[0], encoding="utf-8-sig", threads=0) as lines:
        return [line.strip().split("\t") for line in lines if line.strip()]


def cells_by_genes(counts: Any, genes: list[str], cells: list[str], kinds: list[str]) -> Table:
    """Return counts of genes by cells the other way round, since the cells are the samples."""
    if counts.shape != (len(genes), len(cells)):
        raise Unreadable(
            f"its matrix is {write_shape(counts.shape)}, and it lists {len(genes):,} features and "
            f"{len(cells):,} barcodes; check that they are from one run."
        )
    notes: list[Note] = [
        "read 10x Genomics counts with a row for each cell and a column for each gene"
    ]
    if len(set(kinds)) > 1:
        notes.append(
            f"its features are of several kinds ({listing(sorted(set(kinds)))}); all count"
        )
    return Table(counts.T, genes, cells, notes=notes)
