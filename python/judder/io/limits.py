"""Limits on what a file may hold or declare, all well above real use, and the read errors."""

MAX_CHANNELS = 256
MAX_HEADER_LINES = 2_000
MAX_FOOTER_LINES = 200
MAX_LINE_LENGTH = 1 << 24  # characters: a row vector of a million samples
MAX_NESTING = 32
MAX_VARIABLES = 100_000
MAX_UNPACKED_BYTES = 1 << 32  # of the formats that are unpacked in memory
MAX_MAGNITUDE = 1e30  # instruments write 9.9e37 for an overload


class ReadError(ValueError):
    """A file is rejected. The message is a predicate ("is empty.") that follows the file name."""


class NoSampleRateError(ReadError):
    """The file is readable, but needs a `sample_rate`."""


def check_unpacked_size(declared_bytes: float) -> None:
    """Raise ReadError if `declared_bytes` exceeds `MAX_UNPACKED_BYTES`."""
    if declared_bytes > MAX_UNPACKED_BYTES:
        raise ReadError(
            f"declares {declared_bytes / 2**30:,.1f} GiB of data, over this format's limit of "
            f"{MAX_UNPACKED_BYTES >> 30} GiB. Split it, or save it as NPY or WAV."
        )


def check_variable_limits(count: int, depth: int = 0) -> None:
    """Raise ReadError if `count` exceeds `MAX_VARIABLES` or `depth` exceeds `MAX_NESTING`."""
    if count > MAX_VARIABLES:
        raise ReadError(f"holds more than the limit of {MAX_VARIABLES:,} variables.")
    if depth > MAX_NESTING:
        raise ReadError(f"nests its variables deeper than the limit of {MAX_NESTING}.")


def check_channel_count(count: int) -> None:
    """Raise ReadError if `count` exceeds `MAX_CHANNELS`."""
    if count > MAX_CHANNELS:
        raise ReadError(
            f"has over {MAX_CHANNELS} channels, which is the limit. "
            "Give each sensor one column, with a sample a row."
        )
