"""Serialisation of WebDataset shards."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from srlex.store.shards import TOKENS_PER_SAMPLE, deserialize_shard_field, serialize_shard


@settings(max_examples=30)
@given(st.integers(1, 3 * TOKENS_PER_SAMPLE) | st.just(TOKENS_PER_SAMPLE), st.integers(0, 99))
def test_shard_round_trip_preserves_ids_and_tags(length, seed):
    ids = np.random.default_rng(seed).integers(0, 2**31, length, np.int32)
    tags = ids.astype(np.uint8)
    data = serialize_shard("train-000000", {"ids": ids, "tags": tags})
    np.testing.assert_array_equal(deserialize_shard_field(data, "ids"), ids)
    np.testing.assert_array_equal(deserialize_shard_field(data, "tags"), tags)
