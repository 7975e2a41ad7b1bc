"""The models that come with the package. Imports no torch."""

SHIPPED = {
    "digits-yolo": "upright digits",
    "digits-eq": "upright digits",
    "digits-yolo-aug": "digits at every angle",
    "digits-eq-aug": "digits at every angle",
    "aerial-yolo": "vehicles seen from straight above",
    "aerial-eq": "vehicles seen from straight above",
}  # name: what it was trained on
