"""`demo`: every step of the main job, on pests that it draws itself."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pestctl import outputs, runs
from pestctl.card import SYNTHETIC_NOTICE
from pestctl.data.reading import read_data
from pestctl.data.synthetic import draw_pest_set
from pestctl.errors import PestError
from pestctl.monitoring import synthetic
from pestctl.recipe_files import load_recipe
from pestctl.terminal import say
from pestctl.visuals.raster import picture_bytes
from pestctl.workflows.convert import convert
from pestctl.workflows.evaluate import evaluate
from pestctl.workflows.heatmap import heatmap
from pestctl.workflows.monitor import monitor
from pestctl.workflows.predict import predict
from pestctl.workflows.profile import profile
from pestctl.workflows.train import train

PICTURES, PICTURE_SIZE, SHOWN = 400, 384, 8
OWN_RECIPE, OWN_PHOTO = Path("recipe.yaml"), Path("image.jpg")


def demo(out: Path | None, device: str = "auto", precision: str = "auto", overwrite: bool = False) -> dict[str, Any]:
    with outputs.claim("demo", out, runs.RUNS / "demo", overwrite) as output:
        output.require_free(runs.FILES)
        hardware = {"device": device, "precision": precision}
        return _demonstrate(output.folder, hardware, overwrite) | {"season": _follow_season(output, hardware)}


def _follow_season(output: outputs.Output, hardware: dict[str, Any]) -> str:
    farm, season = output.folder / "farm", output.folder / "season"
    say(f"Drawing six weeks of three sticky traps in {farm}, and following them with the bundled trap model")
    for name, pixels in synthetic.draw_season():
        output.save(f"{farm.name}/{name}", picture_bytes(pixels, Path(name), synthetic.NOTICE))
    return str(monitor([farm], "traps", season, limits=["insects=15"], notice=synthetic.NOTICE, **hardware)["report"])


def _leave(path: Path, content: bytes) -> bool:
    """Write a file for the user to try things with, unless they have one of that name."""
    with suppress(PestError), outputs.claim_file(path, path) as (_, staged):
        staged.write_bytes(content)
        return True
    return False


def _demonstrate(run: Path, hardware: dict[str, Any], overwrite: bool) -> dict[str, Any]:
    data = run / "data"
    say(f"Drawing {PICTURES} pictures of synthetic pests, and converting them to COCO in {data}")
    with TemporaryDirectory() as scratch:
        draw_pest_set(Path(scratch) / "voc", PICTURES, size=PICTURE_SIZE)
        convert(Path(scratch) / "voc", data, overwrite=overwrite)

    recipe = load_recipe("demo").changed({"data.path": str(data.resolve())})
    train(recipe, run, overwrite=True, **hardware)
    scores = evaluate(str(run), report=False, **hardware)
    photos = [sample.path for sample in read_data(data).splits["test"][:SHOWN]]
    (cost,) = profile([str(run)], photos=photos, **hardware)["models"]
    predict(photos, run, run / "predictions", overwrite=overwrite, **hardware)
    heatmap(photos[0], [run], out=run / "heatmap.png", overwrite=overwrite, **hardware)

    leaves_recipe = _leave(OWN_RECIPE, recipe.to_yaml().encode())
    leaves_photo = _leave(OWN_PHOTO, photos[0].read_bytes())
    return {
        "run": str(run),
        "notice": SYNTHETIC_NOTICE,
        "ap50": scores["ap50"],
        "latency_ms": cost["latency_ms"],
        "active_ratio": cost["active_ratio"],
        "report": str(run / runs.REPORT),
        "predictions": str(run / "predictions"),
        "heatmap": str(run / "heatmap.png"),
        "recipe": str(OWN_RECIPE if leaves_recipe else run / runs.RECIPE),
        "photo": str(OWN_PHOTO if leaves_photo else photos[0]),
    }
