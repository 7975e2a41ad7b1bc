"""The models that come with the package. Imports no torch."""

SHIPPED = {
    "digits-yolo": "upright white digits on black",
    "digits-eq": "upright white digits on black",
    "digits-yolo-aug": "white digits on black, at any angle",
    "digits-eq-aug": "white digits on black, at any angle",
    "aerial-yolo": "cars and large vehicles seen from straight above",
    "aerial-eq": "cars and large vehicles seen from straight above",
    "aerial-eq-fast": "cars and large vehicles seen from straight above",
}  # name: what it was trained to find
