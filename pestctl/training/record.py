"""How far a run has come. It is stored in last.safetensors, and metrics.csv is written from it."""

import csv
import io
from collections.abc import Mapping

from pydantic import BaseModel, Field


class Record(BaseModel):
    pretrained: bool  # whether the backbone started from trained weights
    step: int = 0
    seen: int = 0  # views, over all processes
    done: float = 0  # share of the schedule
    seconds: float = 0  # in all, set-up and validation included
    step_seconds: float = 0  # loading and learning only
    bank_views: int = 0
    validations: int = 0
    best_ap: float = -1
    rows: list[dict[str, float]] = Field(default_factory=list)
    sums: dict[str, float] = Field(default_factory=dict)  # of the steps since the last row
    summed: int = 0

    def add_step(self, seen: int, seconds: float) -> None:
        self.step, self.seen, self.step_seconds = self.step + 1, seen, self.step_seconds + seconds

    def add_figures(self, figures: Mapping[str, float]) -> None:
        self.sums = {name: self.sums.get(name, 0) + value for name, value in figures.items()}
        self.summed += 1

    def close_row(self, epoch_size: int, more: Mapping[str, float]) -> None:
        means = {name: total / self.summed for name, total in self.sums.items()}
        self.rows.append({"step": self.step, "epoch": self.seen / epoch_size, "seconds": self.seconds, **means, **more})
        self.sums, self.summed = {}, 0

    def to_csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, list({name: None for row in self.rows for name in row}), lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: f"{value:.7g}" for name, value in row.items()} for row in self.rows)
        return text.getvalue()
