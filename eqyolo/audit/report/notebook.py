"""An audit's result as a notebook shows it."""

from dataclasses import replace

from eqyolo.audit.report import charts
from eqyolo.audit.report.page import environment
from eqyolo.audit.results import AuditResult
from eqyolo.figures.blocks import Block

METRICS = {"ap50": "mAP50", "recall": "Recall", "score": "Score"}


def summary_html(result: AuditResult) -> str:
    """Return the verdict, the main numbers and the polar plots. They are a picture, so a saved notebook keeps them."""
    from eqyolo.figures.render import render  # Matplotlib is slow to import, and only a notebook needs it

    plots = []
    for metric, title in METRICS.items():
        chart = charts.by_angle(result.models, metric)
        plots.append(replace(chart, title=title, series=[replace(one, in_legend=True) for one in chart.series]))
    png = render([Block("", plots, len(plots))], "png")
    return environment().get_template("notebook.html").render(result=result, png=png)
