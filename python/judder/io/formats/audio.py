"""WAV and FLAC. Full scale is 1 at every bit depth."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from judder.io import spool
from judder.io.contents import Contents, Signal
from judder.io.limits import ReadError, check_channel_count
from judder.io.reader import Source
from judder.io.timing import Rate


def read(source: Source) -> Contents:
    """Return the channels of an audio file, with the rate from its header."""
    with soundfile.SoundFile(source.path or source.file) as file:
        check_channel_count(file.channels)
        # libsndfile reports a truncated file only in its log. A streaming recorder cannot know
        # the length, and declares about 2 or 4 GiB.
        sizes = re.search(r"^data : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
        if sizes and int(sizes[2]) < int(sizes[1]) < 0x7FFF_0000:
            raise ReadError(f"is truncated: it has {sizes[2]} of its {sizes[1]} bytes of samples.")
        if not file.frames:
            raise ReadError("has no samples.")
        dtype = np.dtype(np.float64 if file.subtype in ("PCM_32", "DOUBLE") else np.float32)
        byte_count = file.frames * file.channels * dtype.itemsize
        frames = spool.concatenate_blocks(_read_blocks(file, dtype), byte_count)
        rate = Rate(file.samplerate, "its header")
    return Contents([Signal("", values, rates=[rate]) for values in frames.T])


def _read_blocks(file: Any, dtype: np.dtype[Any]) -> Iterator[NDArray[Any]]:
    """Yield (time, channels) blocks. NumPy converts 16-bit samples faster than libsndfile."""
    block_length, is_16_bit = spool.BLOCK_LENGTH // file.channels, file.subtype == "PCM_16"
    for _ in range(0, file.frames, block_length):
        block = file.read(block_length, "int16" if is_16_bit else dtype.name, always_2d=True)
        yield block * np.float32(2**-15) if is_16_bit else block
