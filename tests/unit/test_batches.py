from itertools import count, pairwise

from hypothesis import given
from hypothesis import strategies as st

from sheaf.batches import batches, first_batch


@given(st.lists(st.integers(0, 15)), st.integers(1, 20), st.integers(1, 5))
def test_batches_keep_every_item_in_order_and_are_as_full_as_the_limits_allow(sizes, limit, max_items):
    made = list(batches(sizes, int, limit, max_items))
    assert [size for batch in made for size in batch] == sizes
    assert all(len(batch) == 1 or (sum(batch) <= limit and 1 < len(batch) <= max_items) for batch in made)
    assert all(len(a) == max_items or sum(a) == limit or sum(a) + b[0] > limit for a, b in pairwise(made))


def test_the_first_batch_reads_one_item_past_its_end_at_most():
    numbers = count(1)
    assert (first_batch(numbers, int, 8), next(numbers)) == ([1, 2, 3], 5)
    assert (first_batch([9, 1], int, 8), first_batch([], int, 8)) == ([9], [])
