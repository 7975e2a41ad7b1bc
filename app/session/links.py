"""Links: a tab's settings as an address's fragment, and an audit's pointer to one object of a data set."""

import contextlib
import math
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import parse_qsl, urlencode

from pydantic import ValidationError
from pydantic.alias_generators import to_camel

from eqyolo.errors import EqyoloError
from eqyolo.models.shipped import SHIPPED

from ..samples import sample_family
from ..settings import MAX_WINDOW, MIN_CONF, Selection, Settings
from .fit import own_window
from .scenes import Scenes
from .tab import Tab

# Settings that a link holds under their own names, in camelCase.
PLAIN = tuple(name for name in Settings.model_fields if name not in ("picture", "size", "models", "selection"))
LISTS = ("turns", "centre", "shift", "sheet_layers")
FITTED = ("scale", "centre", "window_side", "paper", "whole")  # left to the picture where a link has none
WHOLE_IN_VIEW = 640  # an audited picture up to this size, in the model's pixels, is shown unmagnified


def _text(value: object) -> str:
    """Write a value so that it reads back exactly."""
    if isinstance(value, tuple):
        return ",".join(map(_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def write_link(tab: Tab) -> str:
    """Return the fragment that restores a tab's settings, for any visitor."""
    settings, visitor = tab.settings, tab.visitor
    private = {*visitor.pictures, *visitor.models, *visitor.datasets}
    if private & {*settings.models, settings.picture.partition(":")[0]}:
        raise EqyoloError(
            "A link holds only the samples and models that the app offers to all. Your uploads stay yours."
        )
    left, top, width, height = settings.window
    values: dict[str, object] = {"scene": settings.picture, "left": settings.models[0], "right": settings.models[1]}
    for name in PLAIN:
        value = getattr(settings, name)
        if name in ("angle", "scale", "window_side") or value != Settings.model_fields[name].default:
            values[to_camel(name)] = value
    values["centre"] = left + width / 2, top + height / 2
    if chosen := settings.selection:
        details = (chosen.stride,) if chosen.stride else (*chosen.size, chosen.angle)
        values["cell" if chosen.stride else "object"] = chosen.x, chosen.y, *details
    return "#" + urlencode({name: _text(value) for name, value in values.items()}, safe=",:")


def _selection(values: dict[str, str]) -> Selection | None:
    with contextlib.suppress(ValueError):
        if "cell" in values:
            x, y, stride = map(float, values["cell"].split(","))
            return Selection(x=x, y=y, stride=int(min(stride, 256)))
        if "object" in values:
            x, y, width, height, angle = map(float, values["object"].split(","))
            return Selection(x=x, y=y, size=(width, height), angle=angle)
        x1, y1, x2, y2 = map(float, values.get("box", "").split(","))
        return Selection(x=(x1 + x2) / 2, y=(y1 + y2) / 2, size=(x2 - x1, y2 - y1))
    return None


def _settings(values: dict[str, str]) -> dict[str, Any]:
    """Read a link's plain settings. One that is missing or not valid gets its default, never what the tab had."""
    changes = {name: Settings.model_fields[name].default for name in PLAIN if name not in FITTED}
    for name in PLAIN:
        if text := values.get(to_camel(name)):
            with contextlib.suppress(ValidationError, ValueError):
                value: object = text.split(",") if name in LISTS else text
                if name == "angle" and not 0 <= float(text) <= 360:
                    value = float(text) % 360
                if name == "conf":
                    value = max(float(text), MIN_CONF)
                changes[name] = getattr(Settings.model_validate({name: value}), name)
    changes["selection"] = chosen = _selection(values)
    return {"centre": (chosen.x, chosen.y)} | changes if chosen else changes


def _model_by_fingerprint(tab: Tab, fingerprint: str, name: str = "") -> str | None:
    for model_id, model in tab.store.known_models(tab.visitor).items():
        if model.fingerprint == fingerprint:
            return model_id
    candidates = [name] if name in SHIPPED else SHIPPED
    return next((each for each in candidates if tab.store.model(tab.visitor, each).fingerprint == fingerprint), None)


def _audited_model(tab: Tab, values: dict[str, str]) -> str:
    """Find the very model that was audited. Reports of version 1 have no fingerprint, and give what was typed."""
    source = values.get("model", "")
    name = PureWindowsPath(source).name  # splits at either slash
    if "fingerprint" in values:
        if found := _model_by_fingerprint(tab, values["fingerprint"], name):
            return found
        if source in SHIPPED:
            tab.warn(f"The audit ran another release's {source}, so the scores here may differ from the report's.")
            return source
        raise EqyoloError(f"The audit ran a {name} that is not loaded here. Add that very file under “Your own…”.")
    known = tab.store.known_models(tab.visitor)
    alike = [key for key, model in known.items() if getattr(model, "source", None) == source]
    alike = alike or ([source] if source in SHIPPED else [key for key, model in known.items() if model.name == name])
    if len(alike) == 1 or not source:
        return alike[0] if source else tab.settings.models[0]
    problem = "Several models here have that name, so choose it yourself" if alike else "Add it under “Your own…”"
    tab.warn(f"The audit ran {source}, and the panels may show another model. {problem}.")
    return tab.settings.models[0]


def _audited_picture(tab: Tab, name: str, dataset_id: str | None) -> str:
    for each in [dataset_id] if dataset_id else tab.store.dataset_ids(tab.visitor):
        for index, item in enumerate(tab.store.dataset(tab.visitor, each).items):
            if item.name == name:
                return f"{each}:{index}"
    raise EqyoloError(
        f"No open data set has the picture {name}. Add its folder in the Gallery, or start the app as the report says."
    )


def _audited(scenes: Scenes, values: dict[str, str], changes: dict[str, Any], dataset_id: str | None) -> str:
    """Complete the settings that repeat an audit's pass over the whole picture, and return that picture's id."""
    tab = scenes.tab
    picture, model = _audited_picture(tab, values["item"], dataset_id), _audited_model(tab, values)
    other = _model_by_fingerprint(tab, values["other"]) if "other" in values else None
    family = tab.store.model_family(tab.visitor, model)
    if other is None and family == "everyday":
        other, changes["turns"] = model, ("1", "4max")
    other = other or f"{family}-{'yolo' if model in SHIPPED and '-eq' in model else 'eq'}"
    models = [tab.store.model(tab.visitor, each) for each in (model, other)]
    height, width = tab.store.scene(tab.visitor, picture).pixels.shape[:2]
    scale = changes.setdefault("scale", models[0].default_scale(width, height))
    side, longest = own_window(models), math.ceil(max(width, height) * scale)
    changes |= {"models": (model, other), "whole": True, "paper": False, "view": "circle", "labels": True}
    changes |= {"window_side": min(max(side, longest), MAX_WINDOW) if longest <= WHOLE_IN_VIEW else side}
    if values.get("label") in models[0].class_names:
        changes["class_name"] = values["label"]
    return picture


def open_link(scenes: Scenes, fragment: str, dataset_id: str | None = None) -> None:
    """Set a tab up as a link says.

    Args:
        scenes: The request.
        fragment: The part of the address from `#` on.
        dataset_id: Where to look for an audited picture. By default in every data set that the visitor has.
    """
    tab, values = scenes.tab, dict(parse_qsl(fragment.removeprefix("#")))
    changes = _settings(values)
    if "item" in values:
        picture = _audited(scenes, values, changes, dataset_id)
    else:
        picture = values.get("scene", tab.settings.picture)
        named = [values.get(side) for side in ("left", "right")]
        offered = {None, *SHIPPED, *tab.store.known_models(tab.visitor)}
        if not offered.issuperset(named):
            tab.warn("The link names a model that this app does not have.")
            changes["turns"] = "1", "1"
        elif any(named) or "scene" not in values:
            changes["models"] = tuple(new or old for new, old in zip(named, tab.settings.models, strict=True))
        if not sample_family(picture) and ":" not in picture and picture not in tab.visitor.pictures:
            raise EqyoloError("The link names a scene that this app does not have.")
    angle = changes.pop("angle")
    scenes.show(picture, changes.get("scale"), changes=changes)
    tab.turn_to(angle)
    tab.layout.dialog = None
    tab.open_page("explore")
