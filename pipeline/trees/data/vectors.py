"""Vector instructions for kernels that work on short rows, visited in no order.

The compiler vectorises only long loops, and BLAS is slow on matrices this narrow. These take
addresses of float64, unless they say otherwise, and check no bounds. Each number is summed in the
same order whatever the processor's vector length.
"""

import math
from typing import Any

import numpy as np
from llvmlite import binding, ir  # type: ignore[import-untyped]
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64
TILE = 8
"""The numbers in a cache line. Work areas have rows of whole tiles."""
_ROWS_AHEAD = 12
_NUMBER = 8


def _lanes() -> int:
    """As many as leave room in the registers for a tile's sums."""
    try:
        return 8 if binding.get_host_cpu_features().get("avx512f") else 4
    except RuntimeError:
        return 4


_LANES = _lanes()
_VECTOR = ir.VectorType(ir.DoubleType(), _LANES)
_ROUNDED, _SINGLES = (ir.VectorType(ir.FloatType(), n * _LANES) for n in (1, 2))


def padded(width: int) -> int:
    return -(-width // TILE) * TILE


def aligned_zeros(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, since a vector that straddles two takes twice as long."""
    size = math.prod(shape)
    room = np.zeros(size + TILE)
    first = -room.ctypes.data % CACHE_LINE // _NUMBER
    return room[first : first + size].reshape(shape)


def _load(builder: Any, address: Any, kind: Any = _VECTOR) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def _store(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.inttoptr(address, vector.type.as_pointer()), align=1)


def _broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, _LANES)(None))


def _instruction(*argument_types: Any) -> Any:
    """Makes a function that writes LLVM's instructions callable from a kernel."""

    def wrap(write: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            write(builder, *cgutils.unpack_tuple(builder, arguments[0]))

        def typed(typing_context: Any, arguments: Any) -> Any:
            return types.void(types.Tuple(argument_types)), generate

        return intrinsic(typed)

    return wrap


@_instruction(types.intp)
def _prefetch(builder: Any, address: Any) -> None:
    """Start reading the memory at `address` into the cache. It cannot fault."""
    number, pointer = cgutils.int32_t, cgutils.voidptr_t
    kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for_reading, keep_close, data = number(0), number(3), number(1)
    builder.call(hint, [builder.inttoptr(address, pointer), for_reading, keep_close, data])


@_instruction(types.intp, types.intp, types.float64)
def _scale(builder: Any, target: Any, source: Any, factor: Any) -> None:
    _store(builder, target, builder.fmul(_load(builder, source), _broadcast(builder, factor)))


@_instruction(types.intp, types.intp)
def _add(builder: Any, target: Any, source: Any) -> None:
    _store(builder, target, builder.fadd(_load(builder, target), _load(builder, source)))


@_instruction(types.intp, types.intp, types.float64)
def _scale_rounded(builder: Any, target: Any, source: Any, factor: Any) -> None:
    scaled = builder.fmul(_load(builder, source), _broadcast(builder, factor))
    _store(builder, target, builder.fptrunc(scaled, _ROUNDED))


@_instruction(types.intp, types.intp)
def _add_singles(builder: Any, target: Any, source: Any) -> None:
    both = (_load(builder, address, _SINGLES) for address in (target, source))
    _store(builder, target, builder.fadd(*both))


@_instruction(types.intp, types.intp)
def _add_widened(builder: Any, target: Any, source: Any) -> None:
    widened = builder.fpext(_load(builder, source, _ROUNDED), _VECTOR)
    _store(builder, target, builder.fadd(_load(builder, target), widened))


@_instruction(types.intp)
def _clear(builder: Any, target: Any) -> None:
    _store(builder, target, _VECTOR(None))


@_instruction(*[types.intp] * 5)
def _add_products(builder: Any, target: Any, left: Any, right: Any, step: Any, rows: Any) -> None:
    """Sum a tile of `left` times a vector of `right` over `rows` rows, which are `step` apart."""
    places = [builder.add(target, step.type(at * TILE * _NUMBER)) for at in range(TILE)]
    sums = [cgutils.alloca_once_value(builder, _load(builder, place)) for place in places]
    with cgutils.for_range(builder, rows) as loop:
        offset = builder.mul(loop.index, step)
        vector, start = _load(builder, builder.add(right, offset)), builder.add(left, offset)
        for at, total in enumerate(sums):
            number = _load(builder, builder.add(start, step.type(at * _NUMBER)), ir.DoubleType())
            product = builder.fmul(_broadcast(builder, number), vector, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    for place, total in zip(places, sums, strict=True):
        _store(builder, place, builder.load(total))


@njit(inline="always")
def row_address(values: np.ndarray, row: int) -> Any:
    return np.intp(values.ctypes.data) + np.intp(row) * values.strides[0]


@njit(inline="always")
def prefetch_row(values: np.ndarray, rows: np.ndarray, at: int, ahead: int = _ROWS_AHEAD) -> None:
    """Start reading the row of `values` that comes a little after `rows[at]`."""
    start = row_address(values, rows[min(at + ahead, len(rows) - 1)])
    for byte in range(0, values.strides[0] + CACHE_LINE - _NUMBER, CACHE_LINE):
        _prefetch((start + byte,))


@njit(inline="always")
def copy_scaled(target: np.ndarray, to: int, source: np.ndarray, row: int, factor: float) -> None:
    """`target[to]` starts with `factor * source[row]`. The last vector may overlap the others."""
    last = (source.shape[1] - _LANES) * _NUMBER
    if last < 0:
        for column in range(source.shape[1]):
            target[to, column] = factor * source[row, column]
    else:
        there, here = row_address(target, to), row_address(source, row)
        for byte in range(0, last, _LANES * _NUMBER):
            _scale((there + byte, here + byte, factor))
        _scale((there + last, here + last, factor))


@njit(inline="always")
def copy_rounded(target: np.ndarray, source: np.ndarray, row: int, factor: float) -> None:
    """As `copy_scaled`, into the one row of float32 that `target` has."""
    last = (source.shape[1] - _LANES) * _NUMBER
    if last < 0:
        for column in range(source.shape[1]):
            target[0, column] = factor * source[row, column]
    else:
        there, here = row_address(target, 0), row_address(source, row)
        for byte in range(0, last, _LANES * _NUMBER):
            _scale_rounded((there + byte // 2, here + byte, factor))
        _scale_rounded((there + last // 2, here + last, factor))


@njit(inline="always")
def add_singles(target: int, source: int, size: int) -> None:
    """As `add_bytes`, for whole cache lines of float32."""
    for byte in range(0, size, _LANES * _NUMBER):
        _add_singles((target + byte, source + byte))


@njit(inline="always")
def add_widened(target: int, source: int, size: int) -> None:
    """Add float32 to the `size` bytes of float64 at `target`."""
    for byte in range(0, size, _LANES * _NUMBER):
        _add_widened((target + byte, source + byte // 2))


@njit(inline="always")
def add_bytes(target: int, source: int, size: int) -> None:
    """Add the `size` bytes of numbers at one address to those at another. They are whole tiles."""
    for byte in range(0, size, _LANES * _NUMBER):
        _add((target + byte, source + byte))


@njit(inline="always")
def clear_bytes(target: int, size: int) -> None:
    for byte in range(0, size, _LANES * _NUMBER):
        _clear((target + byte,))


@njit(inline="always")
def add_tile(tiles: np.ndarray, tile: int, values: np.ndarray, rows: int, i: int, j: int) -> None:
    """Add the products of the `i`th and `j`th tiles of columns, over the first `rows` rows."""
    start, there = row_address(values, 0), row_address(tiles, tile)
    left, right = start + i * CACHE_LINE, start + j * CACHE_LINE
    for byte in range(0, CACHE_LINE, _LANES * _NUMBER):
        _add_products((there + byte, left, right + byte, values.strides[0], rows))
