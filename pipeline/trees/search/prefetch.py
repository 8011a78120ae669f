"""A hint to the processor, for kernels that visit rows in an order that it cannot guess."""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64
ROWS_AHEAD = 12


def _hint(typing_context: Any, address: Any) -> Any:
    """Start reading the memory at `address` into the cache. It cannot fault."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        number, pointer = cgutils.int32_t, cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, data = number(0), number(3), number(1)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), for_reading, keep_close, data])

    return types.void(types.intp), generate


_prefetch: Any = intrinsic(_hint)


@njit(inline="always")
def prefetch_row(values: np.ndarray, rows: np.ndarray, at: int) -> None:
    """Start reading the row of `values` that comes a little after `rows[at]`."""
    size = values.strides[0]
    start = values.ctypes.data + size * rows[min(at + ROWS_AHEAD, len(rows) - 1)]
    for byte in range(0, size + CACHE_LINE - 1, CACHE_LINE):
        _prefetch(start + byte)
