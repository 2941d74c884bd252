import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pestctl.metrics.scores import score
from tests.metrics.reference import found, random_problem, sample

A, B, C = (0, 0, 50, 50), (100, 0, 150, 50), (200, 0, 250, 50)


def test_figures_of_a_worked_example():
    photos = [sample((*A, 0), (*B, 0), (*C, 1)), sample((*A, 1)), sample()]
    results = [found((*A, 0, 0.9), (*B, 1, 0.8), (*C, 1, 0.2)), found(), found((*A, 0, 0.7), (*B, 0, 0.6))]
    summary = score(photos, results, ["aphid", "moth"], 0.5).summary()
    assert (summary["precision"], summary["recall"], summary["detection_rate"]) == (25, 25, 50)
    assert summary["count_error"] == pytest.approx(100 * (1 / 3 + 1 + 2) / 3)
    assert summary["per_class"]["aphid"]["count_error"] == 100 * (1 / 2 + 2) / 2
    assert summary["per_class"]["moth"]["count_error"] == 50
    assert summary["confusion"] == [[1, 1, 0], [0, 0, 2], [2, 0, 0]]


def test_counts_of_the_wrong_species_do_not_cancel_and_the_bias_has_a_sign():
    photos = [sample((*A, 0), (*B, 0)), sample((*A, 1), (*B, 1))]
    summary = score(photos, [found((*A, 1, 0.9), (*B, 1, 0.9)), found((*A, 1, 0.9))], "ab", 0.5).summary()
    assert (summary["count_error"], summary["species_count_error"], summary["count_bias"]) == (25, 125, -25)
    assert [row["count_bias"] for row in summary["per_class"].values()] == [-100, 50]
    assert [tuple(cell.values()) for cell in summary["confusions"]] == [("a", "b", 2), ("b", "b", 1), ("b", None, 1)]


def test_one_insect_found_as_two_species_counts_once():
    summary = score([sample((*A, 1))], [found((*A, 0, 0.9), (*A, 1, 0.8))], "ab", 0.5).summary()
    assert (summary["found"], summary["count_error"], summary["recall"]) == (1, 0, 0)
    assert summary["ap"] == 100  # AP keeps both guesses


@given(st.integers(0, 10**6), st.sampled_from([0.05, 0.3, 0.55, 0.7, 0.95]))
def test_the_curve_the_figures_and_the_confusion_matrix_agree(seed, threshold):
    scores = score(*random_problem(seed, 4, 3, 8, 20), "abc", threshold)
    summary, step = scores.summary(), scores.curve.thresholds.tolist().index(threshold)
    matrix = np.array(summary["confusion"])
    assert (scores.curve.found[step], scores.curve.hits[step]) == (summary["found"], matrix.trace())
    assert matrix.sum(1)[:-1].tolist() == [row["objects"] for row in summary["per_class"].values()]
    assert matrix.sum(0)[:-1].tolist() == [row["found"] for row in summary["per_class"].values()]


def chosen_threshold(hits, false_alarms, missed=0, **options):
    photos = [sample((*A, 0))] * (len(hits) + missed) + [sample()] * len(false_alarms)
    results = [found((*A, 0, s)) for s in hits] + [found()] * missed + [found((*A, 0, s)) for s in false_alarms]
    return score(photos, results, "a", None, **options).threshold


def test_the_threshold_lands_in_the_middle_of_a_plateau():
    assert chosen_threshold([0.8, 0.85, 0.9], [0.1, 0.2]) == pytest.approx(0.5, abs=0.02)


def test_among_equal_f1_the_threshold_balances_the_count():
    # F1 is 2/3 from 0.05 to 0.9, with 8 reported below 0.4 and 5 above it, for 10 objects.
    boxes = [(20 * place, 0, 20 * place + 10, 10, 0) for place in range(12)]
    reported = [(*box, 0.9) for box in boxes[:5]] + [(*box, 0.4) for box in boxes[9:]]
    assert 0.15 < score([sample(*boxes[:10])], [found(*reported)], "a", None).threshold < 0.35


def test_the_threshold_overlooks_few_photos_with_a_pest():
    assert chosen_threshold([0.9] * 39 + [0.4], [0.5] * 9) > 0.5
    assert chosen_threshold([0.9] * 36 + [0.4] * 4, [0.5] * 9) <= 0.4


@pytest.mark.parametrize("floor", [0.05, 0.333, 1])
def test_the_threshold_is_never_below_the_floor(floor):
    assert chosen_threshold([0.01, 0.02, 0.03], [0.3], floor=floor) >= floor


@pytest.mark.parametrize("photos, expected", [(99, 0.44), (10, 0.22)])
def test_the_cautious_threshold_keeps_95_percent_of_new_photos(photos, expected):
    results = [found((*A, 0, 0.405 + rank / 100 if rank < 50 else 0.9)) for rank in range(photos)]
    curve = score([sample((*A, 0))] * photos, results, "a", None).curve
    assert curve.best_threshold() < 0.3
    assert curve.cautious_threshold() == pytest.approx(expected, abs=0.005 if photos > 19 else 0.03)
    assert curve.cautious_threshold(0) == curve.best_threshold()
    assert curve.cautious_threshold(0.5) == pytest.approx((curve.best_threshold() + expected) / 2, abs=0.03)
