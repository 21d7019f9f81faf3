"""The screening loop of the Gram form, written in vectors.

LLVM's vectoriser will not keep a tile of sums in registers across a loop over rows, so these
operations spell that out. They use LLVM's portable vector types, which it splits into the widest
registers that the processor has.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from sparsecert._jit import kernel

TILE = 64  # Tuning: eight AVX2 registers of sums hide the latency of a multiply-add.

# The sums are limited by reading G, so its entries, which are at most 1, are held in 16 bits. In
# each run of 32 numbers, word i has number i in its low half and number i + 16 in its high half.
# Shifted up, or just as it is, the word is then that number times WORD_SCALE.
WORD_SCALE = 32766.0 * 2**16
WORD_ERROR = 0.51 / 32766  # Proof: half a step, and float32's rounding of a number of steps.

intrinsic: Any = extending.intrinsic  # Its stubs count the typing context as an argument.
_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)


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


class _Vectors:
    """Emits operations on vectors of float32."""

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

    def load(self, array: Any, index: Any, width: int) -> Any:
        return self.builder.load(self.at(array, index, width), align=4)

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
        high = self.builder.load(self.at(words, index, half, _INT), align=4)
        low = self.builder.shl(high, self.repeat(_INT(16), half))
        lanes = [i // 32 * 16 + i % 16 + (half if i % 32 >= 16 else 0) for i in range(width)]
        return self.builder.sitofp(self.pick(low, lanes, high), ir.VectorType(_FLOAT, width))

    def repeat(self, scalar: Any, width: int) -> Any:
        one = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
        return self.pick(self.builder.insert_element(one, scalar, _INT(0)), [0] * width)

    def call(self, name: str, *vectors: Any) -> Any:
        kind = vectors[0].type
        signature = ir.FunctionType(kind, [kind] * len(vectors))
        name = f"llvm.{name}.v{kind.count}f32"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, vectors)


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
        parts = emit.load(coef, loop.index, n_parts)
        for part, total in enumerate(sums):
            factor = emit.pick(parts, [part] * width)
            builder.store(emit.call("fmuladd", factor, row, builder.load(total)), total)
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


@intrinsic
def score_tile(  # type: ignore[no-untyped-def]
    typing, base, gram, offsets, coef, count, margin, weights, scores, first, ahead
):
    """Set scores = (|base + Σ_u coef_u · row_u| + margin) · weights on one tile; return the most.

    Row u starts at ``offsets[u]`` in ``gram``, as ``pack`` wrote it, and is WORD_SCALE too large.
    The tile starts at atom ``first``, and a later call will want the one ``ahead`` atoms on.
    """
    is_complex = isinstance(base.dtype, types.Complex)
    width = TILE // 4 if is_complex else TILE

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = _Vectors(context, builder, signature, arguments)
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


@intrinsic
def reaching(typing, scores, first, bar):  # type: ignore[no-untyped-def]
    """Return an integer whose bit i says whether scores[first + i] ≥ bar, for one tile."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = _Vectors(context, builder, signature, arguments)
        scores, first, bar = emit.arguments
        above = builder.fcmp_ordered(">=", emit.load(scores, first, TILE), emit.repeat(bar, TILE))
        return builder.bitcast(above, _LONG)

    return types.int64(scores, types.int64, types.float32), generate


@intrinsic
def prefetch(typing, array, index):  # type: ignore[no-untyped-def]
    """Ask for the cache line of one entry of a contiguous array, taken as flat."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = _Vectors(context, builder, signature, arguments)
        emit.prefetch(*emit.arguments)

    return types.void(array, types.int64), generate


@intrinsic
def lowest_bit(typing, bits):  # type: ignore[no-untyped-def]
    """Return the place of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate
