"""National Instruments' TDMS files, with the scaling that they state applied."""

from judder._extras import import_optional
from judder.io import timing
from judder.io.columns import interpret_columns
from judder.io.contents import Contents, Signal
from judder.io.limits import ReadError, check_unpacked_size
from judder.io.reader import Source


def read(source: Source) -> Contents:
    """Return the numeric channels of each group of a TDMS file."""
    nptdms = import_optional("nptdms", extra="formats", purpose="Reading TDMS")
    tables = {}
    with nptdms.TdmsFile.open(source.file) as file:
        if file.file_status.incomplete_final_segment:
            raise ReadError("is truncated: its last segment is incomplete.")
        lengths = (len(channel) for group in file.groups() for channel in group.channels())
        check_unpacked_size(8 * sum(lengths))
        for group in file.groups():
            columns = []
            for channel in group.channels():
                if len(channel) < 2 or channel.dtype.kind not in "fiuM":
                    continue
                unit = channel.properties.get("unit_string")
                column = Signal(channel.name, channel[:], unit, group=group.name)
                axis_unit = channel.properties.get("wf_xunit_string") or "s"
                column.excluded_by_default = timing.parse_time_unit(axis_unit) is None  # a spectrum
                interval = channel.properties.get("wf_increment", 1.0)
                if interval != 1.0:  # LabVIEW writes 1 for an unknown interval
                    rate = timing.convert_interval(interval, "wf_increment", axis_unit)
                    column.rates = [rate] if rate else []
                columns.append(column)
            if columns:
                tables[group.name] = interpret_columns(columns)
    return Contents.merge_parts(tables)
