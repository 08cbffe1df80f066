"""Generated indexing expressions in weft.core, beside NumPy and MLX."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from twins import ours, theirs


def subscripts(length, shape_of_indices):
    bound = st.none() | st.integers(-length - 2, length + 2)
    places = st.integers(-length, length - 1)
    indices = arrays(np.int32, st.sampled_from([shape_of_indices, (1,), ()]), elements=places)
    ranges = st.builds(slice, bound, bound, st.sampled_from([None, 1, 2, -1, -3]))
    return places | ranges | indices | indices.map(np.ndarray.tolist)


@st.composite
def indexed(draw):
    """An array, and an index that fits it."""
    shape = draw(array_shapes(min_dims=1, max_dims=4, max_side=4))
    shape_of_indices = draw(array_shapes(max_dims=2, max_side=3))
    index = [draw(subscripts(length, shape_of_indices)) for length in shape]
    start = draw(st.integers(0, len(index)))
    if draw(st.booleans()):
        index[start : draw(st.integers(start, len(index)))] = [...]
    else:
        index = index[: max(start, 1)]
    for _ in range(draw(st.integers(0, 2))):
        index.insert(draw(st.integers(0, len(index))), None)
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape), tuple(index)


def index_in(mx, index):
    parts = tuple(mx.array(part) if isinstance(part, np.ndarray) else part for part in index)
    return parts[0] if len(parts) == 1 else parts


def assert_equal(got, want):
    np.testing.assert_array_equal(np.array(got), want, strict=True)


@settings(max_examples=150)
@given(indexed())
def test_reading(case):
    a, index = case
    for mx in ours, theirs:
        assert_equal(mx.array(a)[index_in(mx, index)], a[index])


@settings(max_examples=150)
@given(indexed(), st.booleans())
@example((np.int32([[[[0]], [[1]]]]), (0, ..., slice(None), 0, np.int32([0]))), False)
def test_assigning_and_adding(case, is_number):
    a, index = case
    # A place that is named twice gets one value, so the order of the writes does not matter.
    values = 7 if is_number else np.asarray(-a[index])
    assigned, added = a.copy(), a.copy()
    assigned[index] = values
    np.add.at(added, index, values)
    # MLX can misplace an update's axes when an ellipsis stands for no axis.
    has_empty_ellipsis = sum(part is not None for part in index) > a.ndim
    for mx in [ours] if has_empty_ellipsis else [ours, theirs]:
        b, operand = mx.array(a), values if is_number else mx.array(values)
        assert_equal(b.at[index_in(mx, index)].add(operand), added)
        b[index_in(mx, index)] = operand
        assert_equal(b, assigned)


@settings(max_examples=30)
@given(arrays(bool, st.sampled_from([(3,), (3, 2)])))
def test_masks(mask):
    a = np.arange(6, dtype=np.int32).reshape(3, 2)
    assert_equal(ours.array(a)[ours.array(mask)], a[mask])
    for values in (7, -a[mask]):
        want = a.copy()
        want[mask] = values
        for mx in ours, theirs:
            b = mx.array(a)
            b[mx.array(mask)] = mx.array(values)
            assert_equal(b, want)
