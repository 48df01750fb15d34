"""What the name of a label states about the condition of a machine."""

import re
from collections.abc import Collection, Iterable, Sequence

from judder.io.recording import as_list, format_list, split_words

# Each pattern matches a label's lower-case words, joined by single spaces.
_DEFECT = r"(?:fault|defect|damage|failure|anomal|error|crack|wear)\w*"
_HEALTH_WORD = r"(?:healthy|health|normal|baseline|good|ok|okay|nominal|undamaged|intact)"
_NO_DEFECT = rf"\b(?:(?:no|non|not|without) ?{_DEFECT}|{_DEFECT} ?(?:free|less))\b"
_HEALTH = re.compile(
    # "normal load" describes the operating condition; "normal load 2" is healthy at load 2.
    rf"{_NO_DEFECT}|\b{_HEALTH_WORD}\b(?! (?:load|speed)\b(?! \d))"
)
_OPERATING_POINT = re.compile(r"\b(?:low|high|full|half|no) (?:load|speed)\b")
_FAULT = re.compile(
    rf"\b(?:{_DEFECT}|(?:no|non|not|un|ab) ?{_HEALTH_WORD}|nok|ng|bad|worn|ir|or|bpf[io]|bsf|ftf"
    r"|inner\w*|outer\w*|ball(?! (?:bearing|mill|screw))|roller(?! (?:bearing|mill))|cage"
    r"|(?:fail|broke|break|spall|pitt|chip|miss|loose|misalign|[iu][mn]balanc|eccentric|bent"
    r"|cavitat|leak|corro|contaminat|degrad|flut|brinell|scratch|scuff|overheat|seiz)\w*"
    r"|pit|rub|rubbing|alarm|alert|danger|critical|severe|sick)\b"
)
# Words that identify a recording, a component or an operating point, and no condition. The
# letters B, I, O and F abbreviate faults.
_NEUTRAL = re.compile(
    r"\d+|[^\Wbiof]|(?:bearing|gear|gearbox|rotor|shaft|motor|engine|pump|fan|compressor|turbine|spindle"
    r"|machine|asset|unit|rig|sensor|channel|axis|site|line|state|status|condition|operation"
    r"|class|label|data|signal|sample|recording|set|run|test|train|day|week|load|speed)s?"
    r"|ball|roller|drive|end|de|nde|fe|new|at|rpm|hz|khz|hp|kw|nm|kn|kg|lbs?|pct"
)


def states_fault(label: str) -> bool:
    """Whether `label` names a fault, as "outer", "OK_broken" and "not ok" do."""
    return bool(_FAULT.search(re.sub(_NO_DEFECT, "", " ".join(split_words(label)))))


def states_healthy(label: str, neutral_words: Collection[str] = ()) -> bool:
    """Whether `label` names the healthy condition and nothing that could contradict it.

    Any word that is neither a known neutral one nor in `neutral_words` could name a fault, so
    "bearing_healthy" and "0_normal" qualify, and "normal_but_noisy" does not.
    """
    remainder, match_count = _HEALTH.subn("", " ".join(split_words(label)))
    remainder = _OPERATING_POINT.sub("", remainder)
    is_neutral = (word in neutral_words or _NEUTRAL.fullmatch(word) for word in remainder.split())
    return match_count > 0 and all(is_neutral) and not states_fault(label)


def select_healthy_classes(
    classes: Sequence[str], healthy: str | Iterable[str] | None = None
) -> tuple[str, ...]:
    """Return the classes that are no fault: those in `healthy`, or else those so named.

    A lone class is healthy unless its name states a fault.

    Raises
    ------
    ValueError
        If `healthy` has a label that is not in `classes`.
    """
    if healthy is not None:
        requested = [str(label) for label in as_list(healthy)]
        if absent := [label for label in requested if label not in classes]:
            raise ValueError(
                f"The model has no class {absent[0]!r}. "
                f"healthy must name some of {format_list(classes)}."
            )
        return tuple(label for label in classes if label in requested)
    if len(classes) == 1:
        return () if states_fault(classes[0]) else tuple(classes)
    common_words = set.intersection(*(set(split_words(label)) for label in classes))
    named_healthy = [label for label in classes if states_healthy(label, common_words)]
    if not any(_HEALTH.fullmatch(word) for word in common_words):
        return tuple(named_healthy)
    # In "health_0" and "health_1" the word is no evidence: the bare number or letter is the grade.
    qualifiers = {label: set(split_words(label)) - common_words for label in named_healthy}
    has_noun = any(
        len(word) > 1 and word.isalpha() and _NEUTRAL.fullmatch(word) for word in common_words
    )
    return tuple(
        label
        for label, words in qualifiers.items()
        if has_noun or not words or any(len(word) > 1 and word.isalpha() for word in words)
    )
