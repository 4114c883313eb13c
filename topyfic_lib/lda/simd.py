"""A numba type that holds one float32 per topic in vector registers.

numba's automatic vectoriser does poorly on loops as short as K, so the kernel states its vectors
itself. A value is a row of pieces, each an LLVM vector of at most `GROUP` lanes, which LLVM maps to
whatever the processor has (AVX-512, AVX2, NEON). One long vector would be ten times slower at
widths that are not a power of two. numba's cache does not see edits to this file: delete the
``.nbi`` files after one, and change ``kernel.py`` and ``converge.py`` before a release.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, models, overload, register_model

# Genes whose dot products are reduced together. More than one register holds would spill.
_TARGET = config.CPU_FEATURES  # None unless numba was told to compile for another processor
_FEATURES = binding.get_host_cpu_features().flatten() if _TARGET is None else _TARGET
GROUP = 16 if "+avx512f" in _FEATURES else 8
_SUM_LANES = 256 if GROUP == 16 else 32  # register capacity for running sums
_BLOCK_SIZE = 64  # nonzeros whose rows stay in the L1 cache between two reads
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLAGS = ("contract", "nsz")


class Lanes(types.Type):
    """A vector of ``width`` float32 values, with elementwise ``+ - * /``, ``min`` and ``max``."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes({width})")


def _get_vector_layout(width: int) -> Any:
    piece = min(width, GROUP)
    return ir.ArrayType(ir.VectorType(_FLOAT, piece), width // piece)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _get_vector_layout(lanes.width))


def _shuffle_lanes(builder: Any, a: Any, b: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _broadcast_scalar(builder: Any, value: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, width), ir.Undefined)
    return _shuffle_lanes(
        builder, builder.insert_element(empty, value, _INT(0)), empty, [0] * width
    )


def _get_row_pointers(builder: Any, data: Any, row: Any, width: int) -> list[Any]:
    """Return a pointer to each piece of a row."""
    start = builder.gep(data, [builder.mul(row, row.type(width))])
    layout = _get_vector_layout(width)
    first = builder.bitcast(start, layout.element.as_pointer())
    return [builder.gep(first, [_INT(i)]) for i in range(layout.count)]


def _load_vectors(builder: Any, pointers: list[Any]) -> list[Any]:
    return [builder.load(pointer, align=4) for pointer in pointers]


def _get_data_pointer(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def _require_rows(*arrays: Any) -> None:
    """Refuse, while compiling, an array whose rows are not contiguous float32 values."""
    for array in arrays:
        if (array.dtype, array.ndim, array.layout) != (types.float32, 2, "C"):
            raise TypingError(f"A C-ordered float32 matrix is needed, not {array}.")


@intrinsic
def load_row(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Read a row of a C-ordered float32 array. The length of the tuple ``lanes`` is its width."""
    _require_rows(array)

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = _get_data_pointer(context, builder, array, args[0])
        return cgutils.pack_array(
            builder, _load_vectors(builder, _get_row_pointers(builder, data, args[1], len(lanes)))
        )

    return Lanes(len(lanes))(array, types.intp, lanes), emit_code


@intrinsic
def store_row(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Write a row of a C-ordered float32 array."""
    _require_rows(array)

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = _get_data_pointer(context, builder, array, args[0])
        pointers = _get_row_pointers(builder, data, args[1], value.width)
        for piece, pointer in zip(cgutils.unpack_tuple(builder, args[2]), pointers, strict=True):
            builder.store(piece, pointer, align=4)

    return types.void(array, types.intp, value), emit_code


@intrinsic
def sum_lanes(_: Any, value: Any) -> Any:
    """Sum the lanes."""

    def emit_code(_: Any, builder: Any, __: Any, args: Any) -> Any:
        summed = reduce(builder.fadd, cgutils.unpack_tuple(builder, args[0]))
        kind = ir.FunctionType(_FLOAT, [_FLOAT, summed.type])
        name = f"llvm.vector.reduce.fadd.v{summed.type.count}f32"
        reduce_sum = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce_sum, [_FLOAT(0), summed], fastmath=("reassoc",))

    return types.float32(value), emit_code


@intrinsic
def add_products(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """Add the pieces of ``a * b`` to ``sums``, which is one piece operands."""

    def emit_code(_: Any, builder: Any, __: Any, args: Any) -> Any:
        (out,), xs, ys = (cgutils.unpack_tuple(builder, value) for value in args)
        for x, y in zip(xs, ys, strict=True):
            out = builder.fadd(out, builder.fmul(x, y, flags=_FLAGS), flags=_FLAGS)
        return cgutils.pack_array(builder, [out])

    return sums(sums, a, b), emit_code


def _define_elementwise(function: Any, apply: Callable[[Any, Any, Any], Any]) -> None:
    @intrinsic
    def define_intrinsic(_: Any, a: Any, b: Any) -> Any:
        lanes = a if isinstance(a, Lanes) else b
        kinds = [x if isinstance(x, Lanes) else types.float32 for x in (a, b)]

        def emit_code(_: Any, builder: Any, __: Any, args: Any) -> Any:
            layout = _get_vector_layout(lanes.width)
            operands = [
                [_broadcast_scalar(builder, x, layout.element.count)] * layout.count
                if x.type == _FLOAT
                else cgutils.unpack_tuple(builder, x)
                for x in args
            ]
            return cgutils.pack_array(
                builder, [apply(builder, *x) for x in zip(*operands, strict=True)]
            )

        return lanes(*kinds), emit_code

    @overload(function, jit_options={"forceinline": True})
    def select_implementation(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        if isinstance(a, Lanes) or isinstance(b, Lanes):
            return lambda a, b: define_intrinsic(a, b)
        return None


_define_elementwise(operator.add, lambda ir, a, b: ir.fadd(a, b, flags=_FLAGS))
_define_elementwise(operator.sub, lambda ir, a, b: ir.fsub(a, b, flags=_FLAGS))
_define_elementwise(operator.mul, lambda ir, a, b: ir.fmul(a, b, flags=_FLAGS))
_define_elementwise(operator.truediv, lambda ir, a, b: ir.fdiv(a, b, flags=_FLAGS))
_define_elementwise(min, lambda ir, a, b: ir.select(ir.fcmp_ordered("<", a, b), a, b))
_define_elementwise(max, lambda ir, a, b: ir.select(ir.fcmp_ordered(">", a, b), a, b))


def _emit_dot_products(builder: Any, rows: list[list[Any]], theta: list[Any]) -> Any:
    """Dot each of a group of rows with ``theta``, into one vector, by folding them in pairs."""
    step, sums = theta[0].type.count, []
    for row in rows:
        terms = [builder.fmul(a, b, flags=_FLAGS) for a, b in zip(row, theta, strict=True)]
        sums.append(reduce(lambda a, b: builder.fadd(a, b, flags=_FLAGS), terms))
    # Two folds inside blocks of four lanes, then whole blocks: the cheap shuffles of every CPU.
    within = [s + 4 * block + i for block in range(step // 4) for s in (0, step) for i in (0, 2)]
    across = [8 * block + i for block in range(step // 4) for i in range(4)]
    for even, shift in [(within, 1)] * 2 + [(across, 4)] * (step // 8):
        odd = [lane + shift for lane in even]
        sums = [
            builder.fadd(_shuffle_lanes(builder, a, b, even), _shuffle_lanes(builder, a, b, odd))
            for a, b in zip(sums[::2], sums[1::2], strict=True)
        ]
    return sums[0] if len(sums) == 1 else _shuffle_lanes(builder, sums[0], sums[1], range(GROUP))


@intrinsic
def sweep_cell(
    _: Any, table: Any, genes: Any, counts: Any, start: Any, stop: Any, theta: Any, stats: Any
) -> Any:
    """Iterate over one cell's nonzeros, ``start:stop`` of the CSR arrays ``genes`` and ``counts``.

    With ``ratio = count / dot(table[gene], theta)``, returns the sum of ``ratio * table[gene]``
    and, unless ``stats`` is None, adds ``ratio * theta`` to ``stats[gene]``.
    """
    _require_rows(table, *([] if stats == types.none else [stats]))
    width = theta.width

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        table_pointer, genes_pointer, counts_pointer = (
            _get_data_pointer(context, builder, kind, x)
            for kind, x in zip((table, genes, counts), args, strict=False)
        )
        begin, finish, weights = args[3], args[4], cgutils.unpack_tuple(builder, args[5])
        index, group = begin.type, ir.VectorType(_FLOAT, GROUP)
        n_sums = 4 if 4 * width <= _SUM_LANES else 2 if 2 * width <= _SUM_LANES else 1
        sums = [
            [cgutils.alloca_once_value(builder, x.type(None)) for x in weights]
            for _ in range(n_sums)
        ]
        ratios = cgutils.alloca_once(builder, _FLOAT, _BLOCK_SIZE)

        def get_gene_row(data: Any, at: Any) -> Any:
            gene = builder.sext(builder.load(builder.gep(genes_pointer, [at])), index)
            return _get_row_pointers(builder, data, gene, width)

        def load_group(data: Any, at: Any) -> Any:
            return builder.bitcast(builder.gep(data, [at]), group.as_pointer())

        def emit_minimum(a: Any, b: Any) -> Any:
            return builder.select(builder.icmp_signed("<", a, b), a, b)

        def store_ratios(values: Any, positions: list[Any], slot: Any) -> None:
            rows = [_load_vectors(builder, get_gene_row(table_pointer, at)) for at in positions]
            dots = builder.fadd(_emit_dot_products(builder, rows, weights), group([1e-30] * GROUP))
            builder.store(builder.fdiv(values, dots), load_group(ratios, slot), align=4)

        def add_scaled_row(pointers: list[Any], ratio: Any, row: list[Any]) -> None:
            for pointer, piece in zip(pointers, row, strict=True):
                term = builder.fmul(ratio, piece, flags=_FLAGS)
                added = builder.fadd(builder.load(pointer, align=4), term, flags=_FLAGS)
                builder.store(added, pointer, align=4)

        def accumulate_entry(into: Any, at: Any, first: Any) -> None:
            ratio = builder.load(builder.gep(ratios, [builder.sub(at, first)]))
            ratio = _broadcast_scalar(builder, ratio, weights[0].type.count)
            add_scaled_row(into, ratio, _load_vectors(builder, get_gene_row(table_pointer, at)))
            if stats != types.none:
                add_scaled_row(
                    get_gene_row(_get_data_pointer(context, builder, stats, args[6]), at),
                    ratio,
                    weights,
                )

        # Two short loops, not one long one: the processor can then overlap their iterations.
        with cgutils.for_range_slice(builder, begin, finish, index(_BLOCK_SIZE)) as (first, _):
            end = emit_minimum(builder.add(first, index(_BLOCK_SIZE)), finish)
            tail = builder.sub(end, builder.urem(builder.sub(end, first), index(GROUP)))
            with cgutils.for_range_slice(builder, first, tail, index(GROUP)) as (at, _):
                positions = [builder.add(at, index(j)) for j in range(GROUP)]
                values = builder.load(load_group(counts_pointer, at), align=4)
                store_ratios(values, positions, builder.sub(at, first))
            with builder.if_then(builder.icmp_signed("<", tail, end)):
                last, values = builder.sub(end, index(1)), group(None)  # it fills a short group
                positions = [emit_minimum(builder.add(tail, index(j)), last) for j in range(GROUP)]
                for j, at in enumerate(positions):
                    count = builder.load(builder.gep(counts_pointer, [at]))
                    values = builder.insert_element(values, count, _INT(j))
                store_ratios(values, positions, builder.sub(tail, first))
            with cgutils.for_range_slice(builder, first, tail, index(4)) as (at, _):
                for j in range(4):
                    accumulate_entry(sums[j % n_sums], builder.add(at, index(j)), first)
            with cgutils.for_range_slice(builder, tail, end, index(1)) as (at, _):
                accumulate_entry(sums[0], at, first)
        pieces = zip(*(_load_vectors(builder, pointers) for pointers in sums), strict=True)
        return cgutils.pack_array(builder, [reduce(builder.fadd, piece) for piece in pieces])

    return theta(table, genes, counts, types.intp, types.intp, theta, stats), emit_code
