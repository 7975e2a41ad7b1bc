"""Options that several commands share, and the reading of their values."""

import math
import re
from typing import Annotated, Any, Literal

from typer import Option
from typer.core import TyperCommand

from eqyolo.errors import EqyoloError
from eqyolo.models.shipped import SHIPPED

MODEL_HELP = f"A .safetensors, .pt or .onnx file, hf://owner/repo/file, FILE.py:NAME, or one of {', '.join(SHIPPED)}."
DATA_HELP = "A folder or file in YOLO, COCO, Pascal VOC, DOTA, LabelMe or xView form, or od-mnist."
SCALE_HELP = "Resize pictures by this factor; 1 means no resizing. Default: the model's own scale or letterbox."

ModelName = Annotated[str, Option("--model", metavar="M", help=MODEL_HELP)]
Data = Annotated[str, Option("--data", metavar="DATA", help=DATA_HELP)]
Split = Annotated[str | None, Option(help="Which split. Default: test, else val, else all there is.")]
Angle = Annotated[float, Option(help="Turn pictures anticlockwise by this many degrees.")]
Scale = Annotated[float | None, Option(help=SCALE_HELP)]
ScaleOrAuto = Annotated[
    str | None, Option("--scale", metavar="S|auto", help=f"{SCALE_HELP} 'auto' finds the scale at which it sees most.")
]
Conf = Annotated[float, Option(help="The score threshold.")]
Iou = Annotated[float | None, Option(help="The overlap threshold of suppression. Default: 0.5; 0.7 for Ultralytics.")]
Device = Annotated[str, Option(help="cpu, cuda, cuda:N, or auto.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already there.")]
Renames = Annotated[
    list[str] | None, Option("--map", metavar="MODEL=DATA", help="Pair a model's class with one of another name.")
]
ClassMap = Annotated[
    list[str] | None,
    Option(
        "--class-map", metavar="OLD=NEW", help="Keep only these classes of the data, renamed or merged. Repeatable."
    ),
]
Range = Annotated[
    str | None,
    Option("--range", metavar="LOW,HIGH", help="The values that become black and white. Default: a robust stretch."),
]
ExifLabels = Annotated[
    Literal["upright", "stored"] | None,
    Option(help="Where a photo has an EXIF turn: whether labels lie on the upright picture or on the stored pixels."),
]


class Command(TyperCommand):
    """Some commands take several `--data` or `--model`. The others must not quietly drop all but the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse such a repeat, and then parse as usual."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if option.opts[0] in ("--data", "--model") and not option.multiple and given.count(option) > 1:
                raise EqyoloError(f"`eqyolo {self.name}` takes one {option.opts[0]}. Run it once for each.")
        return super().parse_args(ctx, args)


def value_range(text: str | None) -> tuple[float, float] | None:
    """Read `--range`: two numbers with a comma, a colon, a dash or a space between them."""
    if text is None:
        return None
    number = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    found = re.fullmatch(rf"\s*{number}(?:\s*[,:;]\s*|\s+|-){number}\s*", text)
    if not found or not -math.inf < float(found[1]) < float(found[2]) < math.inf:
        raise EqyoloError(f"--range takes two numbers, the lower first, such as 0,4095; not '{text}'.")
    return float(found[1]), float(found[2])


def pairs(texts: list[str] | None, option: str) -> dict[str, str] | None:
    """Read repeated `A=B` options. The first `=` after the first letter divides, so a name may begin with one."""
    found: dict[str, str] = {}
    for text in texts or ():
        divide = text.find("=", 1)
        old, new = text[:divide].strip(), text[divide + 1 :].strip()
        if divide < 0 or not old or not new:
            raise EqyoloError(f"{option} takes two names with = between them, not '{text}'.")
        if found.setdefault(old, new) != new:
            raise EqyoloError(f"{option} gives '{old}' two partners: '{found[old]}' and '{new}'.")
    return found or None


def scale_number(text: str | None) -> float | None:
    """Read a `--scale` that is not `auto`."""
    try:
        return None if text is None else float(text)
    except ValueError:
        raise EqyoloError(f"--scale takes a number such as 1.5, or 'auto', not '{text}'.") from None
