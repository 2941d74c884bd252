"""A recipe: everything that decides a training run."""

from collections.abc import Mapping
from math import sqrt
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from pestctl import registry
from pestctl.errors import PestError
from pestctl.schema import Settings, flatten, validate
from pestctl.yaml_io import dump_yaml

LARGEST_SCALE = 8
MOST_ENLARGED = 1.7  # before any insect is seen: a small photo may as well be a small part of a card

Share = Annotated[float, Field(ge=0, le=1)]
SplitScheme = Literal["official", "4:1", "7:3"]
SOURCE_KEYS = ("path", "classes", "encoding", "val_is_test")  # of `data`: where a data set is, and how to read it
PLACE_KEYS = ("path", "classes", "negatives")  # of `data`: files and folders, which a model file does not name


class ModelSettings(Settings):
    """`name` is a registry name; every other key is one of that model's options."""

    model_config = ConfigDict(extra="allow")
    name: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class InputSettings(Settings):
    """The keys of `data` that say how a photo becomes the model's input."""

    size: int = Field(default=640, ge=32, le=4096)
    # letterbox: the longer side becomes `size`; stretch: both do; crops: the photo is resized by `scale` only,
    # training takes `size`-pixel crops of it, and prediction sees all of it.
    fit: Literal["letterbox", "stretch", "crops"] = "letterbox"
    # For crops; unset, it makes the median object `object_size` pixels.
    scale: float | None = Field(default=None, gt=0, le=LARGEST_SCALE)
    # For crops, set by `any_scale`: the ranges, in the model's pixels, of the training photos and of their typical
    # insects. A photo outside them gets another scale than `scale`.
    photo_pixels: tuple[PositiveInt, PositiveInt] | None = None
    insect_sizes: tuple[PositiveInt, PositiveInt] | None = None

    def at_scale(self, scale: float) -> "InputSettings":
        """Crops at one scale, whatever the photo."""
        return InputSettings(size=self.size, fit="crops").model_copy(update={"scale": scale})

    def first_scale(self, width: int, height: int) -> float:
        """For crops: `scale`, or the nearest that gives the photo as many pixels as a training photo had."""
        scale = self.scale or 1
        if self.photo_pixels is None:
            return scale
        least, most = (sqrt(pixels / (width * height)) for pixels in self.photo_pixels)
        if 0.99 * least <= scale <= 1.01 * most:
            return scale
        return min(max(scale, least), most, MOST_ENLARGED * max(scale, 1))

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        """The size at which the model sees a photo."""
        if self.fit == "stretch":
            return self.size, self.size
        scale = self.first_scale(width, height) if self.fit == "crops" else self.size / max(width, height)
        return max(1, round(width * scale)), max(1, round(height * scale))

    def least_scale(self, width: int, height: int) -> float:
        """How far a photo may be reduced while it is decoded."""
        new_width, new_height = self.input_size(width, height)
        return max(new_width / width, new_height / height)


class DataSettings(InputSettings):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    path: str | None = None
    classes: str | None = None  # a file of class names, for labels that are numbers
    encoding: str | None = None
    all_classes: bool = False  # give the model an output for every listed class, not only for those with boxes
    split: SplitScheme = "official"
    split_seed: NonNegativeInt = 0  # apart from train.seed, so that every seed of a study meets the same photos
    stratify: bool = True  # false: the plain random split of the CLT paper
    val_share: float = Field(default=0.1, gt=0, lt=1)  # taken from train when the data has no val split
    val_every_class: bool = True  # that val is given each class that train can spare
    val_is_test: bool = False  # treat the data's val split as the test set, and take val from train
    negatives: str | None = None  # a folder of pest-free photos
    object_size: PositiveFloat = 28
    any_scale: bool = False  # for crops: the model will choose the scale for each photo


class AugmentSettings(Settings):
    flip: Share = 0.5
    turn: Share = 0  # chance of a random quarter turn, for photos taken from above
    zoom: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    aspect: float = Field(default=0, ge=0, lt=1)
    hsv: tuple[Share, Share, Share] = (0, 0, 0)
    mosaic: Share = 0
    mixup: Share = 0  # of the mosaics
    mosaic_until: Share = 0.7  # of the schedule
    on_object: Share = 0.5  # share of crops that are placed on an object, and not anywhere
    scenes: Share = 0  # share of samples with photos shrunk into a wider scene, or with drawn leaves alone
    background: Share = 0  # share of samples cut from the photos' own pest-free parts
    camera: Share = 0  # share of views that get another camera's light, blur, resolution, noise and JPEG
    recolour: Share = 0  # share of photos of a coloured card that get a card of another colour
    cards: Share = 0  # share of views that are drawn cards, with the labelled insects repainted on them
    strangers: Share = 0  # share of those insects that are drawn, of any kind; above 0, every insect is the first class


class TrainSettings(Settings):
    epochs: PositiveInt = 12
    minutes: PositiveFloat | None = None  # when set, the schedule follows the clock instead of `epochs`
    batch_size: PositiveInt = 8  # over all processes
    seed: NonNegativeInt = 0
    weights: str | None = None  # an earlier run or an official YOLOX file
    needs_weights: bool = False
    optimizer: Literal["sgd", "nesterov", "adamw"] = "adamw"
    lr: PositiveFloat = 1e-3
    lr_batch_size: PositiveInt | None = None  # when set, `lr` is for this batch size and scales with the real one
    backbone_lr: NonNegativeFloat = 1  # as a multiple of `lr`
    momentum: float = Field(default=0.9, gt=0, lt=1)
    weight_decay: NonNegativeFloat = 0.05
    schedule: Literal["cosine", "step", "yolox"] = "cosine"
    warmup: Share = 0.05  # of the schedule
    warmup_steps: NonNegativeInt = 0  # when set, replaces `warmup`
    frozen: Share = 0  # share of the schedule with the backbone frozen
    frozen_batch_size: PositiveInt | None = None
    clip: PositiveFloat | None = 10
    ema: float = Field(default=0.99, ge=0, lt=1)
    rebalance: Share = 0  # repeat photos of classes rarer than this share (LVIS repeat factors)
    views: NonNegativeInt = 0  # when set: run the fixed backbone on this many views a photo, once, and train on those
    validations: PositiveInt = 4  # spread evenly over the schedule
    patience: NonNegativeInt = 4  # a timed run ends early after this many validations with no gain; 0: never
    examples: bool = False  # keep the training crops' embeddings, to name by them and to say "unknown"
    export: bool = True  # keep an ONNX graph in the run, which predicts with it where that is faster
    workers: NonNegativeInt | None = None  # loader threads; unset, by device and core count


class PredictSettings(Settings):
    score_floor: Share = 0.05  # the lowest score kept when measuring AP
    nms_iou: Share = 0.5
    cautious: Share = 0  # raise the threshold by this share of what val allows, against false alarms on clean leaves
    vote: bool = False  # move each box to the weighted mean of those that agree with it
    second_look: bool = False  # in a close-up, run the model again on a window round each small insect


class InferenceRecipe(Settings):
    """The part of a recipe that using a model needs."""

    model: ModelSettings
    data: InputSettings = Field(default_factory=InputSettings)
    predict: PredictSettings = Field(default_factory=PredictSettings)


class Recipe(Settings):
    model: ModelSettings
    data: DataSettings = Field(default_factory=DataSettings)
    augment: AugmentSettings = Field(default_factory=AugmentSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    predict: PredictSettings = Field(default_factory=PredictSettings)

    def flat(self) -> dict[str, Any]:
        return flatten(self.model_dump(mode="json"))

    def changed(self, overrides: Mapping[str, Any], place: str = "--set") -> "Recipe":
        """A copy with dotted keys such as "train.lr" replaced. Asking for epochs alone takes a recipe off the clock."""
        changes = flatten(overrides)
        untimed = {"train.minutes": None} if "train.epochs" in changes else {}
        return from_flat(self.flat() | untimed | changes, place)

    def resolved(self) -> "Recipe":
        """A copy with every model option checked and spelt out, so that later defaults cannot change it."""
        options = registry.resolve_options(self.model.name, self.model.options)
        return self.changed({"model": options.model_dump(mode="json")})

    def for_inference(self) -> InferenceRecipe:
        data = InputSettings(**self.data.model_dump(include=set(InputSettings.model_fields)))
        return InferenceRecipe(model=self.model, data=data, predict=self.predict)

    def to_yaml(self) -> str:
        return dump_yaml(self.model_dump(mode="json"))


def from_flat(values: Mapping[str, Any], place: str) -> Recipe:
    sections: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.partition(".")
        if section in Recipe.model_fields and not name:
            if value is not None:
                example = "model.name" if section == "model" else f"{section}.KEY"
                raise PestError(f'{place}: "{section}" is a section. Set "{example}" instead.', usage=True)
        else:
            sections.setdefault(section, {})[name] = value
    return validate(Recipe, sections, place)


def without_paths(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe's values, fit to leave this machine: the data's places are unset, and other paths are file names."""

    def shareable(key: str, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if key in {f"data.{name}" for name in PLACE_KEYS}:
            return None
        path = PureWindowsPath(value)  # it knows both kinds of separator
        return (path.name or ".") if path.root or key in ("train.weights", "model.pretrained") else value

    return {
        section: {name: shareable(f"{section}.{name}", value) for name, value in values.items()}
        for section, values in recipe.items()
    }
