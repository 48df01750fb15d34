"""Parts of a recording that differ from the whole, as an intermittent fault does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float64Array
from judder.backend import cpu
from judder.diagnosis.model import NO_SIGNAL, Model

MIN_FAULTY_FRACTION = 0.02  # of a recording: a faulty part this large prevents a healthy verdict
RUN_LENGTH = 8  # windows: their mean shows a weaker fault than one window can
_RUN_HOP = 4  # windows from one run to the next, which take the code of the run around them
NOVEL, UNDECIDED = -1, -2  # codes beside the class indices, as in decision.hpp
_RAISED_FRACTION = 0.4  # of the way from a recording's median novelty to the limit of 1


class Parts(NamedTuple):
    """A row for each window."""

    window_codes: NDArray[np.int64]
    run_codes: NDArray[np.int64]
    novelty: Float64Array  # of the window; 0 without a signal


class Change(NamedTuple):
    """The windows of a recording that share one unexpected code."""

    label: str | None  # None if it is unlike every class
    fraction: float  # of the recording
    start: int  # its first sample, at the model's rate


def classify_parts(model: Model, evidence: Float64Array, is_clipped: bool) -> Parts:
    """Classify the window of each row of `evidence`, and the run of windows around it."""
    window_count = len(evidence)
    totals = np.zeros((window_count + 1, evidence.shape[1]))
    np.cumsum(evidence, axis=0, out=totals[1:])
    run_length = min(RUN_LENGTH, window_count)
    starts = np.arange(0, window_count, _RUN_HOP) - (run_length - _RUN_HOP) // 2
    starts = starts.clip(0, window_count - run_length)
    runs = model.compute_verdicts(totals[starts + run_length] - totals[starts], is_clipped)
    run_codes = cpu.classify_part(*runs[:4]).repeat(_RUN_HOP)[:window_count]

    # The windows of a run that is clearly a fault need no verdicts of their own.
    is_fault_code = np.array([label not in model.healthy for label in model.classes] + [False] * 2)
    rows = ~is_fault_code[run_codes]  # NOVEL and UNDECIDED index the last two
    window_codes, novelty = run_codes.copy(), runs.novelty.repeat(_RUN_HOP)[:window_count]
    if rows.any():
        windows = model.compute_verdicts(evidence[rows], is_clipped)
        window_codes[rows] = cpu.classify_part(*windows[:4])
        novelty[rows] = np.where(windows.status == NO_SIGNAL, 0, windows.novelty)
    return Parts(window_codes, run_codes, novelty)


def remove_clicks(parts: Parts, overlap_count: int) -> NDArray[np.int64]:
    """Return the window codes, with UNDECIDED in place of NOVEL where one click is the cause.

    Healthy machines click occasionally. One sample lies in `overlap_count` windows and raises the
    novelty of those alone, whereas a fault of a window's length also raises that of their
    neighbours. At either end of the recording the two look alike, and the code is kept.
    """
    median = np.median(parts.novelty)
    is_raised = parts.novelty > median + _RAISED_FRACTION * max(1 - median, 0)
    edges = np.flatnonzero(np.diff(is_raised, prepend=False, append=False)).reshape(-1, 2)
    codes = parts.window_codes.copy()
    for start, end in edges.tolist():
        if start > 0 and end < len(codes) and end - start <= overlap_count:
            codes[start:end][codes[start:end] == NOVEL] = UNDECIDED
    return codes


def find_changes(
    model: Model, codes: NDArray[np.int64], hop: int, expected_codes: Sequence[int]
) -> list[Change]:
    """Return a change for each of `codes` that is unexpected. Their windows are `hop` apart."""
    unique_codes, first_indices, counts = np.unique(codes, return_index=True, return_counts=True)
    return [
        Change(None if code == NOVEL else model.classes[code], count / len(codes), index * hop)
        for code, index, count in np.transpose([unique_codes, first_indices, counts]).tolist()
        if code != UNDECIDED and code not in expected_codes
    ]


def is_large_part(flagged_count: int, hop: int, length: int, sample_count: int) -> bool:
    """Return whether the flagged windows can span MIN_FAULTY_FRACTION of `sample_count`.

    A fault that covers only `flagged_count` windows of `length` samples, `hop` apart, can last
    up to `length + flagged_count * hop` samples.
    """
    return flagged_count > 0 and length + flagged_count * hop >= MIN_FAULTY_FRACTION * sample_count
