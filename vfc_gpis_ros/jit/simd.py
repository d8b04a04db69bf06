"""Sixteen float32 values at once, for kernels whose loops are too short to vectorise unaided.

Lanes take `+ - * /` and comparisons, with each other or with a number. A
comparison gives a mask, which takes `&` and `|`. LLVM maps them to the widest registers that the
processor has. They exist only inside compiled code.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16
Lanes: TypeAlias = Any

_CACHE_LINE, _AHEAD = 64, 4096  # bytes
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)


class _Vector(types.Type):
    pass


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _LANES else _BITS)


_LANES, _MASK = _Vector("lanes"), _Vector("mask")  # type: ignore[no-untyped-call]


def _widened(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _Vector):
        return value
    number = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, _INDICES(None))


def _define(function: Any, result: Any, emit: Callable[..., Any], *forms: tuple[Any, ...]) -> Any:
    """Teach numba `function` for each form of arguments. Numbers are widened to lanes."""

    def result_type(*kinds: Any) -> Any:
        fits = (len(form) == len(kinds) and all(map(isinstance, kinds, form)) for form in forms)
        return result if any(fits) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(signature.args, values, strict=True)
        return emit(builder, *(_widened(context, builder, *each) for each in given))

    typers = (
        lambda: result_type(),
        lambda a: result_type(a),
        lambda a, b: result_type(a, b),
        lambda a, b, c: result_type(a, b, c),
    )
    type_callable(function)(lambda context: typers[len(forms[0])])
    for form in forms:
        lower_builtin(function, *form)(lower)
    return function


def _new(name: str) -> Any:
    def compiled_only(*arguments: Any) -> Any:
        raise TypeError(f"{name} exists only inside compiled code")

    return compiled_only


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, lanes: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, [lanes])

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _choice(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, lanes: Any) -> Any:
        for half in 8, 4, 2, 1:
            swapped = _INDICES([lane ^ half for lane in range(WIDTH)])
            lanes = combine(builder, lanes, builder.shuffle_vector(lanes, lanes, swapped))
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return emit


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(64))


def _pattern(builder: Any, lanes: Any) -> Any:
    return builder.sitofp(builder.bitcast(lanes, _INDICES), _FLOATS)


def _first(builder: Any, mask: Any) -> Any:
    zeros = builder.cttz(builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(1)(0))
    return builder.zext(zeros, ir.IntType(64))


_ONE = (_Vector,)
_PAIRS = (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)
_TRIPLES = [(_Vector, *pair) for pair in (*_PAIRS, (types.Number, types.Number))]
for _name, _emit in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    for _prefix in "", "i":
        _define(getattr(operator, _prefix + _name), _LANES, getattr(ir.IRBuilder, _emit), *_PAIRS)
for _name, _symbol in ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="):
    _define(getattr(operator, _name), _MASK, _comparison(_symbol), *_PAIRS)
_define(operator.and_, _MASK, ir.IRBuilder.and_, _PAIRS[0])
_define(operator.or_, _MASK, ir.IRBuilder.or_, _PAIRS[0])

broadcast = _define(_new("broadcast"), _LANES, lambda builder, lanes: lanes, (types.Number,))
lane_numbers = _define(_new("lane_numbers"), _LANES, lambda builder: _FLOATS([*range(WIDTH)]), ())
root = _define(_new("root"), _LANES, _llvm("sqrt"), _ONE)
floor = _define(_new("floor"), _LANES, _llvm("floor"), _ONE)
magnitude = _define(_new("magnitude"), _LANES, _llvm("fabs"), _ONE)
lesser = _define(_new("lesser"), _LANES, _choice("<"), *_PAIRS)
greater = _define(_new("greater"), _LANES, _choice(">"), *_PAIRS)
where = _define(_new("where"), _LANES, ir.IRBuilder.select, *_TRIPLES)
total = _define(_new("total"), types.float32, _reduction(ir.IRBuilder.fadd), _ONE)
least = _define(_new("least"), types.float32, _reduction(_choice("<")), _ONE)
first = _define(_new("first"), types.int64, _first, _ONE)  # the first true lane, or WIDTH

bits = _define(_new("bits"), types.int64, _bits, _ONE)  # a mask, with lane 0 as the lowest bit
# The bits of each float, read as an integer.
pattern = _define(_new("pattern"), _LANES, _pattern, _ONE)
load = _new("load")  # load(array, index): the lanes that start there along the last axis
store = _new("store")  # store(array, index, lanes)


def _is_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


type_callable(load)(lambda context: lambda array, index: _LANES if _is_floats(array) else None)
type_callable(store)(
    lambda context: lambda array, index, lanes: types.none if _is_floats(array) else None
)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    (kind, index_kind, *_), (array, index, *_) = signature.args, values
    given = [(index, index_kind)]
    if isinstance(index_kind, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, index), signature.args[1], strict=True))
    start = [context.cast(builder, *each, types.intp) for each in given]
    end = [*start[:-1], builder.add(start[-1], start[-1].type(WIDTH - 1))]
    array = context.make_array(kind)(context, builder, array)
    checked = context.enable_boundscheck
    cgutils.get_item_pointer(context, builder, kind, array, end, boundscheck=checked)
    pointer = cgutils.get_item_pointer(context, builder, kind, array, start, boundscheck=checked)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


@lower_builtin(load, types.Array, types.Any)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=4)


@lower_builtin(store, types.Array, types.Any, _Vector)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=4)
    return context.get_dummy_value()


def _fetch_ahead(builder: Any, pointer: Any, size: int) -> None:
    """Ask for bytes that a stream will need soon. Past the array's end this does nothing."""
    byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch")
    for offset in range(_AHEAD, _AHEAD + size, _CACHE_LINE):
        address = builder.gep(builder.bitcast(pointer, byte), [word(offset)])
        builder.call(prefetch, [address, word(0), word(3), word(1)])  # to read, keep, data


# columns_of_rows(points, start, origin): sixteen rows of a float64 (N, 3) array, less a tuple
# `origin`, as the lanes x, y and z. The subtraction comes before any precision is lost.
columns_of_rows = _new("columns_of_rows")
_POINTS = types.Array(types.float64, 2, "C")
type_callable(columns_of_rows)(
    lambda context: (
        lambda points, start, origin: types.UniTuple(_LANES, 3) if points == _POINTS else None
    )
)


@lower_builtin(columns_of_rows, types.Array, types.intp, types.UniTuple)
def _columns_of_rows(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, start, origin = values
    array = context.make_array(_POINTS)(context, builder, array)
    for row in builder.add(start, start.type(WIDTH - 1)), start:
        index, checked = [row, row.type(0)], context.enable_boundscheck
        at = cgutils.get_item_pointer(context, builder, _POINTS, array, index, boundscheck=checked)
    _fetch_ahead(builder, at, 3 * WIDTH * 8)
    doubles = ir.VectorType(ir.DoubleType(), 3 * WIDTH)
    offsets = doubles(None)
    for lane, value in enumerate(cgutils.unpack_tuple(builder, origin) * WIDTH):
        offsets = builder.insert_element(offsets, value, ir.IntType(32)(lane))
    rows = builder.fsub(builder.load(builder.bitcast(at, doubles.as_pointer()), align=8), offsets)
    rows = builder.fptrunc(rows, ir.VectorType(ir.FloatType(), 3 * WIDTH))
    picks = (_INDICES([*range(axis, 3 * WIDTH, 3)]) for axis in range(3))
    lanes = [builder.shuffle_vector(rows, rows, pick) for pick in picks]
    return context.make_tuple(builder, signature.return_type, lanes)


gather = _new("gather")  # gather(array, lanes): the elements at these flat indices
type_callable(gather)(lambda context: lambda array, lanes: _LANES if _is_floats(array) else None)


@lower_builtin(gather, types.Array, _Vector)
def _gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    indices, lanes = builder.fptosi(values[1], _INDICES), _FLOATS(None)
    for lane in map(ir.IntType(32), range(WIDTH)):
        index = builder.zext(builder.extract_element(indices, lane), array.nitems.type)
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, index, array.nitems)
        lanes = builder.insert_element(lanes, builder.load(builder.gep(array.data, [index])), lane)
    return lanes
