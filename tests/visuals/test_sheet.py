import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pestctl.visuals.heat import HEAT
from pestctl.visuals.sheet import ColourBar, Panel, compose

SHAPES = st.tuples(st.integers(1, 200), st.integers(1, 200))


@given(st.lists(st.lists(SHAPES, min_size=1, max_size=3), min_size=1, max_size=3))
def test_every_picture_lies_untouched_in_its_area(shapes):
    random, caption = np.random.default_rng(0), ["a caption that needs more than one line", "x" * 70]
    bar = ColourBar(HEAT, marks=[0, 1])
    rows = [[Panel(random.integers(0, 256, (*shape, 3), np.uint8), caption, bar) for shape in row] for row in shapes]
    sheet, areas = compose(rows, "A notice")
    for panel, (x1, y1, x2, y2) in zip((panel for row in rows for panel in row), areas, strict=True):
        assert np.array_equal(sheet[y1:y2, x1:x2], panel.pixels)


def test_the_colour_bar_runs_from_low_to_high_under_the_picture():
    sheet, _ = compose([[Panel(np.zeros((100, 256, 3), np.uint8), bar=ColourBar(HEAT))]])
    assert np.array_equal(sheet[108], HEAT)
