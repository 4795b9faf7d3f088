"""The paper's figures 3–5, drawn with matplotlib."""

from pathlib import Path

from matplotlib.figure import Figure

from lesionlrt.files.atomic import replacing
from lesionlrt.study import Study
from lesionlrt.study.charts import CHART_NAMES, COLORS_RGB, Chart, charts

FIGURE_NAMES = tuple(f"{name}.png" for name in CHART_NAMES)


def write_figures(study: Study, folder: Path) -> None:
    for name, chart in zip(FIGURE_NAMES, charts(study), strict=True):
        with replacing(folder / name) as partial:
            _figure(chart, study).savefig(partial, dpi=120)


def _figure(chart: Chart, study: Study) -> Figure:
    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for (name, values), color in zip(chart.curves.items(), COLORS_RGB, strict=False):
        axes.plot(study.k_values, values, marker=".", markersize=4, color=color, label=name)
    axes.axvline(chart.chosen_k, color="0.3", linestyle="--", linewidth=1, label=f"k = {chart.chosen_k:g}")
    axes.set(title=chart.title, xlabel="Threshold k", ylabel=chart.y_label)
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure
