"""What earlier versions stored, as today's code reads it.

A stored recipe spells out every key, so a key that it lacks did not exist yet. When a new key's default changes what a
model computes or how it trains, the value that does what was done before goes in one of these tables.
"""

from collections.abc import Mapping
from typing import Any

from pestctl.recipe import DataSettings, InputSettings

# By section of the recipe.
EARLIER_SETTINGS: dict[str, dict[str, Any]] = {
    "data": {"val_every_class": False},
    "train": {"export": False, "patience": 0},
}
# By an option that marks a family of models, so that plugins built on the family are covered too.
EARLIER_MODEL_OPTIONS: dict[str, dict[str, Any]] = {
    "fusion": {
        "mask_margin": 1,
        "teach_masks": False,
        "active_statistics": False,
        "mask_gradient": 1,
        "foreground": "mixed",
        "normalise_background": False,
        "global_context": False,
    },
    "taps": {"rotary": False},
    "depthwise": {"backbone": None, "pretrained": True, "frozen_stride": 0},
}


def upgrade_recipe(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The recipe of a card or of a run folder, with the keys that came after it."""
    recipe = {section: EARLIER_SETTINGS.get(section, {}) | values for section, values in stored.items()}
    for marker, options in EARLIER_MODEL_OPTIONS.items():
        if marker in stored["model"]:
            recipe["model"] = options | recipe["model"]
    return recipe


def upgrade(card: Mapping[str, Any], training: Any) -> tuple[dict[str, Any], Any]:
    """The card and the training record of any format, as those of today's."""
    card, stored = dict(card), card["recipe"]
    if card.pop("format") == 1:  # one card held both
        training = {"recipe": stored, "fingerprint": card.pop("data", {})}
    recipe = {name: values for name, values in upgrade_recipe(stored).items() if name not in ("augment", "train")}
    for_training = DataSettings.model_fields.keys() - InputSettings.model_fields.keys()
    recipe["data"] = {key: value for key, value in recipe["data"].items() if key not in for_training}
    return card | {"recipe": recipe}, training
