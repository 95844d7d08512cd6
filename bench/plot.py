"""Draws the ratios of a race."""
import matplotlib
from matplotlib.figure import Figure

from race import Rows


def draw(ratios: Rows, path: str) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "reprise", "font.size": 9})
    figure = Figure(figsize=(6.5, 0.8 + 0.19 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    axes.barh(list(ratios), [1 / ratio - 1 for ratio in ratios.values()], left=1, color="#2b6cb0")
    axes.set(xscale="log", ylim=(len(ratios) - 0.4, -0.6), xlabel="the best peer's time, over Reprise's")
    ticks = [1, 2, 4, 8, 16, 32, 64]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.minorticks_off()
    axes.grid(axis="x", alpha=0.3)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
