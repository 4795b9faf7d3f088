"""The methods' options, as the commands and a batch take them."""

from dataclasses import dataclass
from typing import Any, Literal

from lesionlrt.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `segment_blob` for the first four, `random_walk` for the next three, `measure` for the last."""

    method: str = "robust"
    polarity: str = "bright"
    rough_diameter_mm: float | None = None
    looseness: float = 0.0
    k: float | None = None
    beta: float | None = None
    weights: Literal["adaptive", "published"] = "adaptive"
    modality: Literal["ct", "pet", "other"] | None = None

    def __post_init__(self) -> None:
        # The methods check these too, but only after a scan has been read, and once for every row.
        from lesionlrt.checks import positive_number

        for name in ("rough_diameter_mm", "k", "beta"):
            if getattr(self, name) is not None:
                positive_number(getattr(self, name), name)
        if not -1 <= self.looseness <= 1:
            raise InputError(f"The looseness must be from -1 to 1, not {self.looseness:g}.")

    def for_blob(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "polarity": self.polarity,
            "diameter_mm": self.rough_diameter_mm,
            "looseness": self.looseness,
        }

    def for_walk(self) -> dict[str, Any]:
        return {"weights": self.weights, "beta": self.beta}
