"""A vector of 16-bit integers for numba kernels, kept in the processor's vector registers.

Numba vectorizes only long loops, and a layer is often four neurons wide. LLVM lowers these
vectors to whatever the processor has. Operators work lane by lane and take plain integers too;
a comparison gives 1 or 0 in each lane.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic, lower_cast, models, overload, register_model

# Wider vectors than the processor's would waste work on narrow layers, and overflow its registers.
LANES = 32 if binding.get_host_cpu_features().get("avx512bw") else 16
_LANE = ir.IntType(16)
_VECTOR = ir.VectorType(_LANE, LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


@lower_cast(types.Integer, _LanesType)
def _broadcast(context: Any, builder: Any, source: Any, _: Any, value: Any) -> Any:
    lane = context.cast(builder, value, source, types.int16)
    first = builder.insert_element(_VECTOR(ir.Undefined), lane, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """The lanes at `array[start:start + LANES]`, with no bounds check."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=2)

    return (_lanes(array, types.intp), emit) if array.dtype == types.int16 else None


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Write the lanes to `array[start:start + LANES]`, with no bounds check."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=2)
        return context.get_dummy_value()

    return (types.void(array, types.intp, _lanes), emit) if array.dtype == types.int16 else None


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One integer in every lane."""
    return _lanes(value), lambda context, builder, _, args: context.cast(
        builder, args[0], value, _lanes
    )


@intrinsic
def spread_at(_: Any, array: Any, index: Any) -> Any:
    """`array[index]` in every lane, with no bounds check."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), _LANE.as_pointer())
        return context.cast(builder, builder.load(address), types.int16, _lanes)

    return (_lanes(array, types.intp), emit) if array.dtype == types.int16 else None


@intrinsic
def spread_pair(_: Any, array: Any, index: Any) -> Any:
    """`array[index]` and the next value, over and over, with no bounds check."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pair = ir.VectorType(_LANE, 2).as_pointer()
        address = builder.bitcast(_address(context, builder, signature, args), pair)
        word = builder.bitcast(builder.load(address, align=2), ir.VectorType(ir.IntType(32), 1))
        return builder.bitcast(_picked(builder, word, word, [0] * (LANES // 2)), _VECTOR)

    return (_lanes(array, types.intp), emit) if array.dtype == types.int16 else None


def _picked(builder: Any, left: Any, right: Any, lanes: Iterable[int]) -> Any:
    """Some lanes of two vectors laid end to end."""
    numbers = list(lanes)
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(numbers))(numbers))


def _doubling(first: int) -> Any:
    @intrinsic
    def doubled(_: Any, four: Any) -> Any:
        """Half of the lanes of each of four vectors, from `first` on, each twice over."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lanes = [first + lane // 2 for lane in range(LANES)]
            halves = [_picked(builder, v, v, lanes) for v in unpack_tuple(builder, args[0])]
            return context.make_tuple(builder, four, halves)

        return four(four), emit

    return doubled


lower_doubled, upper_doubled = _doubling(0), _doubling(LANES // 2)


@intrinsic
def pair_sums(_: Any, lower: Any, upper: Any) -> Any:
    """Add neighbouring lanes, so that two tuples of vectors become the halves of one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = [
            builder.add(*(_picked(builder, a, b, range(odd, 2 * LANES, 2)) for odd in (0, 1)))
            for a, b in zip(*(unpack_tuple(builder, each) for each in args), strict=True)
        ]
        return context.make_tuple(builder, lower, sums)

    return lower(lower, upper), emit


@intrinsic
def with_totals(_: Any, totals: Any, lane: Any, four: Any) -> Any:
    """Four vectors of `totals`, with the sum of all lanes of each of `four` in one `lane`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def merged(left: Any, right: Any, run: int) -> Any:
            """Add neighbouring runs of lanes in each, and interleave the two. Every lane stays
            within its group of eight, which is one instruction on any processor."""
            halves = (
                [
                    side + group + half + first + lane
                    for group in range(0, LANES, 8)
                    for first in range(0, 4, run)
                    for side in (0, LANES)
                    for lane in range(run)
                ]
                for half in (0, 4)
            )
            return builder.add(*(_picked(builder, left, right, lanes) for lanes in halves))

        a, b, c, d = unpack_tuple(builder, args[2])
        total = merged(merged(a, b, 1), merged(c, d, 1), 2)
        while (count := total.type.count) > 4:
            halves = range(count // 2), range(count // 2, count)
            total = builder.add(*(_picked(builder, total, total, lanes) for lanes in halves))
        lanes = context.cast(builder, args[1], types.intp, _lanes)
        here = builder.icmp_signed("==", lanes, _VECTOR(list(range(LANES))))
        changed = [
            builder.select(here, _picked(builder, total, total, [number] * LANES), old)
            for number, old in enumerate(unpack_tuple(builder, args[0]))
        ]
        return context.make_tuple(builder, totals, changed)

    return totals(totals, types.intp, four), emit


@intrinsic
def set_lanes(_: Any, value: Any) -> Any:
    """An integer with one bit set for each lane that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.icmp_signed("!=", args[0], _VECTOR(None)), ir.IntType(LANES))

    return types.Integer.from_bitwidth(LANES, signed=False)(_lanes), emit


@intrinsic
def count_ones(_: Any, value: Any) -> Any:
    return types.intp(types.intp), lambda _, builder, __, args: builder.ctpop(args[0])


def _lanewise(build: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            return build(builder, *(context.cast(builder, *pair, _lanes) for pair in pairs))

        return _lanes(left, right), emit

    return apply


def _define(symbol: Any, build: Callable[[Any, Any, Any], Any]) -> None:
    apply = _lanewise(build)

    @overload(symbol)
    def resolve(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if _lanes in (left, right):
            return lambda left, right: apply(left, right)


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.zext(builder.icmp_signed(sign, a, b), _VECTOR)


def _choice(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.select(builder.icmp_signed(sign, a, b), a, b)


least = _lanewise(_choice("<"))
most = _lanewise(_choice(">"))

for _symbol, _build in {
    operator.add: ir.IRBuilder.add,
    operator.sub: ir.IRBuilder.sub,
    operator.mul: ir.IRBuilder.mul,
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
    operator.xor: ir.IRBuilder.xor,
    operator.lshift: ir.IRBuilder.shl,
    operator.rshift: ir.IRBuilder.ashr,
    operator.gt: _comparison(">"),
    operator.eq: _comparison("=="),
}.items():
    _define(_symbol, _build)
