"""The report: one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from eqyolo.audit.report import charts, strips
from eqyolo.audit.results import AuditResult, Judgement, ModelResult, UnstableObject
from eqyolo.audit.running.trials import SHIFTS
from eqyolo.audit.statistics import bootstrap, groups, headings
from eqyolo.audit.verdict import findings, words
from eqyolo.audit.verdict.commands import app_command
from eqyolo.data.dataset import Item
from eqyolo.errors import EqyoloError
from eqyolo.figures.colours import SERIES_COLOURS
from eqyolo.figures.plotly import CONFIG, plotly_json

APP_ADDRESS = "http://127.0.0.1:7860"
MAX_CLASS_CARDS = 200


@dataclass(frozen=True)
class Strip:
    """What the report shows of an unstable object."""

    unstable: UnstableObject
    crops: Sequence[strips.Crop]  # none if the picture can no longer be read
    link: str


@dataclass(frozen=True)
class ModelSection:
    """What the report shows of one model."""

    model: ModelResult
    judgement: Judgement
    colour: str
    strips: Sequence[Strip]
    app_command: str


def report_html(result: AuditResult, items: Sequence[Item], fills: Sequence[int]) -> str:
    """Return the report.

    Args:
        result: What the audit found.
        items: Its pictures, of which those with unstable objects are read again.
        fills: The grey level that each model sees round a picture.
    """
    by_name = {item.name: item for item in items}
    read = lru_cache(maxsize=1)(lambda name: by_name[name].read())

    def section(place: int, model: ModelResult) -> ModelSection:
        pair = result.models[:2] if place < 2 else (result.models[0], model)
        other = next((one for one in pair if one is not model), None)
        shown = []
        for unstable in model.unstable:
            try:
                crops = strips.crops(unstable, read(unstable.item), fills[place])
            except EqyoloError:
                crops = []
            shown.append(Strip(unstable, crops, app_link(unstable, model, other, result.settings.conf)))
        command = app_command([one.source for one in pair], result.data, result.settings)
        colour = SERIES_COLOURS[place % len(SERIES_COLOURS)]
        return ModelSection(model, result.judgements[place], colour, shown, command)

    folder = files("eqyolo.audit.report") / "templates"
    return (
        environment()
        .get_template("report.html")
        .render(
            result=result,
            data=result.data,
            settings=result.settings,
            models=result.models,
            sections=[section(place, model) for place, model in enumerate(result.models)],
            class_names=_classes_by_swing(result.models),
            style=(folder / "report.css").read_text("utf-8"),
            script=(folder / "report.js").read_text("utf-8"),
            plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        )
    )


def app_link(unstable: UnstableObject, model: ModelResult, other: ModelResult | None, conf: float) -> str:
    """Return the address at which the app repeats an object's worst pass: whole picture, same model and settings.

    Args:
        unstable: The object.
        model: The one that it is unstable for.
        other: The model to show beside it, if any.
        conf: The audit's score threshold.
    """
    fields = {
        "item": unstable.item,
        "angle": f"{unstable.worst_angle:.10g}",
        "scale": repr(unstable.scale),
        "box": ",".join(f"{edge:.1f}" for edge in unstable.box),
        "model": model.source or model.name,
        "fingerprint": model.fingerprint,
        "conf": repr(float(conf)),
        "iou": repr(float(model.iou)),
        "label": unstable.model_class,
    } | ({"other": other.fingerprint} if other else {})
    return f"{APP_ADDRESS}/#{urlencode(fields, quote_via=quote, errors='backslashreplace')}"


def _classes_by_swing(models: Sequence[ModelResult]) -> list[str]:
    """Return the classes, first those whose swing stands furthest above its noise."""
    swings = [pair for model in models for pair in model.class_swings.items()]
    swings.sort(key=lambda pair: (1 if pair[1].noise is None else pair[1].noise) - pair[1].size)
    return list(dict.fromkeys(name for name, _ in swings))


@cache
def environment() -> Environment:
    """Return the templates, which escape every value that they are given."""
    templates = Environment(
        loader=PackageLoader("eqyolo.audit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {
        "angle": "{:g}°".format,
        "degrees": "{:.1f}°".format,
        "figure": "{:.2f}".format,
        "percent": "{:.0%}".format,
        "signed": words.signed,
        "counted": words.counted,
        "duration": words.duration,
        "base64": lambda data: base64.b64encode(data).decode(),
    }
    templates.globals |= {
        "APP_ADDRESS": APP_ADDRESS,
        "CROP_SIDE": strips.CROP_SIDE,
        "GROUP_RULES": groups.RULES,
        "HEADING_STEP": headings.HEADING_STEP,
        "MAX_CLASS_CARDS": MAX_CLASS_CARDS,
        "MIN_ELONGATION": headings.MIN_ELONGATION,
        "OUTCOME_COLOURS": charts.OUTCOME_COLOURS,
        "PLOTLY_CONFIG": CONFIG,
        "RESAMPLES": bootstrap.RESAMPLES,
        "SHIFTS": SHIFTS,
        "charts": charts,
        "labels_are_guessed": findings.labels_are_guessed,
        "plotly_json": plotly_json,
    }
    return templates
