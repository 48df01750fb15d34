"""Universal File Format: the time responses among data sets 58 and 58b."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from judder._extras import import_optional
from judder.io import timing
from judder.io.contents import Contents, Signal
from judder.io.limits import ReadError
from judder.io.reader import Source

_TIME_RESPONSE, _TIME = 1, 17  # a function type, and a type of axis


def read(source: Source) -> Contents:
    """Return the real-valued time responses of a UFF file."""
    pyuff = import_optional("pyuff", extra="formats", purpose="Reading UFF")
    with TemporaryDirectory() as directory:  # pyuff takes only a path
        if (path := source.path) is None:
            (path := Path(directory, "copy.uff")).write_bytes(source.file.read())
        source.file.seek(max(path.stat().st_size - 400, 0))
        if not source.file.read().rstrip(b" \r\n\0\x1a").endswith(b"  -1"):
            raise ReadError("is truncated, or is not a UFF file: its last data set is not closed.")
        file = pyuff.UFF(str(path))
        set_types = file.get_set_types()
        functions = [file.read_sets(index) for index, kind in enumerate(set_types) if kind == 58]
    if not functions:
        raise ReadError("holds no time signal: it has no complete data set 58.")
    if not (responses := list(filter(_is_time_response, functions))):
        raise ReadError(f"holds no time signal, only {functions[0]['id1']!r}.")

    contents = Contents([])
    titles = [_parse_text_field(response["id1"]) for response in responses]
    for response, title in zip(responses, titles, strict=True):
        values, expected_count = response["data"], response["num_pts"]
        axis_unit = _parse_text_field(response["abscissa_axis_units_lab"]) or "s"
        if len(values) != expected_count:
            raise ReadError(f"is truncated: it has {len(values):,} of {expected_count:,} values.")
        if titles.count(title) > 1:
            title = f"{title} node {response['rsp_node']} direction {response['rsp_dir']}".strip()
        unit = _parse_text_field(response["ordinate_axis_units_lab"])
        signal = Signal(title, values, unit, title, str(response["load_case_id"]))
        if response["abscissa_spacing"]:
            rate = timing.convert_interval(response["abscissa_inc"], "its header", axis_unit)
        else:
            rate = timing.estimate_axis_rate(
                response["x"], axis_unit, "its time axis", signal.locate_sample
            )
        signal.rates = [rate] if rate else []
        contents.signals.append(signal)
    return contents


def _is_time_response(function: dict[str, Any]) -> bool:
    is_general = function["func_type"] == 0 and function["abscissa_spec_data_type"] == _TIME
    is_real = function["data"].dtype.kind == "f"
    return bool(is_real and (is_general or function["func_type"] == _TIME_RESPONSE))


def _parse_text_field(text: str) -> str:
    """Return `text` stripped, or "" for the placeholder "NONE"."""
    return "" if text.strip().upper() == "NONE" else text.strip()
