"""Vector instructions for kernels, where the compiler finds none by itself. LLVM fits them to any processor."""

from typing import Any

from llvmlite import ir
from numba import float32
from numba.extending import intrinsic

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES, _FIRST = ir.VectorType(ir.IntType(32), LANES), ir.IntType(32)(0)


@intrinsic
def max_affine(_: Any, a: Any, x: Any, b: Any, y: Any, c: Any) -> Any:
    """`(a * x + b * y - c).max()`, for contiguous float32 arrays of `LANES` values and two numbers."""
    if not all(array.dtype == float32 and array.layout == "C" for array in (a, b, c)):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def vector(kind: Any, value: Any) -> Any:
            if kind == float32:
                first = builder.insert_element(_VECTOR(None), value, _FIRST)
                return builder.shuffle_vector(first, first, _INDICES(None))
            data = context.make_array(kind)(context, builder, value).data
            return builder.load(builder.bitcast(data, _VECTOR.as_pointer()), align=4)

        a, x, b, y, c = map(vector, signature.args, arguments)
        values = builder.fsub(builder.fadd(builder.fmul(a, x), builder.fmul(b, y)), c)
        for lanes in (8, 4, 2, 1):
            upper = builder.shuffle_vector(values, values, _INDICES([lane % lanes + lanes for lane in range(LANES)]))
            values = builder.select(builder.fcmp_ordered(">", values, upper), values, upper)
        return builder.extract_element(values, _FIRST)

    return float32(a, float32, b, float32, c), generate
