"""The result of an evaluation: its metrics, its split and its warnings."""

import textwrap
from collections import Counter
from dataclasses import dataclass
from typing import Any

from judder.evaluation.cross_validation import NO_ANSWER, Outcome
from judder.evaluation.metrics import ClassificationMetrics, format_percent
from judder.io.recording import format_unique_names


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of `judder.evaluate`. Printing it gives the scores, the split and the warnings.

    Attributes
    ----------
    split : str
        The split's name: a metadata column or several, "recording", "time" or "condition".
    proves : str
        What a high score on this split does and does not show.
    blocked : dict of str to list of str
        Each stricter split, with the classes that it would have removed from training.
    folds : tuple of str
        A description of the test set of each fold.
    by_window, by_recording : ClassificationMetrics
        The metrics of the most probable class of each window, and of each recording, whether or
        not `diagnose` returned that class as a label.
    outcomes : tuple of Outcome
        The result of `diagnose` on each held-out recording or segment.
    noise : dict of float to ClassificationMetrics
        The metrics by window at each SNR, in dB.
    train_sizes : dict of int to ClassificationMetrics
        The metrics by window at each number of training windows per class.
    warnings : tuple of str
        Caveats, such as duplicate recordings, confounds or untested classes.
    """

    split: str
    proves: str
    blocked: dict[str, list[str]]
    folds: tuple[str, ...]
    by_window: ClassificationMetrics
    by_recording: ClassificationMetrics
    outcomes: tuple[Outcome, ...]
    noise: dict[float, ClassificationMetrics]
    train_sizes: dict[int, ClassificationMetrics]
    warnings: tuple[str, ...]

    @property
    def accuracy(self) -> float:
        """The accuracy by window, in [0, 1]."""
        return self.by_window.accuracy

    @property
    def verdicts(self) -> dict[str, int]:
        """The number of `outcomes` with each verdict. "right" and "wrong" are always present."""
        return {"right": 0, "wrong": 0} | Counter(outcome.verdict for outcome in self.outcomes)

    @property
    def summary(self) -> tuple[str, str]:
        """Two sentences: the main score, and the counts of the verdicts."""
        noun, count = "segment" if self.split == "time" else "recording", len(self.outcomes)
        tested = f"{count:,} held-out {noun}{'s' if count > 1 else ''}"
        headline = (
            f"Held-out accuracy: {format_percent(self.accuracy)} by window, "
            f"{format_percent(self.by_recording.accuracy)} by recording."
        )
        if len(set(self.by_window.classes) - {NO_ANSWER}) == 1:
            headline = f"Recognised {self.verdicts['right']:,} of {tested}."
        counts = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in self.verdicts.items())
        return headline, f"Verdicts on the {tested}: {counts}."

    @property
    def explanation(self) -> list[str]:
        """Paragraphs on the split, what it proves, and why each stricter split was infeasible."""
        count = len(self.folds)
        scope = f"in {count} folds" if count > 1 else f"holding out {self.folds[0]}"
        return [f"Split by {self.split}, {scope}. {self.proves}"] + [
            f"Not split by {name}, as holding one out would remove a whole class from training: "
            f"{format_unique_names(classes, 12)}."
            for name, classes in self.blocked.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        """Convert the evaluation to JSON-serializable values, as `judder evaluate --json` does.

        Returns
        -------
        dict
            Each attribute, and `verdicts`. `noise` and `train_sizes` become lists of metrics, with
            the swept value under `snr` and `size`.
        """
        return {
            "split": self.split,
            "proves": self.proves,
            "blocked": self.blocked,
            "folds": list(self.folds),
            "by_window": self.by_window.to_dict(),
            "by_recording": self.by_recording.to_dict(),
            "verdicts": self.verdicts,
            "outcomes": [outcome._asdict() for outcome in self.outcomes],
            "noise": [{"snr": snr} | metrics.to_dict() for snr, metrics in self.noise.items()],
            "train_sizes": [{"size": size} | m.to_dict() for size, m in self.train_sizes.items()],
            "warnings": list(self.warnings),
        }

    def __repr__(self) -> str:
        paragraphs = *self.summary, *self.explanation, *(f"Warning: {w}" for w in self.warnings)
        wrapper = textwrap.TextWrapper(100, break_long_words=False, break_on_hyphens=False)
        return "\n".join(map(wrapper.fill, paragraphs))
