"""Where a picture lies on the map."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from eqyolo.errors import EqyoloError

Points = Float[np.ndarray, "*point 2"]


@dataclass(frozen=True, eq=False)
class Georeference:
    """The map from a picture's pixels to a coordinate system.

    Attributes:
        matrix: Takes (x, y, 1), in pixels of the picture as it was read, to the map's (x, y). Any orientation tag is
            already undone, and (0, 0) is the outer corner of the first pixel.
        crs: The coordinate system, as `EPSG:32635` where it has a code, or else as WKT.
        control_points: rasterio's ground control points, where those place the picture, as in a Sentinel-1 scene.
            `matrix` then gives the stored pixels, and a thin-plate spline through the points gives the map's.
    """

    matrix: Float[np.ndarray, "2 3"]
    crs: str
    control_points: tuple[object, ...] = field(default=(), repr=False)

    def to_map(self, points: Points) -> Points:
        """Convert pixels to the picture's own coordinate system.

        Args:
            points: x and y in pixels, along the last axis.

        Returns:
            Their map coordinates, as float64 of the same shape.
        """
        mapped = np.asarray(points, np.float64) @ self.matrix[:, :2].T + self.matrix[:, 2]
        if not self.control_points or not mapped.size:
            return mapped
        from rasterio import Env
        from rasterio.transform import GCPTransformer

        columns, rows = mapped.reshape(-1, 2).T
        try:
            with Env(), GCPTransformer(list(self.control_points), tps=True) as spline:
                return np.transpose(spline.xy(rows, columns, offset="ul")).reshape(mapped.shape)
        except Exception as error:  # GDAL's errors have no public base class
            raise EqyoloError("The picture's ground control points do not place it on a map.") from error

    def to_lon_lat(self, points: Points) -> Points:
        """Convert pixels to WGS 84, which GeoJSON uses.

        Args:
            points: x and y in pixels, along the last axis.

        Returns:
            Longitude and latitude in degrees, as float64 of the same shape.

        Raises:
            EqyoloError: If the coordinate system is not tied to the Earth, as a building site's own grid is not.
        """
        from rasterio import Env, warp

        mapped = self.to_map(points)
        if not mapped.size:
            return mapped
        try:
            with Env():
                converted = warp.transform(self.crs, "EPSG:4326", *mapped.reshape(-1, 2).T)
        except Exception as error:  # GDAL's errors have no public base class
            raise EqyoloError("The picture's coordinates cannot be converted to longitude and latitude.") from error
        return np.transpose(converted).reshape(mapped.shape)
