from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pestctl import overlaps
from pestctl.inference import nms
from pestctl.overlaps import close_pairs
from pestctl.structures import box_areas, box_ious, box_overlaps
from tests.metrics.reference import random_problem


@given(st.integers(0, 10**6), st.integers(0, 60), st.integers(0, 60), st.sampled_from([0.01, 1, 3000]))
@pytest.mark.parametrize("few", [0, 10**4], ids=["by grid", "directly"])
def test_no_box_that_lies_half_inside_another_is_overlooked(few, seed, count, others, scale):
    rng = np.random.default_rng(seed)

    def boxes(number):
        corners = rng.integers(-4, 12, (number, 2))
        return np.hstack([corners, corners + 2 ** rng.integers(0, 5, (number, 2))]) * float(scale)

    first, second, groups = boxes(count), boxes(others), (rng.integers(0, 2, count), rng.integers(0, 2, others))
    with patch.object(overlaps, "_FEW_PAIRS", few):
        pairs = close_pairs(first, second, *groups)
    listed = list(zip(pairs.first, pairs.second, strict=True))
    together = groups[0][:, None] == groups[1]
    half_inside = together & (box_overlaps(first, second) >= box_areas(first)[:, None] / 2)
    assert set(map(tuple, np.argwhere(half_inside))) <= set(listed) <= set(map(tuple, np.argwhere(together)))
    assert len(set(listed)) == len(listed)
    np.testing.assert_allclose(pairs.ious, box_ious(first, second)[pairs.first, pairs.second])


@given(st.integers(0, 10**6), st.sampled_from([0.3, 0.5, 0.6]), st.booleans())
def test_nms_in_blocks_keeps_what_it_keeps_at_once(seed, iou, per_class):
    _, (found,) = random_problem(seed, 1, 3, 5, 120, grid=1)
    at_once = nms.suppress(found, iou, per_class)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nms, "_BLOCK", 16)
        np.testing.assert_array_equal(nms.suppress(found, iou, per_class).boxes, at_once.boxes)
