"""A study file: named overrides of a recipe, or a grid of them."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, ConfigDict, Field

from pestctl.errors import PestError, suggestion
from pestctl.recipe_files import STUDIES
from pestctl.schema import Settings, flatten, validate
from pestctl.yaml_io import read_yaml

MAX_VARIANTS = 256
Scale = Literal["cpu", "paper"]
Overrides = dict[str, Any]
Choices = Annotated[list[Any], Field(min_length=1)]
PaperFigures = dict[
    Literal["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large", "params", "gflops", "fps"], float
]
_ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class Variant(Settings):
    """Every key that is not named here is a recipe key."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)
    baseline: str | None = None  # the row that this one is compared with; unset, the first
    paper: PaperFigures = Field(default_factory=dict)
    results: str | None = None  # another tool's COCO results file, scored in place of a run
    runs: Annotated[list[str], _ONE_OR_MORE] = Field(default_factory=list)  # finished ones, one for each seed

    @property
    def is_trained(self) -> bool:
        """By the study itself."""
        return not (self.results or self.runs)

    @property
    def overrides(self) -> Overrides:
        return flatten(self.model_extra or {})


class StudyFile(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    title: str | None = None
    recipe: str | None = None  # unset, each model has its own cpu/<model> or paper/<model>
    set: Overrides = Field(default_factory=dict)  # for every row
    scales: dict[Scale, Overrides] = Field(default_factory=dict)  # for every row at that scale
    variants: dict[str, Variant | None] = Field(default_factory=dict)
    grid: dict[str, Choices] = Field(default_factory=dict)  # every combination, for every variant
    quoted: dict[str, PaperFigures] = Field(default_factory=dict)  # rows of the paper's table that are not trained here
    notes: list[str] = Field(default_factory=list)
    columns: Annotated[list[str], _ONE_OR_MORE] = Field(default_factory=list)  # of the tables; unset, the usual ones


class Study(NamedTuple):
    name: str
    title: str
    recipe: str | None
    shared: Overrides
    variants: dict[str, Variant]  # with the grid spelt out
    quoted: dict[str, PaperFigures]
    notes: list[str]
    columns: list[str]

    def with_results(self, files: Mapping[str, str]) -> "Study":
        """A row more for each named results file; one that the study quotes gets the paper's figures beside it."""
        if taken := files.keys() & self.variants.keys():
            raise PestError(f'--results: the study already has a row "{min(taken)}". Choose another name.', usage=True)
        added = {name: Variant(results=file, paper=self.quoted.get(name, {})) for name, file in files.items()}
        quoted = {name: figures for name, figures in self.quoted.items() if name not in files}
        return self._replace(variants=self.variants | added, quoted=quoted)


def shipped_studies() -> dict[str, str]:
    """Name -> title."""
    return {path.stem: read_yaml(path)["title"] for path in sorted(STUDIES.glob("*.yaml"))}


def load_study(source: str, scale: Scale) -> Study:
    """The user's file, or else the shipped study of that name."""
    path = Path(source)
    if not path.is_file():
        if source not in (names := shipped_studies()):
            raise PestError(f'No study file or name "{source}". {suggestion(source, names)}', usage=True)
        path = STUDIES / f"{source}.yaml"
    values = read_yaml(path)
    if not (isinstance(values, dict) and (values.get("variants") or values.get("grid"))):
        raise PestError(f'{source}: not a study. It needs "variants" or a "grid": see docs/papers.md.', usage=True)
    if isinstance(values.get("grid"), dict):
        values["grid"] = flatten(values["grid"])
    file = validate(StudyFile, values, source)
    variants = _spell_out(file, path)
    for name, variant in variants.items():
        if variant.baseline is not None and variant.baseline not in variants:
            hint = suggestion(variant.baseline, variants)
            raise PestError(f'{source}: the baseline of "{name}" is not one of the variants. {hint}', usage=True)
    shared = flatten(file.set) | flatten(file.scales.get(scale, {}))
    recipe = file.recipe and _beside(path, file.recipe, Path.is_file)
    return Study(path.stem, file.title or path.stem, recipe, shared, variants, file.quoted, file.notes, file.columns)


def _beside(study: Path, name: str, exists: Callable[[Path], bool] = Path.exists) -> str:
    """A file or a run that a study names is looked for beside it first."""
    return str(study.parent / name) if exists(study.parent / name) else name


def _spell_out(file: StudyFile, path: Path) -> dict[str, Variant]:
    """Each variant at each point of the grid, compared with its own first point."""
    if (count := max(len(file.variants), 1) * prod(map(len, file.grid.values()))) > MAX_VARIANTS:
        raise PestError(f"{path}: {count:,} variants is past the limit of {MAX_VARIANTS}.", usage=True)
    variants = {}
    for name, written in (file.variants or {"": None}).items():
        variant = written or Variant()
        if not variant.is_trained:
            if variant.overrides or (variant.results and variant.runs):
                raise PestError(f'{path}: "{name}" takes one of "runs", "results" and recipe keys.', usage=True)
            results, folders = (
                variant.results and _beside(path, variant.results),
                [_beside(path, run) for run in variant.runs],
            )
            variants[name] = variant.model_copy(update={"results": results, "runs": folders})
        elif not file.grid:
            variants[name] = variant
        else:
            points = [dict(zip(file.grid, values, strict=True)) for values in product(*file.grid.values())]
            first = _point_name(name, points[0])
            for point in points:
                paper = variant.paper if point is points[0] else {}
                variants[_point_name(name, point)] = Variant(baseline=first, paper=paper, **variant.overrides | point)
    return variants


def _point_name(variant: str, point: Overrides) -> str:
    return ", ".join([variant] * bool(variant) + [f"{key}={value}" for key, value in point.items()])


def parse_results(arguments: Iterable[str]) -> dict[str, str]:
    """["YOLOv5=found.json"] -> {"YOLOv5": "found.json"}; a file alone is its own name."""
    return {name: file or name for name, _, file in (argument.partition("=") for argument in arguments)}
