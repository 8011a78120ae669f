"""A hint to the processor, for kernels that visit rows in an order that it cannot guess."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64


def _prefetch(typing_context: Any, address: Any) -> Any:
    """Start reading the memory at `address` into the cache. It cannot fault."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        number, pointer = cgutils.int32_t, cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, data = number(0), number(3), number(1)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), for_reading, keep_close, data])

    return types.void(types.intp), generate


prefetch: Any = intrinsic(_prefetch)
