"""The operators of ai.graphcore that sort, scatter and search, against plain loops."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from case import GRAPHCORE, Array, Case, integers, normal, uniform


def case(op: str, *inputs: Any, **attributes: Any) -> Case:
    return Case(op, GRAPHCORE, *inputs, **attributes)


def elementwise() -> Iterator[Case]:
    x, y = normal(4, 6), normal(4, 6)
    halves = np.array([-2.5, -0.5, 0.49999997, 0.5, 1.5, 2.4, 8388609], np.float32)
    yield case("NearbyInt", halves).gives(np.rint(halves))
    yield case("Round", halves).gives(np.array([-3, -1, 0, 1, 2, 2, 8388609], np.float32))
    yield case("Remainder", x, y).gives(np.remainder(x, y))
    yield case("IncrementMod", x, increment=3.0, modulus=2.0).gives(np.fmod(x + 3, 2))
    image, offsets, scales = integers(0, 256, 2, 5, 3, dtype=np.uint8), normal(3), normal(3)
    padded = np.pad((image / np.float32(64) - offsets) * scales, [(0, 0), (0, 0), (0, 1)])
    yield case("NormalizeImage", image, offsets, scales, scale=1 / 64).gives(padded)
    yield case("ShapedDropout", x, shape=[4, 1]).gives(x)
    yield case("PrintTensor", x, print_self=0, print_gradient=0).gives(x)
    row, taps, bias = normal(1, 1, 3), normal(1, 1, 2), normal(1)
    spread = np.correlate(np.insert(row.ravel(), [1, 2], 0), taps.ravel())
    expected = np.pad(spread, (1, 2)).reshape(1, 1, -1) + bias
    yield case("SpreadConv", row, taps, bias, inDilations=[2], outPads=[1, 2]).gives(expected)


def ordering() -> Iterator[Case]:
    x = normal(3, 4, 5)
    yield case("ArgMax", x, axis=1, keepdims=0).gives(x.argmax(1).astype(np.int32))
    yield case("ArgMin", x, axis=2, keepdims=0).gives(x.argmin(2).astype(np.int32))
    for values, sign in product((x, integers(0, 3, 3, 9, dtype=np.int32)), (1, -1)):
        order = np.argsort(sign * values, 1, kind="stable").astype(np.int32)
        ranked = np.take_along_axis(values, order, 1)
        yield case("Sort", values, axis=1, descending=sign < 0).gives(ranked, order)
    for axes, rows in [([1], x.transpose(0, 2, 1)), ([2, 0], x.transpose(1, 0, 2).reshape(4, -1))]:
        middle = (rows.shape[-1] - 1) // 2
        expected = np.sort(rows)[..., middle], np.argsort(rows)[..., middle].astype(np.int32)
        yield case("ReduceMedian", x, axes=axes, keepdims=0).gives(*expected)
    values = np.array([-1, 0, 0.5, 1, 2, 3, 6.5, 7, np.inf, np.nan], np.float32)
    for count, side in product((0, 1, 4, 7, 8), ("left", "right")):
        bounds = np.array([0, 1, 1, 2, 4, 5, 6, 7][:count], np.float32)
        expected_buckets = np.searchsorted(bounds, values, side).astype(np.int32)  # type: ignore[call-overload]
        yield case("Bucketize", values, bounds, right=side == "right").gives(expected_buckets)
    counts = np.histogram(abs(x), [0, 0.5, 1, np.inf])[0].astype(np.uint32)
    yield case("Histogram", x, levels=[0.5, 1.0], absoluteOfInput=1).gives(counts)


COMBINE: dict[str, Any] = {
    "sum": sum,
    "mul": np.prod,
    "max": max,
    "min": min,
    "none": lambda values: values[-1],
}


def scattered(source: Array, index: Array, axis: int, how: str, start: Array, own: bool) -> Array:
    """`own` says whether the values in `start` take part."""
    arrivals = defaultdict(list)
    for place in np.ndindex(*index.shape):
        arrivals[(*place[:axis], index[place], *place[axis + 1 :])].append(source[place])
    result = start.copy()
    for place, values in arrivals.items():
        result[place] = COMBINE[how]([start[place], *values] if own else values)
    return result


def scatters() -> Iterator[Case]:
    x, start = normal(2, 5, 3), normal(2, 6, 3)
    for how in COMBINE:
        # Only the last of equal indices counts in "none", which its gradient does not know.
        rows = np.array([[4, 0, 2, 5, 1]] * 2 if how == "none" else [[4, 0, 4, 4, 1], [2] * 5])
        full = np.broadcast_to(rows[..., None], x.shape).copy()
        blank = np.full_like(start, how == "mul")
        options = {"axis": 1, "axis_size": 6, "reduction": how}
        expected = scattered(x, full, 1, how, blank, False)
        yield case("ScatterReduce", x, rows, group_size=2, **options).gives(expected)
        expected = scattered(x, full[[0, 0]], 1, how, start, True)
        yield case("ScatterReduce", x, rows[0], start, **options).gives(expected)
        part = full[:1, :4, :2]
        expected = scattered(x, part, 1, how, blank[:1, :, :2], False)
        yield case("ScatterReduce", x, part, enable_index_broadcast=0, **options).gives(expected)
    index = integers(0, 3, 2, 4, 2)
    taken = np.stack([x[group][:, index[group]] for group in range(2)])
    yield case("GroupedGather", x, index, axis=2, group_size=2).gives(taken)
    lengths, sources, targets = np.array([[2, 0, 1], [3, 1, 0], [0, 2, 4]], np.uint32)
    for zeroes in (0, 1):
        expected = start[0] * (1 - zeroes)
        expected[[0, 1, 4]] = x[0, [3, 4, 0]]
        inputs = x[0], start[0], lengths, sources, targets
        yield case("SequenceSlice", *inputs, zeroUnused=zeroes).gives(expected)


def b_spline(degree: int, t: float) -> float:
    """By the recursion of Cox and de Boor, on the knots 0, 1, ..."""
    if degree == 0:
        return float(0 <= t < 1)
    return (t * b_spline(degree - 1, t) + (degree + 1 - t) * b_spline(degree - 1, t - 1)) / degree


def splines() -> Iterator[Case]:
    pseudo, sizes, is_open = uniform(0, 1, 5, 2), np.array([5, 4]), np.array([1, 0], np.uint8)
    for degree in (1, 2, 3):
        knots, fractions = np.divmod(pseudo * (sizes - degree * is_open), 1)
        steps = np.array([(i, j) for j in range(degree + 1) for i in range(degree + 1)])
        pieces = np.vectorize(b_spline)(degree, fractions[:, None] + degree - steps)
        basis = pieces.prod(-1).astype(np.float32)
        index = ((knots[:, None] + steps) % sizes @ [1, 5]).astype(np.int32)
        yield case("SplineBasis", pseudo, sizes, is_open, degree=degree).gives(basis, index)
    x, weights = normal(5, 3), normal(20, 3, 2)
    expected = np.einsum("ei,esio,es->eo", x, weights[index], basis)
    yield case("SplineWeighting", x, weights, basis, index).gives(expected)


def lstms() -> Iterator[Case]:
    x, weights, biases, state = normal(6, 2, 3), normal(4, 7, 4), normal(4, 4), normal(2, 2, 4)
    (h, c), outputs = state, []
    for item in x:
        sums = np.concatenate([item, h], 1) @ weights + biases[:, None]
        forget, admit, _, emit = 1 / (1 + np.exp(-sums))
        c = forget * c + admit * np.tanh(sums[2])
        outputs.append(h := emit * np.tanh(c))
    yield case("LSTM", x, weights, biases, state).gives(outputs, c)
    yield case("LSTM", x, weights, biases, state, output_full_sequence=0).gives(h, c)


def best_prefixes(chances: Array, blank: int, width: int) -> list[tuple[tuple[int, ...], float]]:
    """A state is a prefix, and the class that its alignments end in."""
    states: dict[tuple[tuple[int, ...], int], float] = {((), blank): 1.0}
    totals: dict[tuple[int, ...], float] = {(): 1.0}
    for moment in chances:
        following: dict[tuple[tuple[int, ...], int], float] = defaultdict(float)
        totals = defaultdict(float)
        for ((prefix, last), before), (label, chance) in product(states.items(), enumerate(moment)):
            longer = prefix if label in (blank, last) else (*prefix, label)
            following[longer, label] += before * chance
            totals[longer] += before * chance
        totals = dict(sorted(totals.items(), key=lambda item: -item[1])[:width])
        states = {state: chance for state, chance in following.items() if state[0] in totals}
    return list(totals.items())


def beam_searches() -> Iterator[Case]:
    chances = uniform(0.01, 1, 9, 3, 3) ** 2
    chances /= chances.sum(-1, keepdims=True)
    lengths = np.array([9, 2, 7], np.uint32)
    for blank, width in [(0, 3), (2, 8), (1, 40)]:
        best = [best_prefixes(chances[:n, i], blank, width)[:3] for i, n in enumerate(lengths)]
        scores = np.log([[chance for _, chance in row] for row in best], dtype=np.float32)
        sizes = np.array([[len(prefix) for prefix, _ in row] for row in best], np.uint32)
        labels = np.array([[(*p, *[0] * 9)[:9] for p, _ in row] for row in best], np.uint32)
        options = {"blank": blank, "beam_width": width, "top_paths": 3}
        search = case("CtcBeamSearchDecoder", np.log(chances), lengths, **options)
        yield search.gives(scores, sizes, labels)


FAMILIES = [elementwise, ordering, scatters, splines, lstms, beam_searches]
