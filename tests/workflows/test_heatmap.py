from pathlib import Path

import numpy as np
import pytest

from pestctl.errors import PestError
from pestctl.images import read_image
from pestctl.inference import framing
from pestctl.inference.loading import load
from pestctl.photo_files import find_images
from pestctl.structures import box_overlaps
from pestctl.visuals import heat
from pestctl.visuals.boxes import NOTICE_FILL
from pestctl.workflows.heatmap import heatmap
from tests.spots import save_photo, save_spots
from tests.tiny import NAMES, save_tiny


@pytest.fixture
def model(monkeypatch):
    return save_spots(monkeypatch)


def panels(result):
    sheet = read_image(Path(result["heatmap"])).pixels.astype(int)
    return [sheet[y1:y2, x1:x2] for x1, y1, x2, y2 in (panel["area"] for panel in result["panels"])]


def hot(panel):
    """Where the colour is in the upper half of the bar, which is redder than it is blue."""
    return panel[..., 0] - panel[..., 2] > 40


def centre(marked):
    return (np.argwhere(marked).mean(0)[::-1] + 0.5).tolist()


@pytest.mark.parametrize("cell", [8, 14])
@pytest.mark.parametrize(
    "data",
    [
        {"size": 300},
        {"size": 336, "fit": "stretch"},
        {"size": 64, "fit": "crops", "scale": 0.7},
    ],
    ids=["letterbox", "stretch", "tiles"],
)
def test_map_is_aligned_with_a_non_square_photo(monkeypatch, data, cell):
    monkeypatch.setattr(framing, "TILE_PIXELS", 200**2)
    model = save_spots(monkeypatch, cell=cell, data=data)
    photo = save_photo("a.jpg", red=[(500, 190)], size=(700, 330), side=100)
    for kind in "confidence", "features":
        (panel,) = panels(heatmap(photo, [model], kind))
        assert panel.shape == (330, 700, 3)
        assert centre(hot(panel)) == pytest.approx([550, 240], abs=3)
        assert hot(panel).sum() == pytest.approx(100**2, rel=0.25)


def test_mask_shows_threshold_positions_and_share(model):
    result = heatmap(save_photo("a.png", red=[(320, 128)]), [model], "mask", level="P3")
    grey, computed = panels(result)
    assert result["panels"][0]["thresholds"] == [0.5]
    assert result["panels"][1]["skipped"] == 100 * (1 - 4 / (16 * 8))
    square = np.zeros((256, 512), bool)
    square[128:192, 320:384] = True
    assert np.array_equal(grey[..., 0] > 127, square)
    assert (computed[160, 352].tolist(), computed[10, 10].tolist()) == ([255, 0, 0], [0, 40, 0])


def test_gradcam_follows_its_target(model):
    photo = save_photo("a.png", red=[(64, 64), (384, 128)], blue=[(256, 64)])
    (blue,) = panels(heatmap(photo, [model], "gradcam", class_name="blue"))
    assert centre(hot(blue)) == pytest.approx([288, 96], abs=2)
    (red,) = panels(heatmap(photo, [model], "gradcam", class_name="red"))
    assert hot(red)[96, 96] and hot(red)[160, 416] and not hot(red)[96, 288]
    centres = set()
    for number in 1, 2:
        result = heatmap(photo, [model], "gradcam", class_name="red", detection=number)
        middle = np.reshape(result["panels"][0]["box"], (2, 2)).mean(0).tolist()
        assert centre(hot(panels(result)[0])) == pytest.approx(middle, abs=2)
        centres.add(tuple(middle))
    assert centres == {(96, 96), (416, 160)}


def test_gradcam_of_a_trained_model_peaks_in_each_detection(trained_run, pest_set):
    predictor, hits = load(trained_run), []
    for photo in find_images(pest_set)[:4]:
        for number, box in enumerate(predictor(photo).boxes[:2], 1):
            result = heatmap(photo, [trained_run], "gradcam", detection=number)
            assert result["panels"][0]["box"] == pytest.approx(box.tolist(), abs=0.01)
            hits.append(
                box_overlaps(box[None], np.add(result["panels"][0]["peak_at"] * 2, [[-4, -4, 4, 4]])).item() > 0
            )
    assert len(hits) >= 3 and np.mean(hits) >= 0.8


def test_levels_classes_and_layers(model):
    photo = save_photo("a.png", red=[(64, 64)], blue=[(320, 128)])
    each = heatmap(photo, [model], level="all")["panels"]
    assert [(panel["level"], round(panel["peak"], 2)) for panel in each] == [("P3", 0.9), ("P4", 0.3)]
    assert centre(hot(panels(heatmap(photo, [model], class_name="blue"))[0])) == pytest.approx([352, 160], abs=2)
    result = heatmap(photo, [model], "features", layer="neck")
    assert "out of neck, P4" in result["panels"][0]["caption"]
    assert hot(panels(result)[0])[96, 96] and not hot(panels(result)[0])[200, 200]


def test_a_transformer_block_is_laid_out_on_its_patch_grid():
    model = save_tiny(Path("m.safetensors"), "scout-accurate")
    (panel,) = panels(
        heatmap(save_photo("a.png", red=[(320, 128)]), [model], "features", layer="backbone.net.blocks.0")
    )
    unusual = np.abs(panel - np.median(panel, (0, 1))).sum(2)
    assert centre(unusual > 0.7 * unusual.max()) == pytest.approx([352, 160], abs=12)


def test_two_models_side_by_side(cli, model, monkeypatch):
    other = save_spots(monkeypatch, "demo.safetensors", synthetic=True)
    result = cli("visualize", "heatmap", save_photo("a.png"), "--model", model, "--model", other, "--json").json
    left, right = result["panels"]
    assert (left["model"], right["model"], left["area"]) == (str(model), str(other), [0, 0, 512, 256])
    assert right["area"][0] > 512 and right["area"][1] == 0
    assert result["synthetic"] and tuple(read_image(Path(result["heatmap"])).pixels[-1, -1]) == NOTICE_FILL


def test_only_a_sheet_of_several_panels_is_reduced(model, monkeypatch):
    monkeypatch.setattr(heat, "MOST_SHEET_PIXELS", 512 * 256 // 2)
    photo = save_photo("a.png")
    assert panels(heatmap(photo, [model]))[0].shape == (256, 512, 3)
    assert panels(heatmap(photo, [model], level="all"))[0].shape == (128, 256, 3)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--level", "P9"], 2, "P3 (stride 8), P4 (stride 16)"),
        (["--class", "blu"], 2, 'Did you mean "blue"'),
        (["--kind", "features", "--layer", "nek"], 2, 'Did you mean "neck"'),
        (["--layer", "neck"], 2, "goes with --kind features"),
        (["--kind", "gradcam", "--detection", "2"], 1, "it finds 1"),
        (["--out", "map.txt"], 2, ".png"),
        (["--out", "a.png", "--overwrite"], 1, "the photo itself"),
        (["--model", str(Path(__file__).parents[1] / "stored/format-1/model.onnx")], 2, "boxes only"),
    ],
)
def test_clear_errors(cli, model, options, status, message):
    before = save_photo("a.png", red=[(64, 64)]).read_bytes()
    assert message in cli("heatmap", "a.png", "--model", model, *options, status=status).err
    assert Path("a.png").read_bytes() == before and not Path("heatmaps").exists()


@pytest.mark.parametrize("name", NAMES)
def test_every_model_gives_each_kind_or_says_why_not(name):
    model, photo = save_tiny(Path("m.safetensors"), name), save_photo("a.png", red=[(20, 20)], size=(160, 96), side=40)
    for kind, layer in ("confidence", None), ("gradcam", None), ("features", None), ("features", "backbone"):
        result = heatmap(photo, [model], kind, layer=layer)
        assert {panel.shape for panel in panels(result)} == {(96, 160, 3)}
        if kind == "features" and not layer and name.endswith("-ascbf"):
            before, after = result["panels"]
            assert "before fusion" in before["caption"] and "after fusion" in after["caption"]
    try:
        assert all(0 <= panel["skipped"] <= 100 for panel in heatmap(photo, [model], "mask")["panels"])
    except PestError as error:
        assert "has no mask" in str(error) and "ascbf" not in name and "amms" not in name
