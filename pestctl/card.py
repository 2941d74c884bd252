"""What a checkpoint or an exported file says about itself: all that is needed to use its weights."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from pestctl.errors import PestError
from pestctl.recipe import InferenceRecipe, Recipe, Share, without_paths
from pestctl.schema import Settings, validate
from pestctl.upgrade import upgrade

FORMAT_VERSION = 3
SYNTHETIC_NOTICE = "Trained on synthetic demo data: not for real pests"
_CARD, _TRAINING, _CHECKSUM = "pestctl", "pestctl.training", "pestctl.checksum"  # keys of a file's metadata


class TrainingRecord(BaseModel):
    """How the weights came about. Inference reads none of it, so any key may come or go within one format."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)
    recipe: dict[str, dict[str, Any]] = Field(default_factory=dict)  # `origin.trained_recipe` reads it
    fingerprint: dict[str, str] = Field(default_factory=dict)  # of each split, to recognise the data after a move
    photos: dict[str, list[str]] = Field(default_factory=dict)  # for train and val, a short hash of each photo


class ExampleSettings(Settings):
    """Of a model that names insects by examples. Their embeddings are among the file's tensors."""

    species: tuple[str, ...] = Field(min_length=1)  # in the order of the examples' labels
    unknown_bar: Share  # the evidence that a name needs
    sharpness: PositiveFloat
    backbone: str | None  # the ViT that embeds a crop; None is the detector's own
    crop_size: int = Field(ge=16, le=1024)
    params: int  # that the embedder adds
    macs: int  # for each crop


class Card(Settings):
    """Strict: a key that this version does not know could change the results, so the file is refused."""

    format: int = FORMAT_VERSION
    recipe: InferenceRecipe  # resolved; of a whole Recipe, the rest goes into `training`
    classes: tuple[str, ...] = Field(min_length=1)
    threshold: Share = 0.5  # chosen on val
    class_thresholds: dict[str, Share] = Field(default_factory=dict)  # for the classes that val had enough of
    stride: int = Field(32, ge=1, le=1024)  # the input's sides must be multiples of this
    name_sharpness: PositiveFloat | None = None  # fitted on val: it turns the species' scores into probabilities
    examples: ExampleSettings | None = None
    synthetic: bool = False
    training: TrainingRecord = Field(default_factory=TrainingRecord, exclude=True)
    file: Path | None = Field(default=None, exclude=True)  # where it was read from

    @model_validator(mode="before")
    @classmethod
    def _split_recipe(cls, values: Any) -> Any:
        if not isinstance(recipe := values.get("recipe"), Recipe):
            return values
        training = dict(values.get("training", {})) | {"recipe": recipe.model_dump(mode="json")}
        return values | {"recipe": recipe.for_inference(), "training": training}

    def to_metadata(self, weights: Iterable[Any]) -> dict[str, str]:
        """`weights` are the buffers of bytes that the checksum is to cover, besides the card."""
        card, training = (part.model_dump(mode="json") for part in (self, self.training))
        text, record = (json.dumps(part | {"recipe": without_paths(part["recipe"])}) for part in (card, training))
        return {_CARD: text, _TRAINING: record, _CHECKSUM: _checksum(text, weights)}

    @staticmethod
    def from_metadata(
        metadata: Mapping[str, str] | None, path: Path | None, weights: Iterable[Any] | None = None
    ) -> "Card":
        """Given the `weights`, also insist that they and the card are as they were saved."""
        metadata = metadata or {}
        try:
            stored = json.loads(metadata[_CARD])
            if stored["format"] > FORMAT_VERSION:
                raise PestError(f"{path}: format {stored['format']} is newer than this pestctl reads. Upgrade pestctl.")
            values, training = upgrade(stored, json.loads(metadata.get(_TRAINING, "{}")))
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise PestError(f"{path}: not a pestctl model. Make one with `pestctl train`.") from error
        is_checked = weights is not None and stored["format"] > 1
        if is_checked and _checksum(metadata[_CARD], weights or ()) != metadata.get(_CHECKSUM):
            raise damaged(path, "its weights or its card have changed since it was saved")
        try:
            record = TrainingRecord.model_validate(training)
        except ValidationError:
            record = TrainingRecord()
        return validate(Card, values | {"training": record, "file": path}, f"The card in {path}")


def _checksum(card: str, weights: Iterable[Any]) -> str:
    digest = hashlib.sha256(card.encode())
    for buffer in weights:
        digest.update(buffer)
    return digest.hexdigest()


def has_checksum(metadata: Mapping[str, str]) -> bool:
    return _CHECKSUM in metadata


def damaged(path: Path | None, sign: str) -> PestError:
    return PestError(f"{path} is damaged: {sign}. Copy it again from where it was made, or train again.")


@contextmanager
def opened_checkpoint(path: Path, framework: str) -> Iterator[Any]:
    from safetensors import SafetensorError, safe_open  # the small install has no safetensors

    try:
        with safe_open(path, framework) as file:
            yield file
    except SafetensorError as error:
        raise PestError(f"{path}: not a pestctl checkpoint, or cut short ({error}).") from error


def read_card(path: Path) -> Card:
    """Of a checkpoint, without reading its weights or importing torch."""
    with opened_checkpoint(path, "numpy") as file:
        return Card.from_metadata(file.metadata(), path)
