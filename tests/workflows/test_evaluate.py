import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import pestctl
from pestctl.card import SYNTHETIC_NOTICE, Card
from pestctl.data.photo_hashes import seen_photos
from pestctl.data.prepare import fingerprint, prepare_data
from pestctl.data.reading import read_data
from pestctl.data.writing import write_data
from pestctl.evaluation.model import evaluate_model
from pestctl.inference.predictor import Predictor
from pestctl.origin import trained_recipe
from pestctl.recipe import Recipe
from pestctl.structures import DataSet, Sample
from tests.tiny import write_blank_page

BOX = (8.0, 8.0, 48.0, 48.0)


class Always:
    """A back end that finds the first class at BOX, on every photo but a black one."""

    device, precision, batch_pixels, threads = "cpu", "fp32", 1, 1

    def __call__(self, images, floor):
        owners = np.flatnonzero(images.any((1, 2, 3)))
        count = len(owners)
        return np.float32([BOX] * count).reshape(-1, 4), np.float32([0.9] * count), np.zeros(count, int), owners


def photo(path, seed):
    Path(path).parent.mkdir(exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8)).resize((64, 64)).save(path)
    return Path(path)


def write_set(out, classes, twins=None, **splits):
    """Each split lists its photos' labels. `twins` makes a photo, by its number, the picture of another."""
    numbers = iter(range(100))

    def sample(label):
        number = next(numbers)
        path = photo(f"drawn/{number}.png", (twins or {}).get(number, number))
        return Sample(path, 64, 64, np.array([BOX]), np.array([label]), np.array([False]))

    samples = {name: [sample(label) for label in labels] for name, labels in splits.items()}
    write_data(DataSet(Path(), tuple(classes), samples), Path(out), "coco")


@pytest.fixture
def scored(cli, monkeypatch):
    """Runs `eval` with an Always model that was trained on `trained_on`, a recipe's data section."""

    def run(*arguments, classes=("aphid", "moth"), trained_on=None, prints=None, photos=None, status=0):
        recipe = Recipe(model={"name": "retinanet"}, data={"size": 64, **(trained_on or {})})
        card = Card(
            recipe=recipe,
            classes=classes,
            threshold=0.4,
            training={"fingerprint": prints or {}, "photos": photos or {}},
        )
        monkeypatch.setattr("pestctl.workflows.evaluate.load", lambda *_: Predictor(Always(), card))
        Path("model").touch()
        return cli("eval", "--model", "model", "--no-report", *arguments, status=status)

    return run


def test_classes_are_matched_by_name(scored):
    write_set("set", ["unused", "moth", "aphid"], test=[2, 2, 1])
    result = scored("--data", "set", "--json").json
    assert {name: row["ap"] for name, row in result["per_class"].items()} == {"aphid": 100, "moth": 0}
    assert (result["threshold"], result["confusion"][1]) == (0.4, [1, 0, 0])


def test_other_class_names_are_an_error_that_lists_them(scored):
    write_set("set", ["aphid", "Moth"], train=[0, 1], test=[0, 1])
    error = scored("--data", "set", status=1).err
    assert 'Only in the data: "Moth"' in error
    assert 'Only in the model: "moth"' in error


def test_a_class_with_boxes_only_in_test_counts_as_missed(scored):
    write_set("set", ["aphid", "[red]"], train=[0], test=[0, 1])
    out = scored("--data", "set", classes=("aphid",)).out
    assert 'unknown to the model and missed: "[red]"' in out
    assert scored("--data", "set", "--json", classes=("aphid",)).json["ap"] == 50


def test_a_model_that_can_say_unknown_may_meet_species_that_it_lacks(scored):
    write_set("set", ["aphid", "fly"], test=[0, 1])
    assert scored("--data", "set", "--json", classes=("aphid", "unknown")).json["ap"] == 50
    scored("--data", "set", classes=("moth", "unknown"), status=1)


def test_two_classes_of_one_name_stay_apart(scored):
    write_set("set", ["moth", "moth"], test=[0, 1])
    result = scored("--data", "set", "--json", classes=read_data("set").classes).json
    assert [(row["objects"], row["ap"]) for row in result["per_class"].values()] == [(1, 100), (1, 0)]


def test_other_data_with_no_splits_is_scored_whole(scored):
    write_set("set", ["aphid"], train=[0] * 12)
    result = scored("--data", "set", "--json").json
    assert (result["images"], result["used_for_tuning"]) == (12, False)
    assert "has no val split" in scored("--data", "set", "--split", "val", status=2).err


def test_val_is_the_default_with_no_test_split_and_is_marked(scored):
    write_set("set", ["aphid"], train=[0] * 20)
    result = scored("--json", trained_on={"path": "set"}).json
    assert (result["split"], result["images"], result["used_for_tuning"]) == ("val", 2, True)
    assert scored(trained_on={"path": "set"}).out.count("val, used for tuning") == 2


def test_moved_data_is_split_as_in_training_and_edited_data_is_noticed(scored):
    write_set("set", ["aphid", "moth"], train=[0, 1] * 9, test=[0, 1])
    settings = {"path": "set", "split": "4:1"}
    prints = fingerprint(prepare_data(Recipe(model={"name": "retinanet"}, data=settings).data))
    assert scored("--json", trained_on=settings, prints=prints).json["notes"] == []
    shutil.move("set", "moved")
    assert "--data" in scored(trained_on=settings, prints=prints, status=2).err
    assert scored("--data", "moved", "--json", trained_on=settings, prints=prints).json["images"] == 4
    write_set("set", ["aphid", "moth"], train=[1, 0] * 12, test=[0, 1])
    assert "has changed since training" in scored(trained_on=settings, prints=prints).out
    assert scored("--data", "set", "--json", trained_on={"split": "4:1"}, prints=prints).json["images"] == 2


def hashes_of(folder):
    return seen_photos(read_data(folder), {})


def test_photos_that_the_model_has_seen_are_never_scored_as_test(scored, cli):
    write_set("set", ["aphid", "moth"], train=[0] * 30, val=[0] * 5, test=[1] * 15)
    cli("convert", "set", "again", "--split", "4:1", "--seed", 1)
    new = sum(sample.labels[0] for sample in read_data("again").splits["test"])
    result = scored("--data", "again", "--json", photos=hashes_of("set")).json
    assert 0 < new < 10
    assert (result["split"], result["images"], result["seen_in_training"]) == ("test", new, 10 - new)
    assert (result["ap"], result["used_for_tuning"]) == (0, False)  # it knows only aphids, and has seen every one
    assert "which the model was trained on" in result["notes"][0]
    assert "cannot tell if it has seen these" in scored("--data", "again").out


def test_a_split_of_seen_photos_alone_goes_by_their_use(scored):
    write_set("set", ["aphid"], train=[0] * 2, val=[0] * 2)
    write_set("same", ["aphid"], test=[0] * 4)
    write_set("mixed", ["aphid"], val=[0] * 5)
    result = scored("--data", "same", "--json", photos=hashes_of("set")).json
    assert (result["split"], result["split_label"], result["images"]) == ("train", "train, used for training", 4)
    result = scored("--data", "mixed", "--json", photos=hashes_of("set")).json
    assert (result["split_label"], result["images"]) == ("val, used for tuning", 3)


def test_a_photo_is_known_again_without_its_gps_position(scored):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (52.0, 1.0, 2.0)}
    Image.open(photo("drawn/field.png", 1)).save("field.jpg", exif=exif)
    original = Sample(Path("field.jpg"), 64, 64, np.array([BOX]), np.array([0]), np.array([False]))
    write_data(DataSet(Path(), ("aphid",), {"test": [original]}), Path("copy"), "coco")
    assert read_data("copy").splits["test"][0].path.read_bytes() != original.path.read_bytes()
    photos = seen_photos(DataSet(Path(), ("aphid",), {"train": [original]}), {})
    assert scored("--data", "copy", "--json", photos=photos).json["split"] == "train"


def test_a_run_knows_its_photos_and_those_of_the_run_that_it_started_from(cli, trained_run, pest_set, monkeypatch):
    monkeypatch.setattr("pestctl.workflows.train.write_page", write_blank_page)
    dataset = read_data(pest_set)
    write_data(replace(dataset, splits={"train": dataset.splits["val"]}), Path("more"), "voc")
    cli("train", "--weights", trained_run, "--data", "more", "--out", "next", "--set", "train.epochs=1")
    everything = [sample for part in dataset.splits.values() for sample in part]
    write_data(replace(dataset, splits={"test": everything}), Path("all"), "voc")
    result = cli("eval", "--model", "next", "--data", "all", "--no-report", "--json").json
    assert result["images"] == len(dataset.splits["test"]) == len(everything) - result["seen_in_training"]


def test_any_species_scores_the_boxes_of_a_model_with_other_names(scored):
    write_set("set", ["moth", "fly"], test=[0, 1])
    assert "--any-species" in scored("--data", "set", classes=("insect",), status=1).err
    result = scored("--data", "set", "--any-species", "--json", classes=("insect",)).json
    assert (result["ap"], result["recall"], list(result["per_class"])) == (100, 100, ["any species"])


@pytest.mark.parametrize("options", [(), ("--any-species",)])
def test_a_class_that_the_data_lacks_is_saved_only_where_names_do_not_count(scored, cli, options):
    write_set("set", ["moth"], test=[0, 0])
    saved = scored("--data", "set", "--save-results", "found.json", "--json", *options).json
    again = cli("eval", "--results", "found.json", "--data", "set", "--no-report", "--json", *options).json
    assert saved["ap"] == again["ap"] == 100 * len(options)
    assert any("Not saved" in note for note in saved["notes"]) == (not options)


def test_saved_results_replace_no_file_of_the_users(scored):
    write_set("set", ["aphid"], test=[0])
    labels = Path("set/annotations/test.json").read_bytes()
    Path("mine.json").write_bytes(labels)
    for file in "mine.json", "set/annotations/test.json":
        scored("--data", "set", "--save-results", file, "--overwrite", status=1)
        assert Path(file).read_bytes() == labels
    assert ".json" in scored("--data", "set", "--save-results", "set", status=2).err


def test_saved_results_score_as_the_model_does_here_and_in_pycocotools(cli, trained_run, pest_set):
    options = "--no-report", "--json"
    own = cli("eval", "--model", trained_run, "--save-results", "found.json", "--pycocotools", *options).json
    cli("convert", pest_set, "coco")
    judge = COCOeval(truth := COCO("coco/annotations/test.json"), truth.loadRes("found.json"), "bbox")
    judge.evaluate(), judge.accumulate(), judge.summarize()
    assert list(own["pycocotools"].values()) == [
        None if value < 0 else pytest.approx(100 * value) for value in judge.stats
    ]
    assert 0 < own["ap"] == pytest.approx(own["pycocotools"]["ap"])
    assert cli("eval", "--results", "found.json", "--data", pest_set, *options).json["ap"] == own["ap"]


def test_ap_is_also_given_without_leaked_photos(scored):
    write_set("set", ["aphid", "moth"], twins={2: 0}, train=[0, 1], test=[0, 1])
    result = scored("--data", "set", "--json").json
    assert (result["ap"], result["leaked"], result["without_leaks"]["ap"]) == (50, 1, 0)
    assert "without leaked photos" in scored("--data", "set").out


def test_false_alarms_on_pest_free_photos(scored):
    write_set("set", ["aphid"], test=[0])
    photo("clean/leaf.png", 50)
    for name in "abc":
        Image.new("RGB", (64, 64)).save(f"clean/{name}.png")
    options = "--data", "set", "--negatives", "clean", "--json"
    assert scored(*options).json["false_alarm_rate"] == 25
    assert scored(*options, "--threshold", 0.95).json["false_alarm_rate"] == 0
    Path("clean/empty.jpg").touch()
    result = scored(*options, status=1).json
    assert (result["false_alarm_rate"], [Path(one["path"]).name for one in result["failed"]]) == (25, ["empty.jpg"])
    assert "no photos here" in scored("--data", "set", "--negatives", "nowhere", status=1).err


def test_with_no_run_the_error_says_what_to_do(cli):
    assert "pestctl train" in cli("eval", status=1).err


def test_a_trained_run_is_scored_on_its_test_split_and_nothing_is_overwritten(cli, trained_run):
    before = {path: path.read_bytes() for path in trained_run.iterdir() if path.is_file()}
    Path("runs/eval").mkdir(parents=True)
    Path("runs/eval/report.html").write_text("mine")
    result = cli("eval", "--model", trained_run, "--json").json
    assert (result["split"], result["used_for_tuning"], result["notice"]) == ("test", False, SYNTHETIC_NOTICE)
    assert result["ap50"] > 30
    assert result["named_rightly"] > 30
    page = Path("runs/eval-2/report.html").read_text(encoding="utf-8")
    for text in (SYNTHETIC_NOTICE, f"{result['ap']:.1f}", "Training curves", "GFLOPs", "name: retinanet-ascbf"):
        assert text in page
    for text in page, (trained_run / "report.html").read_text(encoding="utf-8"):
        assert str(trained_run.parents[1]) not in text  # which the data lies under too
    assert "--overwrite" in cli("eval", "--model", trained_run, "--out", "runs/eval", status=1).err
    assert Path("runs/eval/report.html").read_text() == "mine"
    assert before == {path: path.read_bytes() for path in trained_run.iterdir() if path.is_file()}


def test_scores_do_not_depend_on_the_batch_and_count_what_predict_reports(trained_run):
    predictor = pestctl.load(trained_run, "cpu", "fp32")
    dataset = prepare_data(trained_recipe(predictor.card).data)
    dataset = replace(dataset, splits={"test": dataset.splits["train"]})
    batched = evaluate_model(predictor, dataset, "test").result
    predictor.backend.batch_pixels = 1
    single = evaluate_model(predictor, dataset, "test").result
    assert single["ap"] == pytest.approx(batched["ap"], abs=0.01)
    assert single["found"] == batched["found"] == sum(len(predictor(one.path)) for one in dataset.splits["test"])
