import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pestctl.visuals.boxes import class_colour, draw_boxes
from pestctl.visuals.lettering import system_fonts, tag


def grey(height, width):
    return np.full((height, width, 3), 128, np.uint8)


def test_line_runs_just_outside_the_box():
    drawn = draw_boxes(grey(200, 200), np.array([[50, 60, 100, 120]]), np.array([1]), ["a", "b"])
    assert (drawn[60:120, 50:100] == 128).all()
    assert {tuple(drawn[y, x]) for y, x in [(90, 49), (90, 100), (59, 90), (120, 75)]} == {class_colour(1)}


def test_a_label_at_the_edge_of_a_small_crop_is_whole():
    drawn = draw_boxes(grey(200, 200), np.array([[150, 0, 200, 200]]), np.array([0]), ["brown plant hopper"])
    whole = tag("brown plant hopper", 13, class_colour(0))
    assert np.array_equal(drawn[: whole.shape[0], -whole.shape[1] :], whole)


def test_tags_hide_none_of_200_insects():
    corners = np.array([(100 + 70 * x, 300 + 70 * y) for x in range(20) for y in range(10)])
    boxes = np.hstack([corners, corners + 28])
    drawn = draw_boxes(grey(2048, 1536), boxes, np.arange(200) % 3, ["whitefly", "thrips", "gnat"], np.full(200, 0.9))
    assert all((drawn[y1:y2, x1:x2] == 128).all() for x1, y1, x2, y2 in boxes)
    assert tuple(drawn[0, 0]) == class_colour(0)  # the key


def test_every_class_of_ip102_has_its_own_colour():
    assert len(set(map(class_colour, range(102)))) == 102


@pytest.mark.parametrize("names", [("稻", "虱"), ("é", "ř")])
def test_letters_are_drawn_and_not_boxes(names):
    if not any(bytes(font.getmask(names[0])) != bytes(font.getmask(names[1])) for font in system_fonts()):
        pytest.skip("no font here has these letters")
    assert not np.array_equal(*(tag(name, 16, (0, 0, 0)) for name in names))


@given(
    st.tuples(st.integers(1, 120), st.integers(1, 120)),
    st.lists(st.tuples(*[st.floats(-50, 200)] * 4), max_size=20),
    st.text(max_size=80),
)
def test_any_boxes_and_names_leave_the_size_and_the_source(shape, corners, name):
    source, boxes = grey(*shape), np.sort(np.reshape(corners, (-1, 2, 2)), 1).reshape(-1, 4)
    drawn = draw_boxes(source, boxes, np.arange(len(boxes)) % 2, [name, "b"], np.ones(len(boxes)), "A: notice")
    assert drawn.shape == source.shape and (source == 128).all()
