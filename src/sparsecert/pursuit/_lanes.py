"""The innermost loops of the batched kernels, written in vectors.

LLVM's vectoriser will not keep a tile of sums in registers across a loop over rows, so these
operations spell that out. They use LLVM's portable vector types, which it splits into the widest
registers that the processor has. Each operation is first stated in NumPy, which is what runs when
kernels are interpreted.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from sparsecert.runtime._jit import kernel

TILE = 64  # Tuning: eight AVX2 registers of sums hide the latency of a multiply-add.
STRIP = 8  # Tuning: the entries of a small matrix's row that are taken at once.
_LINE = 64  # Tuning: bytes in a cache line.

# The sums are limited by reading G, so its entries, which are at most 1, are held in 16 bits. In
# each run of 32 numbers, word i has number i in its low half and number i + 16 in its high half.
# Shifted up, or just as it is, the word is then that number times WORD_SCALE.
WORD_SCALE = 32766.0 * 2**16
WORD_ERROR = 0.51 / 32766  # Proof: half a step, and float32's rounding of a number of steps.

_FLOAT, _DOUBLE, _INT, _LONG = ir.FloatType(), ir.DoubleType(), ir.IntType(32), ir.IntType(64)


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


def _compiles(operation: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    """Give an operation its vector code: a function from types to a signature and a generator."""

    def register(define: Callable[..., Any]) -> None:
        typer = functools.wraps(operation)(lambda *kinds: define(*kinds)[0])
        extending.type_callable(operation)(lambda _: typer)

        @extending.lower_builtin(operation, types.VarArg(types.Any))
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            emit = _Vectors(context, builder, signature, arguments)
            result = define(*signature.args)[1](emit)
            return context.get_dummy_value() if result is None else result

    return register


class _Vectors:
    """Emits operations on vectors, of float32 unless another kind is named."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def at(self, array: Any, index: Any, width: int, kind: Any = _FLOAT) -> Any:
        """Return a pointer to ``width`` numbers from a place in a real or complex array."""
        place = self.builder.gep(array.data, [index])
        return self.builder.bitcast(place, ir.VectorType(kind, width).as_pointer())

    def load(self, array: Any, index: Any, width: int, kind: Any = _FLOAT) -> Any:
        return self.builder.load(self.at(array, index, width, kind), align=4)

    def prefetch(self, array: Any, index: Any) -> None:
        """Ask for a cache line. A place outside the array is harmless: nothing is read."""
        place = self.builder.bitcast(self.builder.gep(array.data, [index]), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [place.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        self.builder.call(hint, [place, _INT(0), _INT(3), _INT(1)])  # To read, and to keep.

    def pick(self, vector: Any, lanes: Any, second: Any = None) -> Any:
        lanes = ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes))
        return self.builder.shuffle_vector(vector, second or vector, lanes)

    def unpack(self, words: Any, index: Any, width: int) -> Any:
        """Return ``width`` packed numbers, times WORD_SCALE."""
        half = width // 2
        high = self.load(words, index, half, _INT)
        low = self.builder.shl(high, self.repeat(_INT(16), half))
        lanes = [i // 32 * 16 + i % 16 + (half if i % 32 >= 16 else 0) for i in range(width)]
        return self.builder.sitofp(self.pick(low, lanes, high), ir.VectorType(_FLOAT, width))

    def repeat(self, scalar: Any, width: int) -> Any:
        one = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
        return self.pick(self.builder.insert_element(one, scalar, _INT(0)), [0] * width)

    def call(self, name: str, *vectors: Any) -> Any:
        kind = vectors[0].type
        signature = ir.FunctionType(kind, [kind] * len(vectors))
        name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, vectors)

    def totals(self, vectors: list[Any]) -> Any:
        """Return one vector of the sums of the lanes of each. Their number is a power of two."""
        n_sums = len(vectors)
        while len(vectors) > 1 or vectors[0].type.count > n_sums:
            # Add neighbouring lanes, joining the vectors in pairs until one is left.
            width = vectors[0].type.count * min(2, len(vectors))
            even, odd = range(0, width, 2), range(1, width, 2)
            vectors = [
                self.builder.fadd(self.pick(a, even, b), self.pick(a, odd, b))
                for a, b in itertools.zip_longest(vectors[::2], vectors[1::2])
            ]
        return vectors[0]

    def add_multiples(self, sums: list[Any], parts: Any, row: Any) -> None:
        """Add ``row`` times a coefficient's real part to one sum, and its other part to another."""
        for part, total in enumerate(sums):
            factor = self.pick(parts, [part] * row.type.count)
            self.builder.store(self.call("fmuladd", factor, row, self.builder.load(total)), total)


def _sum_rows(emit: _Vectors, first: Any, width: int, n_parts: int) -> list[Any]:
    """Emit base + Σ_u coef_u · row_u over ``width`` floats: one sum for each part of coef."""
    builder = emit.builder
    base, gram, offsets, coef, count = emit.arguments[:5]
    first_word, ahead = (
        atom if n_parts == 2 else builder.ashr(atom, _LONG(1))
        for atom in (first, emit.arguments[-1])
    )
    start = emit.load(base, first, width)
    sums = [cgutils.alloca_once_value(builder, x) for x in (start, start.type(None))[:n_parts]]
    with cgutils.for_range(builder, count) as loop:
        place = builder.add(builder.load(builder.gep(offsets.data, [loop.index])), first_word)
        # The processor's own prefetching cannot follow so many rows at once.
        for line in range(0, width // 2, 16):
            emit.prefetch(gram, builder.add(builder.add(place, ahead), _LONG(line)))
        row = emit.unpack(gram, place, width)
        emit.add_multiples(sums, emit.load(coef, loop.index, n_parts), row)
    return [builder.load(total) for total in sums]


def _magnitudes(emit: _Vectors, first: Any, width: int, is_complex: bool) -> Any:
    """Emit |base + Σ_u coef_u · row_u| for ``width`` atoms."""
    if not is_complex:
        return emit.call("fabs", *_sum_rows(emit, first, width, 1))
    builder = emit.builder
    by_real, by_imag = _sum_rows(emit, first, 2 * width, 2)
    even, odd = range(0, 2 * width, 2), range(1, 2 * width, 2)
    real = builder.fsub(emit.pick(by_real, even), emit.pick(by_imag, odd))
    imag = builder.fadd(emit.pick(by_real, odd), emit.pick(by_imag, even))
    return emit.call("sqrt", emit.call("fmuladd", real, real, builder.fmul(imag, imag)))


def score_tile(
    base: np.ndarray,
    gram: np.ndarray,
    offsets: np.ndarray,
    coef: np.ndarray,
    count: int,
    margin: Any,
    weights: np.ndarray,
    scores: np.ndarray,
    first: int,
    ahead: int,
) -> Any:
    """Set scores = (|base + Σ_u coef_u · row_u| + margin) · weights on one tile; return the most.

    Row u starts at ``offsets[u]`` in ``gram``, as ``pack`` wrote it, and is WORD_SCALE too large.
    The tile starts at atom ``first``, and a later call will want the one ``ahead`` atoms on.
    """
    tile, n_words = slice(first, first + TILE), TILE * base.itemsize // 8
    places = offsets[:count, None] + first // TILE * n_words + np.arange(n_words)
    words = gram.take(places).reshape(count, n_words // 16, 16)
    rows = np.concatenate([words << 16, words], axis=2, dtype=np.float32)
    rows = rows.reshape(count, 2 * n_words).view(base.dtype)
    scores[tile] = (np.abs(base[tile] + coef[:count] @ rows) + margin) * weights[tile]
    return scores[tile].max()


@_compiles(score_tile)
def _(base: Any, gram: Any, offsets: Any, coef: Any, *others: Any) -> Any:
    weights, scores = others[2:4]
    is_complex = isinstance(base.dtype, types.Complex)
    width = TILE // 4 if is_complex else TILE

    def generate(emit: _Vectors) -> Any:
        builder = emit.builder
        margin, weights, scores, first = emit.arguments[5:9]
        # Floats that are not negative are ordered as their bits are, and integers have no NaN.
        bits = ir.VectorType(_INT, width)
        largest = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_INT, [bits]), f"llvm.vector.reduce.smax.v{width}i32"
        )
        peak = _INT(0)
        for shift in range(0, TILE, width):
            place = builder.add(first, _LONG(shift))
            size = _magnitudes(emit, place, width, is_complex)
            size = builder.fadd(size, emit.repeat(margin, width))
            score = builder.fmul(size, emit.load(weights, place, width))
            builder.store(score, emit.at(scores, place, width), align=4)
            top = builder.call(largest, [builder.bitcast(score, bits)])
            peak = builder.select(builder.icmp_signed(">", top, peak), top, peak)
        return builder.bitcast(peak, _FLOAT)

    arguments = (base, gram, offsets, coef, types.int64, types.float32, weights, scores)
    return types.float32(*arguments, types.int64, types.int64), generate


def sum_strip(
    matrix: np.ndarray, coef: np.ndarray, first: int, last: int, column: int, out: np.ndarray
) -> None:
    """Set out = Σ_u coef[u] · matrix[u], for first ≤ u < last, on the STRIP from ``column``."""
    out[column : column + STRIP] = coef[first:last] @ matrix[first:last, column : column + STRIP]


@_compiles(sum_strip)
def _(matrix: Any, coef: Any, first: Any, last: Any, column: Any, out: Any) -> Any:
    n_parts = 2 if isinstance(matrix.dtype, types.Complex) else 1
    width = n_parts * STRIP

    def generate(emit: _Vectors) -> Any:
        builder = emit.builder
        matrix, coef, first, last, column, out = emit.arguments
        kind, length = ir.VectorType(_DOUBLE, width), builder.extract_value(matrix.shape, 1)
        sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(n_parts)]
        with cgutils.for_range(builder, last, first) as loop:
            place = builder.add(builder.mul(loop.index, length), column)
            row = emit.load(matrix, place, width, _DOUBLE)
            emit.add_multiples(sums, emit.load(coef, loop.index, n_parts, _DOUBLE), row)
        total = builder.load(sums[0])
        if n_parts == 2:  # Add i times the second sum.
            turned = emit.pick(builder.load(sums[1]), [lane ^ 1 for lane in range(width)])
            total = emit.call("fmuladd", turned, kind([-1.0, 1.0] * STRIP), total)
        builder.store(total, emit.at(out, column, width, _DOUBLE), align=8)

    return types.void(matrix, coef, types.int64, types.int64, types.int64, out), generate


def _inner_products(emit: _Vectors, rows: list[Any], a: Any, is_complex: bool) -> Any:
    """Emit one vector of rowᴴa for each (array, start) in ``rows``. All are whole strips long."""
    builder, n_parts = emit.builder, 1 + is_complex
    kind, zero = ir.VectorType(_DOUBLE, STRIP), _LONG(0)
    sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(n_parts * len(rows))]
    with cgutils.for_range_slice(builder, zero, a.nitems, _LONG(STRIP // n_parts)) as (place, _):
        factors = [emit.load(a, place, STRIP, _DOUBLE)]
        if is_complex:  # A row's pairs times those of −i·a add up to the imaginary part.
            turned = emit.pick(factors[0], [lane ^ 1 for lane in range(STRIP)])
            factors.append(builder.fmul(turned, kind([1.0, -1.0] * (STRIP // 2))))
        strips = [emit.load(row, builder.add(start, place), STRIP, _DOUBLE) for row, start in rows]
        for total, pair in zip(sums, itertools.product(strips, factors), strict=True):
            builder.store(emit.call("fmuladd", *pair, builder.load(total)), total)
    return emit.totals([builder.load(total) for total in sums])


def four_dots(
    atoms: np.ndarray, support: np.ndarray, u: int, a: np.ndarray, out: np.ndarray
) -> None:
    """Set out[v] = atoms[support[v]]ᴴ a for u ≤ v < u + 4."""
    out[u : u + 4] = atoms[support[u : u + 4]].conj() @ a


@_compiles(four_dots)
def _(atoms: Any, support: Any, u: Any, a: Any, out: Any) -> Any:
    is_complex = isinstance(a.dtype, types.Complex)

    def generate(emit: _Vectors) -> None:
        builder, (atoms, support, u, a, out) = emit.builder, emit.arguments
        chosen = [builder.gep(support.data, [builder.add(u, _LONG(v))]) for v in range(4)]
        starts = [builder.mul(builder.zext(builder.load(j), _LONG), a.nitems) for j in chosen]
        dots = _inner_products(emit, [(atoms, start) for start in starts], a, is_complex)
        builder.store(dots, emit.at(out, u, dots.type.count, _DOUBLE), align=8)

    return types.void(atoms, support, types.int64, a, out), generate


def one_dot(atom: np.ndarray, a: np.ndarray) -> Any:
    """Return atomᴴa."""
    return np.vdot(atom, a)


@_compiles(one_dot)
def _(atom: Any, a: Any) -> Any:
    is_complex = isinstance(a.dtype, types.Complex)

    def generate(emit: _Vectors) -> Any:
        builder, (atom, a) = emit.builder, emit.arguments
        dot = _inner_products(emit, [(atom, _LONG(0))], a, is_complex)
        parts = [builder.extract_element(dot, _INT(part)) for part in range(dot.type.count)]
        return cgutils.make_anonymous_struct(builder, parts) if is_complex else parts[0]

    return a.dtype(atom, a), generate


def reaching(scores: np.ndarray, first: int, bar: Any) -> int:
    """Return an integer whose bit i says whether scores[first + i] ≥ bar, for one tile."""
    return sum(1 << i for i in np.flatnonzero(scores[first : first + TILE] >= bar).tolist())


@_compiles(reaching)
def _(scores: Any, first: Any, bar: Any) -> Any:
    def generate(emit: _Vectors) -> Any:
        builder, (scores, first, bar) = emit.builder, emit.arguments
        above = builder.fcmp_ordered(">=", emit.load(scores, first, TILE), emit.repeat(bar, TILE))
        return builder.bitcast(above, _LONG)

    return types.int64(scores, types.int64, types.float32), generate


def prefetch(array: np.ndarray, index: int) -> None:
    """Ask for the cache line of one entry of a contiguous array, taken as flat."""


@_compiles(prefetch)
def _(array: Any, index: Any) -> Any:
    return types.void(array, types.int64), lambda emit: emit.prefetch(*emit.arguments)


def lowest_bit(bits: int) -> int:
    """Return the place of the lowest bit that is set."""
    return (bits & -bits).bit_length() - 1


@_compiles(lowest_bit)
def _(bits: Any) -> Any:
    def generate(emit: _Vectors) -> Any:
        return emit.builder.cttz(*emit.arguments, ir.IntType(1)(0))

    return types.int64(types.int64), generate
