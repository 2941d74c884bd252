"""What a checkpoint or an exported file says about itself: all that is needed to use its weights."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import Field

from pestctl.errors import PestError
from pestctl.recipe import Recipe, Share
from pestctl.schema import Settings, validate

FORMAT_VERSION = 1
SYNTHETIC_NOTICE = "Trained on synthetic demo data: not for real pests"
_KEY = "pestctl"


class Card(Settings):
    format: int = FORMAT_VERSION
    recipe: Recipe  # resolved
    classes: tuple[str, ...] = Field(min_length=1)
    threshold: Share = 0.5  # chosen on val
    stride: int = Field(32, ge=1, le=1024)  # the input's sides must be multiples of this
    synthetic: bool = False
    data: dict[str, str] = Field(default_factory=dict)  # fingerprint of each split, to recognise the data after a move

    def to_metadata(self) -> dict[str, str]:
        # train.export is about the run folder, not the weights, and is no key of format 1.
        return {_KEY: self.model_dump_json(exclude={"recipe": {"train": {"export"}}})}

    @staticmethod
    def from_metadata(metadata: Mapping[str, str] | None, path: Path) -> "Card":
        try:
            values = json.loads((metadata or {})[_KEY])
            is_newer = values["format"] > FORMAT_VERSION
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise PestError(f"{path}: not a pestctl model. Make one with `pestctl train`.") from error
        if is_newer:
            raise PestError(f"{path}: format {values['format']} is newer than this pestctl reads. Upgrade pestctl.")
        return validate(Card, values, str(path))


@contextmanager
def opened_checkpoint(path: Path, framework: str) -> Iterator[Any]:
    from safetensors import SafetensorError, safe_open  # the small install has no safetensors

    try:
        with safe_open(path, framework) as file:
            yield file
    except SafetensorError as error:
        raise PestError(f"{path}: not a pestctl checkpoint, or cut short ({error}).") from error


def read_card(path: Path) -> Card:
    """Of a checkpoint, without importing torch."""
    with opened_checkpoint(path, "numpy") as file:
        return Card.from_metadata(file.metadata(), path)
