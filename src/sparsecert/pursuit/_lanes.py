"""The innermost loops of the batched kernels, written in vectors.

LLVM's vectoriser will not keep a tile of sums in registers across a loop over rows, so these
operations spell that out. They use LLVM's portable vector types, which it splits into the widest
registers that the processor has. Each operation is first stated in NumPy, which is what runs when
kernels are interpreted.
"""

import itertools
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from sparsecert.pursuit._vectors import DOUBLE, FLOAT, INT, LONG, Vectors, compiles
from sparsecert.runtime._jit import kernel

TILE = 64  # Tuning: eight AVX2 registers of sums hide the latency of a multiply-add.
STRIP = 8  # Tuning: the entries of a small matrix's row that are taken at once.
_LANES = 16  # Tuning: the scores that are compared at once.
_LINE = 64  # Tuning: bytes in a cache line.

# The sums are limited by reading G, so its entries, which are at most 1, are held in 16 bits. In
# each run of 32 numbers, word i has number i in its low half and number i + 16 in its high half.
# Shifted up, or just as it is, the word is then that number times WORD_SCALE.
WORD_SCALE = 32766.0 * 2**16
WORD_ERROR = 0.51 / 32766  # Proof: half a step, and float32's rounding of a number of steps.


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype | type) -> np.ndarray:
    """Return an array that starts on a cache line, so that no vector straddles two."""
    room = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _LINE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % _LINE)


def padded(n: int, step: int = TILE) -> int:
    return -(-n // step) * step


@kernel(_nrt=False, fastmath={"nnan"})
def pack(numbers: np.ndarray, words: np.ndarray, first_row: int, first_word: int) -> None:
    """Write a block of float32, whose width is a multiple of 32, into its place in ``words``."""
    one, steps, carry = np.float32(1), np.float32(WORD_SCALE / 2**16), np.float32(2**-16)
    for row in range(len(numbers)):
        for run in range(numbers.shape[1] // 32):
            source = numbers[row, 32 * run :]
            target = words[first_row + row, first_word + 16 * run :]
            for i in range(16):
                low = np.int32(np.rint(max(-one, min(one, source[i])) * steps)) & 0xFFFF
                # The high half makes up for the low one, which is read along with it.
                high = max(-one, min(one, source[i + 16])) * steps
                target[i] = np.int32(np.rint(high - np.float32(low) * carry)) << 16 | low


def _sum_rows(emit: Vectors, first: Any, ahead: Any, width: int, n_parts: int) -> list[Any]:
    """Emit base + Σ_u coef_u · row_u over ``width`` floats: one sum for each part of coef."""
    builder = emit.builder
    base, gram, offsets, coef, count = emit.arguments[:5]
    first_word, ahead = (
        atom if n_parts == 2 else builder.ashr(atom, LONG(1)) for atom in (first, ahead)
    )
    start = emit.load(base, first, width)
    sums = [cgutils.alloca_once_value(builder, x) for x in (start, start.type(None))[:n_parts]]
    with cgutils.for_range(builder, count) as loop:
        place = builder.add(builder.load(builder.gep(offsets.data, [loop.index])), first_word)
        # The processor's own prefetching cannot follow so many rows at once.
        for line in range(0, width // 2, 16):
            emit.prefetch(gram, builder.add(builder.add(place, ahead), LONG(line)))
        row = emit.unpack(gram, place, width)
        emit.add_multiples(sums, emit.load(coef, loop.index, n_parts), row)
    return [builder.load(total) for total in sums]


def _magnitudes(emit: Vectors, first: Any, ahead: Any, width: int, is_complex: bool) -> Any:
    """Emit |base + Σ_u coef_u · row_u| for ``width`` atoms."""
    if not is_complex:
        return emit.call("fabs", *_sum_rows(emit, first, ahead, width, 1))
    builder = emit.builder
    by_real, by_imag = _sum_rows(emit, first, ahead, 2 * width, 2)
    even, odd = range(0, 2 * width, 2), range(1, 2 * width, 2)
    real = builder.fsub(emit.pick(by_real, even), emit.pick(by_imag, odd))
    imag = builder.fadd(emit.pick(by_real, odd), emit.pick(by_imag, even))
    return emit.call("sqrt", emit.call("fmuladd", real, real, builder.fmul(imag, imag)))


def screen(
    base: np.ndarray,
    gram: np.ndarray,
    offsets: np.ndarray,
    coef: np.ndarray,
    count: int,
    margin: Any,
    weights: np.ndarray,
    scores: np.ndarray,
) -> tuple[int, float]:
    """Set scores = (|base + Σ_u coef_u · row_u| + margin) · weights, which are whole tiles long.

    Row u starts at ``offsets[u]`` in ``gram``, as ``pack`` wrote it, and is WORD_SCALE too large.
    Return an atom that scores about highest, and a bound on the scores of all others.
    """
    n_words = len(scores) * base.itemsize // 8
    words = gram.take(offsets[:count, None] + np.arange(n_words)).reshape(count, n_words // 16, 16)
    rows = np.concatenate([words << 16, words], axis=2, dtype=np.float32)
    rows = rows.reshape(count, 2 * n_words).view(base.dtype)
    scores[:] = (np.abs(base + coef[:count] @ rows) + margin) * weights
    second, first = np.argsort(scores)[-2:].tolist()
    return first, scores[second]


@compiles(screen)
def _(base: Any, gram: Any, offsets: Any, coef: Any, *others: Any) -> Any:
    """Floats that are not negative are ordered as their bits are. So a score becomes an integer key
    with its atom in the lowest bits, and each lane keeps its two largest keys.
    """
    is_complex = isinstance(base.dtype, types.Complex)
    width = _LANES if is_complex else TILE
    result = types.Tuple((types.int64, types.float32))

    def generate(emit: Vectors) -> Any:
        builder, (count, margin, weights, scores) = emit.builder, emit.arguments[4:]
        n, keys = scores.nitems, ir.VectorType(INT, _LANES)
        last = builder.sub(n, LONG(width))
        unused_bits = builder.ctlz(builder.trunc(builder.sub(n, LONG(1)), INT), ir.IntType(1)(0))
        low_bits = builder.lshr(INT(-1), unused_bits)
        best, second = (cgutils.alloca_once_value(builder, keys(None)) for _ in range(2))
        # Going back and forth starts each sweep on the rows' cached ends.
        backwards = builder.trunc(count, ir.IntType(1))
        ahead = builder.select(backwards, LONG(-2 * TILE), LONG(2 * TILE))
        with cgutils.for_range_slice(builder, LONG(0), n, LONG(width)) as (done, _):
            place = builder.select(backwards, builder.sub(last, done), done)
            size = _magnitudes(emit, place, ahead, width, is_complex)
            size = builder.fadd(size, emit.repeat(margin, width))
            score = builder.fmul(size, emit.load(weights, place, width))
            builder.store(score, emit.at(scores, place, width), align=4)
            for shift in range(0, width, _LANES):
                lanes = list(range(shift, shift + _LANES))
                key = builder.bitcast(emit.pick(score, lanes), keys)
                key = builder.and_(key, emit.repeat(builder.not_(low_bits), _LANES))
                atoms = builder.or_(emit.repeat(builder.trunc(place, INT), _LANES), keys(lanes))
                key, old = builder.or_(key, atoms), builder.load(best)
                lesser = emit.call("smin", key, old)
                builder.store(emit.call("smax", lesser, builder.load(second)), second)
                builder.store(emit.call("smax", key, old), best)
        best, second = builder.load(best), builder.load(second)
        top = emit.largest(best)
        is_top = builder.icmp_signed("==", best, emit.repeat(top, _LANES))
        runner_up = emit.largest(builder.select(is_top, second, best))
        leader = builder.zext(builder.and_(top, low_bits), LONG)
        bound = builder.bitcast(builder.or_(runner_up, low_bits), FLOAT)
        return cgutils.make_anonymous_struct(builder, [leader, bound])

    return result(base, gram, offsets, coef, types.int64, types.float32, *others[2:]), generate


def sum_strip(
    matrix: np.ndarray, coef: np.ndarray, first: int, last: int, column: int, out: np.ndarray
) -> None:
    """Set out = Σ_u coef[u] · matrix[u], for first ≤ u < last, on the STRIP from ``column``."""
    out[column : column + STRIP] = coef[first:last] @ matrix[first:last, column : column + STRIP]


@compiles(sum_strip)
def _(matrix: Any, coef: Any, first: Any, last: Any, column: Any, out: Any) -> Any:
    n_parts = 2 if isinstance(matrix.dtype, types.Complex) else 1
    width = n_parts * STRIP

    def generate(emit: Vectors) -> Any:
        builder = emit.builder
        matrix, coef, first, last, column, out = emit.arguments
        kind, length = ir.VectorType(DOUBLE, width), builder.extract_value(matrix.shape, 1)
        sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(n_parts)]
        with cgutils.for_range(builder, last, first) as loop:
            place = builder.add(builder.mul(loop.index, length), column)
            row = emit.load(matrix, place, width, DOUBLE)
            emit.add_multiples(sums, emit.load(coef, loop.index, n_parts, DOUBLE), row)
        total = builder.load(sums[0])
        if n_parts == 2:  # Add i times the second sum.
            turned = emit.pick(builder.load(sums[1]), [lane ^ 1 for lane in range(width)])
            total = emit.call("fmuladd", turned, kind([-1.0, 1.0] * STRIP), total)
        builder.store(total, emit.at(out, column, width, DOUBLE), align=8)

    return types.void(matrix, coef, types.int64, types.int64, types.int64, out), generate


def _inner_products(emit: Vectors, rows: list[Any], a: Any, is_complex: bool) -> Any:
    """Emit one vector of rowᴴa for each (array, start) in ``rows``. All are whole strips long."""
    builder, n_parts = emit.builder, 1 + is_complex
    kind, zero = ir.VectorType(DOUBLE, STRIP), LONG(0)
    sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(n_parts * len(rows))]
    with cgutils.for_range_slice(builder, zero, a.nitems, LONG(STRIP // n_parts)) as (place, _):
        factors = [emit.load(a, place, STRIP, DOUBLE)]
        if is_complex:  # A row's pairs times those of −i·a add up to the imaginary part.
            turned = emit.pick(factors[0], [lane ^ 1 for lane in range(STRIP)])
            factors.append(builder.fmul(turned, kind([1.0, -1.0] * (STRIP // 2))))
        strips = [emit.load(row, builder.add(start, place), STRIP, DOUBLE) for row, start in rows]
        for total, pair in zip(sums, itertools.product(strips, factors), strict=True):
            builder.store(emit.call("fmuladd", *pair, builder.load(total)), total)
    return emit.totals([builder.load(total) for total in sums])


def four_dots(
    atoms: np.ndarray, support: np.ndarray, u: int, a: np.ndarray, out: np.ndarray
) -> None:
    """Set out[v] = atoms[support[v]]ᴴ a for u ≤ v < u + 4."""
    out[u : u + 4] = atoms[support[u : u + 4]].conj() @ a


@compiles(four_dots)
def _(atoms: Any, support: Any, u: Any, a: Any, out: Any) -> Any:
    is_complex = isinstance(a.dtype, types.Complex)

    def generate(emit: Vectors) -> None:
        builder, (atoms, support, u, a, out) = emit.builder, emit.arguments
        chosen = [builder.gep(support.data, [builder.add(u, LONG(v))]) for v in range(4)]
        starts = [builder.mul(builder.zext(builder.load(j), LONG), a.nitems) for j in chosen]
        dots = _inner_products(emit, [(atoms, start) for start in starts], a, is_complex)
        builder.store(dots, emit.at(out, u, dots.type.count, DOUBLE), align=8)

    return types.void(atoms, support, types.int64, a, out), generate


def one_dot(atom: np.ndarray, a: np.ndarray) -> Any:
    """Return atomᴴa."""
    return np.vdot(atom, a)


@compiles(one_dot)
def _(atom: Any, a: Any) -> Any:
    is_complex = isinstance(a.dtype, types.Complex)

    def generate(emit: Vectors) -> Any:
        builder, (atom, a) = emit.builder, emit.arguments
        dot = _inner_products(emit, [(atom, LONG(0))], a, is_complex)
        parts = [builder.extract_element(dot, INT(part)) for part in range(dot.type.count)]
        return cgutils.make_anonymous_struct(builder, parts) if is_complex else parts[0]

    return a.dtype(atom, a), generate


def prefetch(array: np.ndarray, index: int) -> None:
    """Ask for the cache line of one entry of a contiguous array, taken as flat."""


@compiles(prefetch)
def _(array: Any, index: Any) -> Any:
    return types.void(array, types.int64), lambda emit: emit.prefetch(*emit.arguments)
