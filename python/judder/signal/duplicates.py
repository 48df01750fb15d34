"""Detection of recordings that share samples: copies, segments, and altered versions of either.

Each channel is reduced to two sketches of one bit per sample, invariant to gain, offset and
polarity. The fine sketch (a hash of three consecutive samples) identifies an exact overlap of 64
samples. The coarse one (the sign of the whitened signal) tolerates noise and filters, and needs a
longer overlap. Both take the same search: the bit patterns at evenly spaced landmarks are hashed,
every sketch is scanned for them, and a hit is confirmed if the bits around it agree significantly
better at its lag than at any other. Distinct recordings of a periodic machine fail that test.
"""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder.backend import cpu
from judder.features.resampling import Resampler
from judder.io.spool import BLOCK_LENGTH, concatenate_blocks, iterate_blocks


class _SearchSettings(NamedTuple):
    """The settings for one sketch. The last three are the C++ `MatchCriteria`."""

    lookahead: int  # samples that a bit needs beyond its own, which invalidates as many last bits
    landmark_spacing: int  # samples, at least
    max_landmark_count: int  # in a track
    min_overlap: int
    window: int
    max_error_rate: float


MIN_COARSE_OVERLAP = 1000
_SEARCHES = (
    _SearchSettings(2, 512, 32, 62, 256, 0.15),  # fine
    _SearchSettings(0, 96, 256, MIN_COARSE_OVERLAP, 32_768, 0.33),  # coarse
)
_LANDMARK_BUDGET = 1 << 17  # over all tracks; the index takes at most 384 bytes for each
_MIN_LANDMARK_COUNT = 32  # in a track, whatever the budget


class Track(NamedTuple):
    """One block of one channel."""

    start: int  # index of its first bit in the whole channel's sketch
    length: int  # bits
    step: float  # samples of the recording for each bit


class Fingerprint(NamedTuple):
    """The sketches of one recording."""

    length: int  # samples
    tracks: list[Track]
    words: NDArray[np.uint64]  # (words, 2): the fine and the coarse sketch of each track in turn
    digest: bytes  # equal for exact copies, even those that are periodic or constant


def compute_fingerprint(
    samples: NDArray[Any], source_rate: float | None = None, target_rate: float | None = None
) -> Fingerprint:
    """Sketch every channel of (channels, time), after resampling if both rates are given."""
    resampler = Resampler(source_rate, target_rate)
    length, step = samples.shape[1], resampler.down / resampler.up
    digest = sha256(samples[:, :64].astype(np.float32).tobytes() + str(length).encode())
    tracks: list[Track] = []

    def iterate_sketches() -> Iterator[NDArray[np.uint64]]:
        start = 0
        for index, block in enumerate(iterate_blocks(samples, BLOCK_LENGTH), 1):
            rows = resampler.push(block, last=index * BLOCK_LENGTH >= length)
            for row in rows:
                tracks.append(Track(start, len(row), step))
                digest.update((sketch := cpu.compute_sketch(row)).data)
                yield sketch
            start += rows.shape[1]

    words = concatenate_blocks(iterate_sketches())
    return Fingerprint(length, tracks, words, digest.digest())


class TimeAxes:
    """Sample k of recording i is at `offset[i] + k * scale[i]` on the time axis `source[i]`."""

    def __init__(self, lengths: list[int]) -> None:
        self.lengths, self.source = np.array(lengths), np.arange(len(lengths))
        self.offset, self.scale = np.zeros(len(lengths)), np.ones(len(lengths))

    def join_recordings(self, first: int, second: int, shift: float = 0, ratio: float = 1) -> None:
        """Record that sample k of `second` is sample `shift + k * ratio` of `first`."""
        if self.source[first] == self.source[second]:
            return
        moved = self.source == self.source[second]
        factor = ratio * self.scale[first] / self.scale[second]
        origin = self.offset[first] + shift * self.scale[first]
        self.offset[moved] = origin + factor * (self.offset[moved] - self.offset[second])
        self.scale[moved] *= factor
        self.source[moved] = self.source[first]

    def get_columns(self) -> dict[str, NDArray[Any]]:
        """Return each recording's `_source`, and `_begin` and `_end` as fractions of that axis."""
        stop = self.offset + self.scale * self.lengths
        low, high = self.offset.copy(), stop.copy()
        np.minimum.at(low, self.source, self.offset)
        np.maximum.at(high, self.source, stop)
        low, extent = low[self.source], (high - low)[self.source]
        begin, end = (self.offset - low) / extent, (stop - low) / extent
        return {"_source": self.source, "_begin": begin, "_end": end}


def align_recordings(fingerprints: Iterable[tuple[int, Fingerprint]]) -> TimeAxes:
    """Put recordings that share samples on one time axis.

    Each fingerprint comes with its recording's index, and each index from 0 has one or more.
    """
    lengths: dict[int, int] = {}
    originals: dict[bytes, int] = {}
    copies: list[tuple[int, int]] = []
    tracks: list[Track] = []
    recording_indices: list[int] = []

    def iterate_words() -> Iterator[NDArray[np.uint64]]:
        for index, fingerprint in fingerprints:
            lengths[index] = fingerprint.length
            original = originals.setdefault(fingerprint.digest, index)
            if original != index:
                copies.append((original, index))
                continue
            tracks.extend(fingerprint.tracks)
            recording_indices.extend([index] * len(fingerprint.tracks))
            yield fingerprint.words

    words = concatenate_blocks(iterate_words())  # into a temporary file, if they are many
    axes = TimeAxes([lengths[index] for index in range(len(lengths))])
    for original, copy in copies:
        axes.join_recordings(original, copy)
    bit_counts = np.array([track.length for track in tracks])
    word_counts = -(-bit_counts // 64)
    first_words = np.cumsum(word_counts) - word_counts
    budget_per_track = max(_LANDMARK_BUDGET // len(tracks), _MIN_LANDMARK_COUNT)
    for sketch, (lookahead, spacing, max_count, *criteria) in zip(words.T, _SEARCHES, strict=True):
        groups = np.unique(axes.source[recording_indices], return_inverse=True)[1]
        landmark_counts = np.minimum(bit_counts // spacing + 2, min(max_count, budget_per_track))
        table = np.c_[first_words, np.maximum(bit_counts - lookahead, 0), groups, landmark_counts]
        for i, j, lag in cpu.find_matches(sketch, table, *criteria).tolist():
            first, second = tracks[i], tracks[j]
            shift = (first.start + lag - second.start) * first.step
            ratio = first.step / second.step
            axes.join_recordings(recording_indices[i], recording_indices[j], shift, ratio)
    return axes
