"""The role and the unit that the name of a column or a variable implies."""

import re
from functools import lru_cache

from judder.io import timing, units
from judder.io.recording import split_words

# Each is matched against all of a name's words, joined by spaces.
_ROLE_PATTERNS = {
    "counter": r"(sample |row |line |seq |data )?(index|idx|no|nr|num|number|count|counter|id)"
    r"|samples? (n|i)|rows?|line|seq|sequence|record|unnamed \d+|index level \d+",
    "time": r"((abs|absolute|rel|relative|elapsed|unix|epoch|sample|date|system|utc|local) )*"
    r"(t|ts|tout|time|times|timestamps?|datetime|elapsed|zeit|zeitstempel|temps|tiempo|tempo|tijd"
    r"|czas|время|时间|時間|seconds|millis|milliseconds|micros|microseconds)"
    r"( (stamps?|utc|vector|vec|axis|elapsed|[mun]?s|sec|\d+))*",
    "rpm": r"(x \d+ |(shaft|motor|rotation|rotational|running|speed) )*(rpm|drehzahl)",
    "speed": r"((shaft|motor|rotation|rotational|running) )?speed|tacho?|tachometer",
    "load": r"load",
    "frequency": r"f|freqs?|frequency|frequencies|frequenz|hz|cpm|orders?",
    "derived": r"(.* )?(psd|fft|spectrum|spectra|pca|features?|kurtosis|skewness|crest)( .*)?"
    r"|min|max|mean|sd|std|variance|rms",
    "note": r"labels?|class|target|fault|failure|condition|status|state|date|year|month|day|hour"
    r"|minute|.* id|events?|alarms?|markers?|flags?|gain",
    "ambient": r"temp( .*)?|(.* )?temperatur[ea]?( .*)?|battery( .*)?",
    "rate": r"fs|f s|sr|(sample|sampling|samp|scan) ?(rate|freq|frequency)|abtastrate"
    r"|abtastfrequenz|odr|output data rate",
    "interval": r"dt|delta [xt]|(sample|sampling|time|t) ?(interval|period|step)"
    r"|(wf |x )?increment",
    "unit": r"(y |vertical |v)?units?( label| string)?|einheit",
}
_UNIT_SUFFIXES = {"g": "g", "mg": "mg", "ms2": "m/s²", "mps2": "m/s²", "hz": "Hz", "khz": "kHz"}
_OTHER_UNITS = (
    r"k?Hz|[kM]?Pa|k?N|Nm|m?A|.?[°º].?|deg ?C|%|-|dB|rpm|(1|rad|deg|°)/(min|s)|bar|ml|.*/Hz"
    r"|counts?|LSB|ADC|raw|EU|TS|RN|Newtons?"
)


@lru_cache(1024)
def get_role(name: str) -> str | None:
    """Return the key of `_ROLE_PATTERNS` that `name` matches, or None for a possible signal."""
    text = " ".join(split_words(name))
    roles = (role for role, pattern in _ROLE_PATTERNS.items() if re.fullmatch(pattern, text))
    return next(roles, None)


@lru_cache(1024)
def split_unit(title: str) -> tuple[str, str | None]:
    """Return (name, unit): ("x", "g") for "x (g)", "x [g]", "x / g", "x in g" and "x_g"."""
    title = " ".join(title.split())[:200]
    if match := re.fullmatch(r"(.*?) ?[(\[]([^()\[\]]+)[)\]]", title):
        name, unit = match.groups()
        if is_unit(unit) or get_role(name):
            return name, unit
    for match in re.finditer(r" in |, ?| ?/ ?|[ _]", title):
        name, unit = title[: match.start()], title[match.end() :]
        if timing.parse_time_unit(unit) and get_role(name) in ("time", "interval"):
            return name, unit
        if unit.lower() in _UNIT_SUFFIXES or (len(unit) > 2 and units.find_known_unit(unit)):
            return name, _UNIT_SUFFIXES.get(unit.lower(), unit)
    return title, None


@lru_cache(1024)
def is_unit(text: str) -> bool:
    """Return whether `text` is a unit, convertible or not."""
    text = text.strip(" ()[]")
    is_convertible = units.find_known_unit(text) or timing.parse_time_unit(text)
    return bool(is_convertible or re.fullmatch(_OTHER_UNITS, text, re.IGNORECASE))
