"""CWRU, JNU, SEU, UoC and Paderborn, from a directory of the published files or downloaded."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, Unpack

from judder.datasets.catalogue import Catalogue, Directory, Options
from judder.io import Channel, Dataset, Entry, Recording, read

# For each fault, the file numbers at 0, 1, 2 and 3 hp; one number stands for four consecutive ones.
# An outer race fault lies at 6, 3 or 12 o'clock, and its size is in thousandths of an inch.
_CWRU = {
    "healthy": "healthy 0: 97",
    "12k drive end": """
        inner 7: 105; inner 14: 169; inner 21: 209; inner 28: 3001;
        ball 7: 118; ball 14: 185; ball 21: 222; ball 28: 3005;
        outer 7 6: 130; outer 7 3: 144; outer 7 12: 156 158 159 160; outer 14 6: 197;
        outer 21 6: 234; outer 21 3: 246; outer 21 12: 258""",
    "48k drive end": """
        inner 7: 109; inner 14: 174; inner 21: 213 214 215 217;
        ball 7: 122; ball 14: 189; ball 21: 226;
        outer 7 6: 135; outer 7 3: 148; outer 7 12: 161; outer 14 6: 201;
        outer 21 6: 238; outer 21 3: 250; outer 21 12: 262""",
    "12k fan end": """
        inner 7: 278; inner 14: 274; inner 21: 270; ball 7: 282; ball 14: 286; ball 21: 290;
        outer 7 6: 294; outer 7 3: 298; outer 7 12: 302 305 306 307;
        outer 14 6: 313 - - -; outer 14 3: 310 309 311 312;
        outer 21 6: 315 - - -; outer 21 3: - 316 317 318""",
}

# Each bearing's code and, after the dot, the extent of its damage from 1 to 3.
_PADERBORN = {
    ("healthy", None): "K001 K002 K003 K004 K005 K006",
    ("outer", "artificial"): "KA01.1 KA03.2 KA05.1 KA06.2 KA07.1 KA08.2 KA09.2",
    ("inner", "artificial"): "KI01.1 KI03.1 KI05.1 KI07.2 KI08.2",
    ("outer", "real"): "KA04.1 KA15.1 KA16.2 KA22.1 KA30.1",
    ("inner", "real"): "KI04.1 KI14.1 KI16.3 KI17.1 KI18.2 KI21.1",
    ("inner and outer", "real"): "KB23.2 KB24.3 KB27.1",
}

_SEU = {
    "bearingset": "health=healthy, inner=inner, outer=outer, ball=ball, comb=inner and outer",
    "gearset": "Health=healthy, Chipped=chipped, Miss=missing, Root=crack, Surface=wear",
}
_SEU_CHANNELS = (
    *("motor", "planetary x", "planetary y", "planetary z"),
    *("torque", "parallel x", "parallel y", "parallel z"),
)
_UOC = ["healthy", "missing", "crack", "spall", *(f"chipped {size}" for size in "54321")]


def cwru(
    folder: Directory = None, *, channel: Channel = "DE", **options: Unpack[Options]
) -> Dataset:
    """Load the bearing data of Case Western Reserve University, at 12 or 48 kHz (healthy: 48 kHz).

    Unless `where` names a series, only the healthy and the 12 kHz drive-end ones are downloaded.

    Parameters
    ----------
    folder : str or Path, optional
        A directory with all or some of the published files, at any depth. By default they are
        downloaded into the user's cache.
    channel : str or list of str, default "DE"
        "DE" (drive end), "FE" (fan end) or "BA" (base).
    labels : {"type", "size"}, default "type"
        Label by fault type, or by type and size.
    where : dict, optional
        Keep the recordings whose metadata has, for each key, this value or one of this list.
    mirror : str, optional
        A base URL to download from instead of the publisher's.

    Returns
    -------
    Dataset
        Labelled recordings, each read when it is accessed.

    Raises
    ------
    ValueError
        If an argument is invalid, no file matches, or a download fails.
    ImportError
        If a download needs the `datasets` extra.
    """
    entries = []
    for series, faults in _CWRU.items():
        end, bearing = ("fan", "6203") if "fan" in series else ("drive", "6205")
        sample_rate = 12_000 if series.startswith("12k") else 48_000
        for row in faults.split(";"):
            (fault, mils, *position), file_numbers = map(str.split, row.split(":"))
            if len(file_numbers) == 1:
                file_numbers = [str(int(file_numbers[0]) + load) for load in range(4)]
            size = int(mils) / 1000 or None
            metadata = {
                "fault": fault,
                "size": size,
                "position": int(position[0]) if position else None,
                "series": series,
                "bearing": bearing,
                "bearing_id": f"{end} {fault} {size}" if size else fault,
            }
            for load, rpm in enumerate((1797, 1772, 1750, 1730)):
                if file_numbers[load] != "-":
                    path = f"{file_numbers[load]}.mat"
                    read_options = {"sample_rate": sample_rate, "channel": channel}
                    entries.append(_make_entry(path, read_options, **metadata, load=load, rpm=rpm))

    if folder is None and isinstance(where := options.get("where") or {}, Mapping):
        options["where"] = {"series": ["healthy", "12k drive end"], **where}
    url = "https://engineering.case.edu/sites/default/files"
    return Catalogue("CWRU", url, entries).load(folder, **options)


def jnu(folder: Directory = None, **options: Unpack[Options]) -> Dataset:
    """Load the roller bearing data of Jiangnan University: three speeds, at 50 kHz.

    Parameters
    ----------
    folder : str or Path, optional
        A directory with all or some of the published files, at any depth. By default they are
        downloaded into the user's cache.
    labels : {"type", "size"}, default "type"
        Label by fault type, or by type and size.
    where : dict, optional
        Keep the recordings whose metadata has, for each key, this value or one of this list.
    mirror : str, optional
        A base URL to download from instead of the publisher's.

    Returns
    -------
    Dataset
        Labelled recordings, each read when it is accessed.

    Raises
    ------
    ValueError
        If an argument is invalid, no file matches, or a download fails.
    ImportError
        If a download needs the `datasets` extra.
    """
    stems = {"healthy": "n{}_3_2", "inner": "ib{}_2", "outer": "ob{}_2", "roller": "tb{}_2"}
    entries = []
    for (fault, stem), rpm in product(stems.items(), (600, 800, 1000)):
        metadata = {"fault": fault, "bearing_id": fault, "rpm": rpm}
        entries.append(Entry(f"{stem.format(rpm)}.csv", None, metadata, {"sample_rate": 50_000}))
    url = "https://raw.githubusercontent.com/ClarkGableWang/JNU-Bearing-Dataset/main"
    return Catalogue("JNU", url, entries).load(folder, **options)


def seu(
    folder: Directory = None, *, channel: Channel = "planetary x", **options: Unpack[Options]
) -> Dataset:
    """Load the gearbox data of Southeast University: five bearings and five gears, at 5,120 Hz.

    Parameters
    ----------
    folder : str or Path, optional
        A directory with all or some of the published files, at any depth. By default they are
        downloaded into the user's cache.
    channel : str or list of str, default "planetary x"
        "motor", "torque", or "planetary" or "parallel" followed by "x", "y" or "z".
    labels : {"type", "size"}, default "type"
        Label by fault type, or by type and size.
    where : dict, optional
        Keep the recordings whose metadata has, for each key, this value or one of this list.
    mirror : str, optional
        A base URL to download from instead of the publisher's.

    Returns
    -------
    Dataset
        Labelled recordings, each read when it is accessed.

    Raises
    ------
    ValueError
        If an argument is invalid, no file matches, or a download fails.
    ImportError
        If a download needs the `datasets` extra.
    """
    entries = []
    for (series, faults), (shaft_hz, load) in product(_SEU.items(), ((20, 0), (30, 2))):
        for stem, fault in (pair.split("=") for pair in faults.split(", ")):
            specimen = {"fault": fault, "series": series, "bearing_id": f"{series} {fault}"}
            metadata = specimen | {"rpm": 60 * shaft_hz, "load": load}
            path = f"{series}/{stem}_{shaft_hz}_{load}.csv"
            entries.append(Entry(path, None, metadata, {"channel": channel}, _read_seu))
    url = "https://raw.githubusercontent.com/cathysiyu/Mechanical-datasets/master/gearbox"
    return Catalogue("SEU", url, entries).load(folder, **options)


def uoc(folder: Directory = None, **options: Unpack[Options]) -> Dataset:
    """Load the University of Connecticut's gear data: 936 recordings of 3,600 samples at 20 kHz.

    Parameters
    ----------
    folder : str or Path, optional
        A directory with all or some of the published files, at any depth. By default they are
        downloaded into the user's cache.
    labels : {"type", "size"}, default "type"
        Label by fault type, or by type and size.
    where : dict, optional
        Keep the recordings whose metadata has, for each key, this value or one of this list.
    mirror : str, optional
        A base URL to download from instead of the publisher's.

    Returns
    -------
    Dataset
        Labelled recordings, each read when it is accessed.

    Raises
    ------
    ValueError
        If an argument is invalid, no file matches, or a download fails.
    ImportError
        If a download needs the `datasets` extra.
    """
    entries = []
    for column in range(104 * len(_UOC)):
        gear = _UOC[column // 104]
        fault, *size = gear.split()
        metadata = {"fault": fault, "bearing_id": gear} | ({"size": int(size[0])} if size else {})
        path = "DataForClassification_TimeDomain.mat"
        entries.append(Entry(path, None, metadata, {"column": column}, _read_uoc))
    url = "https://ndownloader.figshare.com/articles/6127874/versions"
    return Catalogue("UoC", url, entries, archive="1").load(folder, **options)


def paderborn(folder: Directory = None, **options: Unpack[Options]) -> Dataset:
    """Load Paderborn University's data: 32 bearings at 64 kHz. The full download is 5.4 GB.

    Parameters
    ----------
    folder : str or Path, optional
        A directory with all or some of the published files, at any depth. By default they are
        downloaded into the user's cache.
    labels : {"type", "size"}, default "type"
        Label by fault type, or by type and size.
    where : dict, optional
        Keep the recordings whose metadata has, for each key, this value or one of this list.
    mirror : str, optional
        A base URL to download from instead of the publisher's.

    Returns
    -------
    Dataset
        Labelled recordings, each read when it is accessed.

    Raises
    ------
    ValueError
        If an argument is invalid, no file matches, or a download fails.
    ImportError
        If a download needs the `datasets` extra.
    """
    settings = ((15, 7, 10), (9, 7, 10), (15, 1, 10), (15, 7, 4))
    entries = []
    for (fault, damage), codes in _PADERBORN.items():
        for code, (speed, torque, force), run in product(codes.split(), settings, range(1, 21)):
            bearing_id, _, extent = code.partition(".")
            path = f"{bearing_id}/N{speed:02}_M{torque:02}_F{force:02}_{bearing_id}_{run}.mat"
            defect = {"fault": fault, "size": int(extent) if extent else None, "damage": damage}
            specimen = {"bearing": "6203", "bearing_id": bearing_id}
            condition = {"rpm": 100 * speed, "load": torque / 10, "radial_force": 100 * force}
            read_options = {"sample_rate": "64000!", "channel": "vibration_1"}
            if path != "KA08/N15_M01_F10_KA08_2.mat":  # corrupt as published
                entries.append(_make_entry(path, read_options, **defect, **specimen, **condition))
    url = "https://groups.uni-paderborn.de/kat/BearingDataCenter"
    return Catalogue("Paderborn", url, entries, archive="{bearing_id}.rar").load(folder, **options)


def _make_entry(path: str, options: dict[str, Any], **metadata: Any) -> Entry:
    return Entry(path, None, {k: v for k, v in metadata.items() if v is not None}, options)


def _read_seu(path: str, channel: Channel) -> Recording:
    return replace(read(path, 5120), channels=_SEU_CHANNELS).select(channel)


def _read_uoc(path: str, column: int) -> Recording:
    columns = _load_uoc_columns(path, Path(path).stat().st_mtime_ns)
    return Recording(columns[column].copy(), 20_000, path=path)


@lru_cache(maxsize=1)
def _load_uoc_columns(path: str, modification_time: int) -> Any:
    """Return the (936, 3600) samples. `modification_time` is only part of the cache key."""
    samples = read(path, 20_000, "columns").samples
    if samples.size != 3600 * 936:
        raise ValueError(f"{path} has {samples.size:,} samples, not UoC's 3,600 × 936.")
    return samples.reshape(936, 3600)
