import shutil
from pathlib import Path

import pytest

from pestctl.photo_files import find_images
from pestctl.workflows import profile as workflow
from tests.tiny import save_tiny

QUICK = ("--seconds", 0, "--device", "cpu", "--precision", "fp32")


def test_a_registry_name_has_its_papers_size_and_classes(cli):
    (row,) = cli("profile", "yolox-nano", "--json", *QUICK).json["models"]
    assert (row["size"], row["classes"], row["active_ratio"], row["masks"]) == (416, 102, 100, None)
    assert row["gflops"] == 2 * row["gmacs"] < row["gflops_thop"]
    assert row["fps"] * row["latency_ms"] == pytest.approx(1000)
    (row,) = cli("profile", "yolox-nano", "--classes", 80, "--json", *QUICK).json["models"]
    assert (row["params"], round(row["gflops_thop"], 3)) == (912_159, 1.113)


def test_masks_that_were_not_learnt_from_photos_are_labelled(cli):
    sparse, query = (save_tiny(Path(f"[red]{name}.safetensors"), name) for name in ("fsaf-ascbf", "querydet"))
    rows = cli("profile", sparse, query, "--size", 256, "--ratio", 25, "--json", *QUICK).json["models"]
    assert [row["masks"] for row in rows] == ["assumed", "idle"]
    assert rows[0]["active_by_stride"]["8"] == 25
    assert (rows[1]["active_by_stride"]["4"], rows[1]["active_by_stride"]["16"]) == (0, 100)
    shown = cli("profile", sparse, *QUICK).out
    assert "* Assumed" in shown
    assert "[red]fsaf-ascbf.safetensors: measured on noise" in shown


def test_the_cost_is_the_mean_over_the_photos(trained_run, pest_set):
    def measure(photos):
        return workflow.profile([str(trained_run)], photos=photos, seconds=0)["models"][0]

    photos = find_images(pest_set)[:3]
    alone, together = [measure([photo]) for photo in photos], measure(photos)
    assert len({row["gmacs"] for row in alone}) > 1
    assert together["gmacs"] == pytest.approx(sum(row["gmacs"] for row in alone) / 3)
    assert 0 < together["active_ratio"] < 100
    assert (together["masks"], together["photos"]) == ("learnt", 3)


def test_bare_profile_starts_with_the_newest_run_on_its_own_photos(cli, trained_run, monkeypatch):
    monkeypatch.setattr(workflow, "PAPERS_MODELS", ("yolox-nano",))
    shutil.copytree(trained_run, "runs/mine")
    shown = cli("profile", *QUICK).out
    assert shown.index("mine") < shown.index("yolox-nano") < shown.index("Active % at stride")
    assert "averaged over 8 photos. Trained on synthetic" in shown


def test_mistakes_are_named_before_any_work(cli):
    assert 'Did you mean "clt-yolox"?' in cli("profile", "yolox-x", "clt-yolo", status=2).err
    assert "No trained model" in cli("profile", "runs/absent", status=1).err
    Path("empty").mkdir()
    assert "No photos in empty" in cli("profile", "yolox-x", "--images", "empty", status=1).err
    Path("empty/cut.jpg").write_bytes(b"")
    assert "cut.jpg: the file is empty" in cli("profile", "yolox-nano", "--images", "empty", status=1).err
