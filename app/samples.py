"""The scenes that come with the page, and the tour through them. Imports no torch."""

from dataclasses import dataclass
from typing import Literal

Family = Literal["digits", "aerial", "everyday"]  # a kind of scene, and the models that suit it

SAMPLES: dict[Family, str] = {"digits": "digits:0", "aerial": "aerial", "everyday": "everyday"}
SAMPLE_NAMES = {"aerial": "Photo: Public Lab", "everyday": "Photo: NASA"}
EVERYDAY_MODEL = "hf://Ultralytics/YOLOv8/yolov8n.pt"
EVERYDAY_OFFER = (
    "YOLOv8n knows people and 79 other everyday things. The button downloads yolov8n.pt (about 6.5 MB) from "
    "huggingface.co/Ultralytics/YOLOv8. It is by Ultralytics, under the AGPL-3.0 licence."
)
REMEDIES = {
    "digits-yolo": ("digits-yolo-aug", "Try it trained with rotation →"),
    "digits-yolo-aug": ("digits-yolo", "← Back to upright training"),
}


def sample_family(picture_id: str) -> Family | None:
    """Return which sample a picture is, if it is one."""
    return next((family for family in SAMPLES if picture_id.partition(":")[0] == family), None)


@dataclass(frozen=True)
class TourStep:
    """One card of the tour, with the link that sets the page up for it."""

    title: str
    text: str
    link: str
    angle: int = 0  # that the slider glides to


_DIGITS = "scene=digits:0&left=digits-yolo&right=digits-eq"
TOUR = (
    TourStep(
        "Turn the picture",
        "Both models learnt from upright digits only. At a quarter turn YOLOv8 loses or misreads most of them, while "
        "Eq-YOLO gives exactly the answers that it gave upright.",
        _DIGITS,
        90,
    ),
    TourStep(
        "Hundreds of looks, few of them firing",
        "Every cell of three grids proposes a box. Here are the boxes before NMS: a handful of neighbouring cells "
        "answer for each digit. Hover over any cell to see its guess.",
        f"{_DIGITS}&boxes=before&overlay=8",
    ),
    TourStep(
        "Why Eq-YOLO holds: 8 orientations",
        "Each filter is used at 8 angles. When the picture turns by 90°, every pattern moves on by two channels and "
        "nothing is lost. Tick “Stabilised” and play: at quarter turns the channels stand still.",
        f"{_DIGITS}&view=channels&layer=backbone.stage4",
        90,
    ),
    TourStep(
        "What one cell looks at",
        "Detection Grad-CAM shows which parts of the picture move each output of one cell. Move the pointer over the "
        "panels and it follows from cell to cell. Click to explain that cell on the right.",
        f"{_DIGITS}&view=saliency&gradCam=true",
    ),
    TourStep(
        "On real photos, it depends",
        "Cars already point every way in the training photos, so YOLOv8 has learnt much of what Eq-YOLO has built in. "
        "The plot follows one car round the circle. To measure your own model, use Audit.",
        "scene=aerial&left=aerial-yolo&right=aerial-eq&view=circle",
    ),
)
