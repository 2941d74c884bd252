from pathlib import Path

from PIL import Image

from pestctl.recipe_files import load_recipe


def test_the_demo_learns_and_leaves_what_its_next_commands_need(cli):
    result = cli("demo", "--device", "cpu", "--json").json
    assert result["ap50"] >= 70
    assert Image.open(result["heatmap"]).format == "PNG"
    assert Path(load_recipe("recipe.yaml").data.path) == Path("runs/demo/data").resolve()
    page = Path(result["season"]).read_text(encoding="utf-8")
    assert "Synthetic demo season" in page and "1 trap over the limit" in page
    cli("heatmap", "image.jpg")
    assert cli("ablate", "--dry-run", "--json").json["study"] == "ascbf-modules"
    assert "synthetic" in cli("predict", "image.jpg", status=1).err
    assert "synthetic" in cli("predict", "image.jpg", "--model", "runs/demo", "--json").json["notice"]
