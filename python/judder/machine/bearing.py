"""A rolling-element bearing, described by its fault orders."""

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Self

from judder._validation import check_argument_types

_GEOMETRY_KEYS = "elements", "element_diameter", "pitch_diameter", "contact_angle"
_GEOMETRIES = {  # docs/screening.md has the sources
    "6203": (8, 6.75, 28.5, 0.0),
    "6204": (8, 7.94, 34.57, 0.0),
    "6205": (9, 7.94, 39.04, 0.0),
    "30204": (15, 6.2, 35.8, 12.6),
    "ER10K": (8, 0.3125, 1.319, 0.0),
    "ER16K": (9, 7.94, 38.52, 0.0),
    "UER204": (8, 7.92, 34.55, 0.0),
    "ZA2115": (16, 0.331, 2.815, 15.17),
}
# A manufacturer prefix and the seal, shield, cage and clearance suffixes don't change the geometry.
_DESIGNATION = re.compile(
    rf"(?:SKF|NSK|NTN|FAG|KOYO|MB|LDK|REXNORD)?({'|'.join(_GEOMETRIES)})"
    r"(?:2?RS[H1LR]?|2?Z|ZZ|DDU|LL[UB]|JEM|C[2-5MN])*"
)


@dataclass(frozen=True, kw_only=True)
class Bearing:
    """A rolling-element bearing, described by its fault orders (impacts per shaft revolution).

    Parameters
    ----------
    outer : float
        The ball pass order of the outer race (BPFO), in (1, 100).
    inner : float
        The ball pass order of the inner race (BPFI), in (1, 100) and at least `outer`.
    ball : float
        Twice the ball spin order (2 × BSF), in (1, 100): a defect hits both races in each spin.

    Raises
    ------
    ValueError
        If an order is out of range, or `outer` exceeds `inner`.

    Examples
    --------
    >>> round(Bearing(outer=3.585, inner=5.415, ball=4.714).cage, 3)
    0.398
    """

    outer: float
    inner: float
    ball: float

    def __post_init__(self) -> None:
        for part, order in self.orders.items():
            if not (isinstance(order, Real) and 1 < float(order) < 100):
                raise ValueError(
                    f"The {part} order must be between 1 and 100, not {order!r}. "
                    "Give impacts per shaft revolution, not Hz."
                )
            vars(self)[part] = float(order)  # np.float32 is not JSON-serializable
        if self.outer > self.inner:
            raise ValueError(
                f"The outer order, {self.outer}, cannot exceed the inner one, {self.inner}. "
                "They may be swapped."
            )

    @classmethod
    @check_argument_types
    def from_geometry(
        cls,
        *,
        elements: float,
        element_diameter: float,
        pitch_diameter: float,
        contact_angle: float = 0.0,
    ) -> Self:
        """Compute the fault orders from the geometry, assuming pure rolling.

        Parameters
        ----------
        elements : int
            The number of balls or rollers in one row, at least 3.
        element_diameter, pitch_diameter : float
            In the same unit, with 0 < element_diameter < pitch_diameter.
        contact_angle : float, default 0
            In degrees, in [0, 90].

        Returns
        -------
        Bearing

        Raises
        ------
        ValueError
            If an argument is out of range or is not a number.
        """
        if elements < 3 or elements % 1:
            raise ValueError(f"elements must be an integer of at least 3, not {elements}.")
        if not 0 < element_diameter < pitch_diameter:
            raise ValueError(
                f"element_diameter must lie between 0 and pitch_diameter, {pitch_diameter}, "
                f"not {element_diameter}. Give both in the same unit."
            )
        if not 0 <= contact_angle <= 90:
            raise ValueError(f"contact_angle must be 0 to 90 degrees, not {contact_angle}.")
        ratio = element_diameter / pitch_diameter * math.cos(math.radians(contact_angle))
        return cls(
            outer=elements / 2 * (1 - ratio),
            inner=elements / 2 * (1 + ratio),
            ball=pitch_diameter / element_diameter * (1 - ratio**2),
        )

    @classmethod
    def parse(cls, text: str | float) -> Self:
        """Parse a designation, the fault orders or the geometry.

        Parameters
        ----------
        text : str or float
            A designation such as "6205-2RS", or the arguments of either constructor, as in
            "outer=3.585 inner=5.415 ball=4.714". Commas and semicolons also separate arguments.

        Returns
        -------
        Bearing

        Raises
        ------
        ValueError
            If the designation is unknown, or the arguments are incomplete or out of range.

        Examples
        --------
        >>> round(Bearing.parse("SKF 6205-2RS").outer, 3)
        3.585
        """
        text = str(text).strip().removesuffix(".0")  # a spreadsheet may store 6205 as 6205.0
        if designation := _DESIGNATION.fullmatch(re.sub(r"[\s/.-]", "", text.upper())):
            geometry = zip(_GEOMETRY_KEYS, _GEOMETRIES[designation[1]], strict=True)
            return cls.from_geometry(**dict(geometry))
        try:
            pairs = (pair.split("=") for pair in re.split(r"[\s,;]+", re.sub(r" *= *", "=", text)))
            values = {name.lower(): float(value) for name, value in pairs}
        except ValueError:
            values = {}
        if values.keys() == {"outer", "inner", "ball"}:
            return cls(**values)
        if values.keys() | {"contact_angle"} == set(_GEOMETRY_KEYS):
            return cls.from_geometry(**values)
        raise ValueError(
            f"The bearing {text!r} is not one of {', '.join(_GEOMETRIES)}. Give its orders, as in "
            "'outer=3.585 inner=5.415 ball=4.714', or its geometry, as in "
            "'elements=9 element_diameter=7.94 pitch_diameter=39.04 contact_angle=0'."
        )

    @property
    def orders(self) -> dict[str, float]:
        """The fault orders, by the labels "outer", "inner" and "ball"."""
        return {"outer": self.outer, "inner": self.inner, "ball": self.ball}

    @property
    def cage(self) -> float:
        """Cage revolutions per shaft revolution (FTF), with a stationary outer ring."""
        return self.outer / (self.outer + self.inner)
