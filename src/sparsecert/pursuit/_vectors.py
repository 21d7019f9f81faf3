"""Writes LLVM's portable vector instructions, for the operations in ``_lanes``."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

FLOAT, DOUBLE, INT, LONG = ir.FloatType(), ir.DoubleType(), ir.IntType(32), ir.IntType(64)


def compiles(operation: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    """Give an operation its vector code: a function from types to a signature and a generator."""

    def register(define: Callable[..., Any]) -> None:
        typer = functools.wraps(operation)(lambda *kinds: define(*kinds)[0])
        extending.type_callable(operation)(lambda _: typer)

        @extending.lower_builtin(operation, types.VarArg(types.Any))
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            emit = Vectors(context, builder, signature, arguments)
            result = define(*signature.args)[1](emit)
            return context.get_dummy_value() if result is None else result

    return register


class Vectors:
    """Emits operations on vectors, of float32 unless another kind is named."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def at(self, array: Any, index: Any, width: int, kind: Any = FLOAT) -> Any:
        """Return a pointer to ``width`` numbers from a place in a real or complex array."""
        place = self.builder.gep(array.data, [index])
        return self.builder.bitcast(place, ir.VectorType(kind, width).as_pointer())

    def load(self, array: Any, index: Any, width: int, kind: Any = FLOAT) -> Any:
        return self.builder.load(self.at(array, index, width, kind), align=4)

    def prefetch(self, array: Any, index: Any) -> None:
        """Ask for a cache line. A place outside the array is harmless: nothing is read."""
        place = self.builder.bitcast(self.builder.gep(array.data, [index]), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [place.type, INT, INT, INT])
        hint = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        self.builder.call(hint, [place, INT(0), INT(3), INT(1)])  # To read, and to keep.

    def pick(self, vector: Any, lanes: Any, second: Any = None) -> Any:
        lanes = ir.Constant(ir.VectorType(INT, len(lanes)), list(lanes))
        return self.builder.shuffle_vector(vector, second or vector, lanes)

    def unpack(self, words: Any, index: Any, width: int) -> Any:
        """Return ``width`` packed numbers, times WORD_SCALE."""
        half = width // 2
        high = self.load(words, index, half, INT)
        low = self.builder.shl(high, self.repeat(INT(16), half))
        lanes = [i // 32 * 16 + i % 16 + (half if i % 32 >= 16 else 0) for i in range(width)]
        return self.builder.sitofp(self.pick(low, lanes, high), ir.VectorType(FLOAT, width))

    def repeat(self, scalar: Any, width: int) -> Any:
        one = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
        return self.pick(self.builder.insert_element(one, scalar, INT(0)), [0] * width)

    def call(self, name: str, *vectors: Any) -> Any:
        kind = vectors[0].type
        signature = ir.FunctionType(kind, [kind] * len(vectors))
        name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, vectors)

    def largest(self, integers: Any) -> Any:
        name = f"llvm.vector.reduce.smax.v{integers.type.count}i32"
        signature = ir.FunctionType(INT, [integers.type])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, [integers])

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
