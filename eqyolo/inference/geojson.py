"""Detections on the map, as GeoJSON (RFC 7946): polygons in WGS 84 longitude and latitude."""

from typing import Any

import numpy as np

from eqyolo.data.pictures.georeference import Georeference
from eqyolo.geometry.rotated import boxes_to_corners
from eqyolo.inference.affine import Size, inverse, transform, turning
from eqyolo.inference.detections import Detections
from eqyolo.inference.oriented import oriented_corners

DECIMALS = 9  # of a degree: a tenth of a millimetre


def as_geojson(
    found: Detections, georeference: Georeference, picture_size: Size, angle: float = 0.0, oriented: bool = False
) -> dict[str, Any]:
    """Return a FeatureCollection with a polygon for each detection, and its `label` and `score`.

    Args:
        found: The detections.
        georeference: The picture's place on the map.
        picture_size: Its width and height before it was turned.
        angle: What it was turned by for `found`.
        oriented: Whether to fit rotated boxes to an upright Eq-YOLO's octagons. An oriented model's are always used.
    """
    corners = oriented_corners(found) if oriented or found.corners is not None else boxes_to_corners(found.boxes)
    rings = georeference.to_lon_lat(transform(inverse(turning(picture_size, angle)), corners))
    features = []
    for detection, ring in zip(found, rings, strict=True):
        (x, y), (next_x, next_y) = ring[1] - ring[0], ring[2] - ring[1]
        anticlockwise = ring if x * next_y - y * next_x > 0 else ring[::-1]
        closed = np.vstack([anticlockwise, anticlockwise[0]]).round(DECIMALS).tolist()
        features.append(
            {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": [closed]},
                "properties": {"label": detection.label, "score": detection.score},
            }
        )
    return {"type": "FeatureCollection", "features": features}
