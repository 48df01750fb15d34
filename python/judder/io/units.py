"""Units of vibration: their spellings and their conversion."""

import re
from functools import lru_cache

from judder.io.limits import ReadError

# Name: the quantity, its size in SI units, and its spellings in lower case without spaces.
_SQUARED = r"(\^?2|\*\*2|/s(ec)?|s|[^\x00-\x7f]{1,2})"  # "²" is often decoded wrongly
_UNITS = {
    "g": ("acceleration", 9.80665, r"g|g'?s|gn"),
    "mg": ("acceleration", 9.80665e-3, r"mg|milli-?g"),
    "m/s²": ("acceleration", 1.0, rf"m[/_p]s(ec)?{_SQUARED}|m[·.*]?s(\^?-2|⁻²)|ms2"),
    "cm/s²": ("acceleration", 1e-2, rf"cm/s(ec)?{_SQUARED}|gal"),
    "mm/s²": ("acceleration", 1e-3, rf"mm/s(ec)?{_SQUARED}"),
    "in/s²": ("acceleration", 0.0254, rf"in/s(ec)?{_SQUARED}"),
    "ft/s²": ("acceleration", 0.3048, rf"ft/s(ec)?{_SQUARED}"),
    "m/s": ("velocity", 1.0, r"m/s(ec)?"),
    "mm/s": ("velocity", 1e-3, r"mm/s(ec)?"),
    "in/s": ("velocity", 0.0254, r"in/s(ec)?|ips"),
    "m": ("displacement", 1.0, r"m"),
    "mm": ("displacement", 1e-3, r"mm"),
    "µm": ("displacement", 1e-6, r"[uµμ]m|microns?"),
    "mil": ("displacement", 2.54e-5, r"mils?"),
    "V": ("voltage", 1.0, r"v|volts?"),
    "mV": ("voltage", 1e-3, r"mv|millivolts?"),
}


@lru_cache(1024)
def find_known_unit(text: str) -> str | None:
    """Return the canonical name of the unit `text`, or None if it is not convertible."""
    spelling = "".join(text.strip(" ()[]").lower().split())
    matches = (name for name, (*_, pattern) in _UNITS.items() if re.fullmatch(pattern, spelling))
    return next(matches, None)


def canonicalize_unit(text: str | None) -> str | None:
    """Return a unit's canonical name: "m/s²" for "m/s^2". An unknown unit keeps its spelling."""
    if not isinstance(text, str | None):
        raise ReadError(f"cannot have the unit {text!r:.60}. Give its name, such as 'g'.")
    return (find_known_unit(text) or text.strip(" ()[]") or None) if text else None


def get_conversion_factor(source: str | None, target: str | None) -> float:
    """Return the factor from the unit `source` to `target`, or 1 if either is None."""
    source, target = canonicalize_unit(source), canonicalize_unit(target)
    if source is None or target is None or source.casefold() == target.casefold():
        return 1.0
    if source in _UNITS and target in _UNITS and _UNITS[source][0] == _UNITS[target][0]:
        return _UNITS[source][1] / _UNITS[target][1]
    raise ValueError(f"is in {source}, which cannot be converted to {target}.")
