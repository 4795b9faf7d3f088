"""What a user asks of a method. Panels, effects and the Logic classes all reach the methods from here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

import lesionlrt
from lesionlrt.checks import positive_number
from lesionlrt.lesion import Lesion
from lesionlrt.scene.transforms import applyMatrix
from lesionlrt.volume import Volume

Point = tuple[float, ...]
Progress = Callable[[float], None]


def asPoint(coordinates: ArrayLike) -> Point:
    return tuple(np.asarray(coordinates, dtype=float).reshape(3).tolist())


@dataclass(frozen=True)
class Inputs:
    """Points are local to the scan. `settings` holds keyword arguments of the method's function."""

    method: ClassVar[str]
    pointName: ClassVar[str]
    defaults: ClassVar[Mapping[str, Any]]

    point: Point
    settings: Mapping[str, Any] = field(default_factory=dict)
    includes: tuple[Point, ...] = ()
    excludes: tuple[Point, ...] = ()

    def __post_init__(self) -> None:
        # NumPy's scalars are not JSON values.
        given = {name: v.item() if isinstance(v, np.generic) else v for name, v in self.settings.items()}
        object.__setattr__(self, "settings", {**self.defaults, **given})

    @classmethod
    def fromJson(cls, values: Mapping[str, Any]) -> Self:
        return cls(
            asPoint(values[cls.pointName]),
            {name: values[name] for name in cls.defaults if name in values},
            tuple(map(asPoint, values.get("include_ras", ()))),
            tuple(map(asPoint, values.get("exclude_ras", ()))),
        )

    def toJson(self) -> dict[str, Any]:
        points = {self.pointName: self.point, "include_ras": self.includes, "exclude_ras": self.excludes}
        return {**points, **self.settings}

    def withSettings(self, **settings: Any) -> Self:
        return replace(self, settings={**self.settings, **settings})

    def moved(self, matrix: np.ndarray) -> Self:
        def move(point: Point) -> Point:
            return asPoint(applyMatrix(matrix, point))

        includes, excludes = tuple(map(move, self.includes)), tuple(map(move, self.excludes))
        return replace(self, point=move(self.point), includes=includes, excludes=excludes)

    @property
    def reachMm(self) -> float:
        """About how far from the point the lesion may extend."""
        raise NotImplementedError

    @property
    def fitKey(self) -> str:
        """Equal for inputs that can share the slow step."""
        raise NotImplementedError

    def fit(self, volume: Volume, progress: Progress | None) -> Any:
        """The slow step."""
        raise NotImplementedError

    def outline(self, fit: Any) -> Lesion:
        """The quick step."""
        raise NotImplementedError


class BlobInputs(Inputs):
    method = "blob"
    pointName = "point_ras"
    defaults: ClassVar = {"method": "robust", "polarity": "bright", "diameter_mm": None, "looseness": 0.0}

    @property
    def reachMm(self) -> float:
        return positive_number(self.settings["diameter_mm"] or 16.0, "The rough diameter") / 2

    @property
    def _fitSettings(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name != "looseness"}

    @property
    def fitKey(self) -> str:
        return repr((self.point, self._fitSettings))

    def fit(self, volume: Volume, progress: Progress | None) -> Any:
        return lesionlrt.segment_blob(volume, self.point, **self._fitSettings)

    def outline(self, fit: Any) -> Lesion:
        corrections = self.settings["looseness"], self.includes, self.excludes
        return fit.adjusted(*corrections) if corrections != (0, (), ()) else fit


class WalkInputs(Inputs):
    method = "walk"
    pointName = "center_ras"
    defaults: ClassVar = {
        "inner_radius_mm": 2.0,
        "outer_radius_mm": 10.0,
        "weights": "adaptive",
        "beta": None,
        "k": None,
    }

    @property
    def reachMm(self) -> float:
        return positive_number(self.settings["outer_radius_mm"], "The outer radius") / 1.4

    @property
    def _walkSettings(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name != "k"}

    @property
    def fitKey(self) -> str:
        return repr((self.point, self._walkSettings, self.includes, self.excludes))

    def fit(self, volume: Volume, progress: Progress | None) -> Any:
        if self.settings["k"] is not None:
            # Refused now, rather than after a long solve.
            positive_number(self.settings["k"], "k")
        points: dict[str, Any] = {"include_ras": self.includes, "exclude_ras": self.excludes}
        return lesionlrt.random_walk(volume, self.point, **self._walkSettings, **points, progress=progress)

    def outline(self, fit: Any) -> Lesion:
        return fit.segment(self.settings["k"])


INPUTS_OF_METHOD: dict[str, type[Inputs]] = {"blob": BlobInputs, "walk": WalkInputs}
