import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pestctl.data.reading import read_data
from pestctl.data.synthetic import draw_pest_set
from pestctl.data.writing import write_data
from pestctl.structures import DataSet, Sample, box_areas
from tests.folders import HEIGHT, WIDTH, contents, photo, voc_pair

FORMATS = ["coco", "voc", "yolo"]
AWKWARD = ["0", "1", "007", "no", "~", "1 spot", "2 spots", "<script>", "a & b", "../x", "=1+1", "稻飞虱", "a: b", "#"]
names = st.sampled_from(AWKWARD) | st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6)
stems = st.sampled_from(["a", "A", "a-2", "a.jpg", "a b", "classes", "train", "con", "é", "x.rf.1"])
corners = st.tuples(st.floats(0, 60), st.floats(0, 40), st.floats(1.1, 40), st.floats(1.1, 40))
objects = st.lists(st.tuples(corners, st.integers(0, 99), st.booleans()), max_size=3)
photos = st.lists(st.tuples(st.sampled_from(["train", "val", "test"]), stems, objects), min_size=1, max_size=4)


def build(root, classes, drawn):
    splits = {}
    for number, (split, stem, found) in enumerate(drawn):
        boxes = np.array([(x, y, x + width, y + height) for (x, y, width, height), _, _ in found]).reshape(-1, 4)
        labels = np.array([label % len(classes) for _, label, _ in found], np.int64)
        ignored = np.array([flag for *_, flag in found], bool)
        sample = Sample(photo(root / f"{number}/{stem}.jpg"), WIDTH, HEIGHT, boxes, labels, ignored)
        splits.setdefault(split, []).append(sample)
    return DataSet(root, tuple(classes), splits)


def by_content(dataset):
    return {(split, one.path.read_bytes()): one for split, samples in dataset.splits.items() for one in samples}


@given(st.lists(names, min_size=1, max_size=4, unique=True), photos, st.permutations(FORMATS))
def test_a_trip_through_every_format_keeps_every_box_and_name(classes, drawn, route):
    with tempfile.TemporaryDirectory() as folder:
        dataset = build(Path(folder, "source"), classes, drawn)
        expected = by_content(dataset)
        for step, format in enumerate(route):
            write_data(dataset, Path(folder, format), format)
            dataset = read_data(Path(folder, format))
            assert (dataset.classes, dataset.problems) == (tuple(classes), [])
            found = by_content(dataset)
            assert found.keys() == expected.keys()
            for key, sample in found.items():
                np.testing.assert_allclose(sample.boxes, expected[key].boxes, atol=0.005)
                assert sample.labels.tolist() == expected[key].labels.tolist()
                if "yolo" not in route[: step + 1]:
                    assert sample.ignored.tolist() == expected[key].ignored.tolist()


@pytest.mark.parametrize("format", FORMATS)
def test_awkward_cases_survive(format):
    dataset = build(Path("source"), ["1 spot", "2 spots"], [("train", "a", [((0, 0, 0.5, 0.5), 1, False)])])
    write_data(dataset, Path("out"), format)
    ((name, box),) = contents(read_data("out"))["train"]["a"]
    assert (name, box) == ("2 spots", [0, 0, 0.5, 0.5])


def test_voc_has_what_labelling_tools_read():
    voc_pair("set/a")
    write_data(read_data("set"), Path("out"), "voc")
    root = ElementTree.parse("out/Annotations/a.xml").getroot()
    fields = ["filename", "size/width", "size/depth", "object/name", "object/difficult", "object/bndbox/xmin"]
    assert [root.findtext(field) for field in fields] == ["a.jpg", "100", "3", "aphid", "0", "11"]


def test_the_synthetic_set_is_seeded_and_stays_marked():
    draw_pest_set(Path("a"), 12), draw_pest_set(Path("b"), 12), draw_pest_set(Path("c"), 12, seed=1)
    dataset = read_data("a")
    assert contents(dataset) == contents(read_data("b")) != contents(read_data("c"))
    assert ([len(part) for part in dataset.splits.values()], dataset.problems) == ([8, 2, 2], [])
    for sample in dataset.splits["train"]:
        assert 1 <= len(sample.boxes) <= 3 and (box_areas(sample.boxes) > 15**2).all()
    for format in FORMATS:
        write_data(dataset, Path(format), format)
        assert read_data(format).synthetic
