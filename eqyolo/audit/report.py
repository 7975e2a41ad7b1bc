"""The report: one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from eqyolo.audit import bootstrap, charts, findings, groups, strips, trials
from eqyolo.audit.commands import app_command
from eqyolo.audit.outcomes import FAILURES
from eqyolo.audit.results import AuditResult, Judgement, ModelResult, UnstableObject
from eqyolo.audit.verdict import counted, signed
from eqyolo.data.dataset import Item
from eqyolo.errors import EqyoloError
from eqyolo.figures.colours import SERIES_COLOURS

APP_ADDRESS = "http://127.0.0.1:7860"


@dataclass(frozen=True)
class Strip:
    unstable: UnstableObject
    frames: Sequence[strips.Frame]  # none if the picture can no longer be read
    link: str


@dataclass(frozen=True)
class Panel:
    """What the report shows of one model."""

    model: ModelResult
    judgement: Judgement
    colour: str
    strips: Sequence[Strip]
    app_command: str


def report_html(result: AuditResult, items: Sequence[Item], fills: Sequence[int]) -> str:
    """`fills` gives the grey level that each model sees round a picture."""
    by_name = {item.name: item for item in items}
    read = lru_cache(maxsize=1)(lambda name: by_name[name].read())
    sources = [model.source for model in result.models]

    def strip(unstable: UnstableObject, source: str, fill: int) -> Strip:
        try:
            frames = strips.strip(unstable, by_name[unstable.item], read(unstable.item), fill)
        except EqyoloError:
            frames = []
        return Strip(unstable, frames, app_link(unstable, source))

    panels = [
        Panel(
            model,
            result.judgements[index],
            SERIES_COLOURS[index % len(SERIES_COLOURS)],
            [strip(unstable, model.source, fills[index]) for unstable in model.unstable],
            app_command(sources[:2] if index < 2 else [sources[0], model.source], result.evidence, result.settings),
        )
        for index, model in enumerate(result.models)
    ]
    folder = files("eqyolo.audit") / "templates"
    return (
        _environment()
        .get_template("report.html")
        .render(
            result=result,
            evidence=result.evidence,
            settings=result.settings,
            panels=panels,
            class_names=_classes_by_swing(result.models),
            remedy_chart=charts.RemedyChart.of(result.models),
            style=(folder / "report.css").read_text("utf-8"),
            script=(folder / "report.js").read_text("utf-8"),
        )
    )


def app_link(unstable: UnstableObject, source: str) -> str:
    fields = {
        "item": unstable.item,
        "angle": f"{unstable.worst_angle:.10g}",
        "scale": f"{unstable.scale:.10g}",
        "box": ",".join(f"{edge:.1f}" for edge in unstable.box),
        "model": source,
    }
    return f"{APP_ADDRESS}/#{urlencode(fields, quote_via=quote, errors='backslashreplace')}"


def _classes_by_swing(models: Sequence[ModelResult]) -> list[str]:
    """Return the classes, first those whose swing stands furthest above its noise."""
    swings = [pair for model in models for pair in model.class_swings.items()]
    swings.sort(key=lambda pair: (1 if pair[1].noise is None else pair[1].noise) - pair[1].size)
    return list(dict.fromkeys(name for name, _ in swings))


def _duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("eqyolo.audit"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "angle": "{:g}°".format,
        "figure": "{:.2f}".format,
        "percent": "{:.0%}".format,
        "signed": signed,
        "counted": counted,
        "duration": _duration,
        "base64": lambda data: base64.b64encode(data).decode(),
    }
    environment.globals |= {
        "APP_ADDRESS": APP_ADDRESS,
        "CROP_SIDE": strips.CROP_SIDE,
        "FAILURES": FAILURES,
        "GROUP_RULES": groups.RULES,
        "RESAMPLES": bootstrap.RESAMPLES,
        "SHIFTS": trials.SHIFTS,
        "charts": charts,
        "labels_are_guessed": findings.labels_are_guessed,
    }
    return environment
