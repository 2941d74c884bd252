import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pestctl.card import Card, ExampleSettings
from pestctl.inference.crops import CropEmbedder
from pestctl.inference.examples import fit_examples
from pestctl.inference.naming import Namer
from pestctl.inference.predictor import Predictor
from pestctl.inference.rivals import SAME_PLACE_IOU, Rivals
from pestctl.metrics.names import name_figures, name_sharpness
from pestctl.recipe import Recipe
from pestctl.structures import Detections, Sample, box_ious

PHOTO = np.zeros((64, 64, 3), np.uint8)


class Fixed:
    """One insect that is mostly a moth and a little a beetle, and one that is an aphid alone."""

    device, precision, batch_pixels, threads = "cpu", "fp32", 1, 1

    def __call__(self, images, floor):
        boxes = np.array([[0, 0, 20, 20], [1, 1, 20, 20], [40, 40, 60, 60]], np.float32)
        scores, labels = np.array([0.8, 0.2, 0.7], np.float32), np.array([2, 1, 0])
        return [part[scores >= floor] for part in (boxes, scores, labels, np.zeros(3, np.int64))]


def predictor(**card):
    recipe = Recipe(model={"name": "fixed"}, data={"size": 64})
    return Predictor(Fixed(), Card(recipe=recipe, classes=("aphid", "beetle", "moth"), **card))


@pytest.mark.parametrize("threshold", [0.1, 0.5])
def test_a_rival_under_the_threshold_is_the_runner_up(threshold):
    found = predictor(name_sharpness=1)(PHOTO, threshold)
    assert (found.labels.tolist(), found.runners_up.tolist()) == ([2, 0], [1, -1])
    assert found.name_probabilities == pytest.approx([0.8 / 1.05, 0.7 / 0.8])


def test_ap_ranks_a_name_by_the_detector_and_the_examples_together():
    species, embeddings = ("beetle", "moth", "wasp"), np.eye(3, dtype=np.float32)
    settings = ExampleSettings(
        species=species, unknown_bar=0, sharpness=3, backbone=None, crop_size=16, params=0, macs=0
    )
    model = predictor(examples=settings)
    alike_to_all = CropEmbedder(lambda crops: np.ones((len(crops), 3)), 16)
    namer = Namer(model.card, fit_examples(embeddings, np.arange(3), np.arange(3))[0], alike_to_all)
    ranked = Predictor(Fixed(), model.card, namer).result(PHOTO, 0.75, floor=0.05).per_class
    first = ranked[ranked.boxes[:, 0] == 0]
    scores = dict(zip((namer.classes[label] for label in first.labels), first.scores, strict=True))
    # The detector saw a moth and hardly a beetle, and knows no wasp.
    assert [scores[name] for name in species] == pytest.approx([0.2, 0.8, 0.8])


def test_a_model_of_one_class_has_no_name_probability():
    assert Rivals.of(Card(recipe=Recipe(model={"name": "fixed"}), classes=("insect",))) is None


@given(st.integers(0, 1000))
def test_no_rival_is_missed_on_a_crowded_card(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 200, (300, 2))
    boxes = np.hstack([corners, corners + rng.uniform(20, 40, (300, 2))]).astype(np.float32)
    candidates = Detections(boxes, rng.uniform(0.1, 1, 300).astype(np.float32), rng.integers(3, size=300))
    near = (box_ious(boxes[:200], boxes) > SAME_PLACE_IOU) * candidates.scores
    expected = np.stack([near[:, candidates.labels == label].max(1) for label in range(3)], 1).clip(min=0.05)
    assert np.exp(Rivals(3, 0.05, 1).evidence(candidates[:200], candidates)) == pytest.approx(expected, rel=1e-5)


def sample(*labels):
    boxes = np.array([[0.0, 0, 20, 20], [40, 40, 60, 60], [0, 40, 20, 60]])[: len(labels)]
    return Sample(None, 64, 64, boxes, np.array(labels), np.zeros(len(labels), bool))


def test_a_model_that_is_often_wrong_is_calibrated_to_say_so():
    model = predictor()
    per_class = list(model.detect_all([PHOTO] * 20))

    def probability(samples):
        sharpness = name_sharpness(Rivals.of(model.card), samples, per_class, 0.5)
        return predictor(name_sharpness=sharpness)(PHOTO).name_probabilities[0]

    assert probability([sample(2)] * 20) > 0.9
    assert probability([sample(2), sample(1)] * 10) == pytest.approx(0.5, abs=0.05)


def test_names_are_scored_on_the_insects_that_are_found():
    classes, boxes = ("aphid", "moth", "unknown", "wasp"), sample(0, 0).boxes

    def found(labels, chances):
        return Detections(boxes, np.ones(2), np.array(labels), np.array(chances), np.zeros(2, int))

    samples = [sample(0, 1, 1), sample(0, 0), sample(3, 3)]
    detections = [found([0, 0], [0.95, 0.95]), found([0, 2], [0.5, 0.99]), found([2, 1], [0.6, 0.6])]
    assert name_figures(samples, detections, classes, classes[:3]) == pytest.approx(
        {
            "named_rightly": 50,
            "named_unknown": 25,
            "named_surely": 100 / 3,
            "sure_names_right": 50,
            "strangers_unknown": 50,
        }
    )
