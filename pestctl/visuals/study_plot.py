"""A study's result as a plot: accuracy with every seed shown, beside arithmetic and speed."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pestctl.visuals.study_table import Result, paper_label
from pestctl.visuals.style import INK, MUTED, SERIES, literal, new_figure


def plot_study(result: Result) -> Figure:
    rows = result["rows"]
    figure = new_figure(10, 1.5 + 0.36 * len(rows))
    accuracy, arithmetic, speed = figure.subplots(1, 3, sharey=True, width_ratios=[2, 1, 1])
    figure.suptitle(literal(result["title"], 110), x=0.01, ha="left")
    accuracy.set_yticks(range(len(rows)), [literal(row["name"], 48) for row in rows])
    accuracy.set_ylim(len(rows) - 0.5, -0.5)
    _bars(accuracy, rows, "ap", f"AP on {result['split']}")
    _bars(arithmetic, rows, "gflops", "GFLOPs")
    _bars(speed, rows, "fps", f"FPS ({result['hardware']})")

    seeds = [(ap, y) for y, row in enumerate(rows) if len(row["ap_by_seed"]) > 1 for ap in row["ap_by_seed"]]
    papers = [(row["paper"]["ap"], y) for y, row in enumerate(rows) if "ap" in row["paper"]]
    if seeds:
        accuracy.plot(*zip(*seeds, strict=True), ".", color=INK, label="One seed")
    if papers:
        accuracy.plot(
            *zip(*papers, strict=True), "D", color=SERIES[1], mfc="none", label=paper_label(result).format("AP")
        )
    if seeds or papers:
        figure.legend(loc="outside lower left", ncols=2)
    return figure


def _bars(axes: Axes, rows: Sequence[Result], key: str, title: str) -> None:
    colours = [MUTED if row["baseline"] == row["name"] else SERIES[0] for row in rows]
    axes.barh(range(len(rows)), [row[key] or 0 for row in rows], 0.6, color=colours, alpha=0.55)
    for y, row in enumerate(rows):  # in the margin, clear of the seeds' dots
        text = "-" if row[key] is None else f"{row[key]:.{2 if key == 'gflops' else 1}f}"
        axes.text(1.02, y, text, transform=axes.get_yaxis_transform(), va="center")
    axes.set_title(title)
    axes.grid(False, axis="y")
    axes.tick_params(axis="y", length=0)
