"""The tables, the plot and the HTML report of `judder screen`."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from judder._outcomes import Failure
from judder._validation import check_argument_types, check_type
from judder.features.envelope import HARMONICS
from judder.report.page import SEVERITY_ORDER, OutputPath, Page, Severity, get_axis
from judder.screening.result import Evidence, Screening

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PEAK_COLUMNS = "Hz", "Order", "Depth"
OVERVIEW_HEADER = "File", "Verdict", "rpm", *_PEAK_COLUMNS
EVIDENCE_HEADER = "Peaks", "Expected Hz", *_PEAK_COLUMNS, "Harmonics dB", "Sidebands dB", "Band"
_COLORS = {"outer": "#d1495b", "inner": "#2b6cb0", "ball": "#e08a1e", "unknown": "#7b52ab"}
_MAX_PLOTS = 24


def make_overview_row(result: Screening) -> list[str]:
    """Return the row for `OVERVIEW_HEADER`: the verdict, and the evidence that determined it."""
    peaks = result.evidence.get(result.label or result.status)
    cells = _format_peaks(peaks) if peaks else [""] * len(_PEAK_COLUMNS)
    return [result.path or "", result.verdict, f"{result.rpm:.0f}" if result.rpm else "", *cells]


def make_evidence_rows(result: Screening) -> list[list[str]]:
    """Return the rows for `EVIDENCE_HEADER`: the strongest peaks near each fault order."""
    expected_hz, rows = _get_fault_frequencies(result), []
    for name, peaks in result.evidence.items():
        expected = f"{expected_hz[name]:.1f}" if name in expected_hz else ""
        harmonics = " ".join(f"{level_db:2.0f}" for level_db in peaks.harmonics)
        sidebands, band = f"{peaks.sidebands:.0f}", _format_band(peaks)
        rows.append([name, expected, *_format_peaks(peaks), harmonics, sidebands, band])
    return rows


@check_argument_types
def plot_envelope(result: Screening, ax: "Axes | None" = None) -> "Axes":
    """Plot the envelope spectrum that determined a screening, with each fault's harmonics marked.

    Parameters
    ----------
    result : Screening
        The result of `judder.screen`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is pyplot's current axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes: modulation depth in percent, against frequency in Hz and in shaft orders.

    Raises
    ------
    ValueError
        If `result` has no envelope spectrum, as for a recording that is too short.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> import judder
    >>> result = judder.screen(judder.datasets.simulate("outer"), rpm=1772, bearing="6205")
    >>> judder.report.plot_envelope(result, Figure().gca()).get_ylabel()
    'Depth (%)'
    """
    if result.spectra is None or result.rpm is None:
        raise ValueError(f"result has no envelope spectrum to plot. {result.summary}")
    ax, shaft_hz, fault_hz = get_axis(ax), result.rpm / 60, _get_fault_frequencies(result)
    if "unknown" in result.evidence:
        fault_hz["unknown"] = result.evidence["unknown"].hz
    bins = slice(4, int(result.spectra.find_bins((HARMONICS + 0.3) * max(fault_hz.values()))))
    depth = 100 * result.spectra.depth[_select_evidence(result).row, bins]
    frequencies = np.arange(bins.start, bins.stop) * result.spectra.step
    for name, hz in fault_hz.items():
        bars = ax.vlines(hz * np.arange(1, HARMONICS + 1), 0, 1, transform=ax.get_xaxis_transform())
        bars.set(color=_COLORS[name], linewidth=5, alpha=0.3, label=f"{name}, {hz:.1f} Hz")
    ax.plot(frequencies, depth, color="#1c2530", linewidth=0.7)
    max_depth = max(15, 1.1 * depth.max())  # a lower limit would magnify noise to look like a fault
    ax.set(xlabel="Hz", ylabel="Depth (%)", xlim=(0, frequencies[-1]), ylim=(0, max_depth))
    order_axis = ax.secondary_xaxis(
        "top", functions=(lambda x: np.divide(x, shaft_hz), lambda x: np.multiply(x, shaft_hz))
    )
    order_axis.set_xlabel(f"Orders at {result.rpm:.0f} rpm")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


@check_argument_types
def write_screenings(path: OutputPath, results: Iterable[Screening | Failure]) -> None:
    """Write an HTML report of screenings, faults first, with envelope spectra for the first 24.

    Parameters
    ----------
    path : str or path-like
        The output file, ending in .html or .htm. Only an empty file or a report is replaced.
    results : iterable of Screening
        The results of `judder.screen`.

    Raises
    ------
    ValueError
        If an argument has the wrong type, or `path` cannot be written or holds another file.
    """
    results = list(results)
    for item in results:
        check_type("Each result", item, Screening, Failure)
    screenings = [result for result in results if isinstance(result, Screening)]
    screenings.sort(key=lambda result: SEVERITY_ORDER.index(_get_severity(result)))
    errors = [result.error for result in results if isinstance(result, Failure)]
    page = Page("Bearing screening")
    if len(results) > 1 or errors:
        counts = Counter(result.verdict for result in screenings) + Counter(Failed=len(errors))
        severities = [_get_severity(result) for result in screenings]
        fault_count, is_uncertain = severities.count("fault"), errors or "uncertain" in severities
        page.add_verdict(
            f"A bearing fault in {fault_count or 'none'} of {len(results)} recordings",
            " · ".join(f"{verdict}: {count}" for verdict, count in counts.items()),
            "fault" if fault_count else "uncertain" if is_uncertain else "healthy",
        )
        page.add_warnings(errors)
        page.add_table(OVERVIEW_HEADER, list(map(make_overview_row, screenings)), severities)
    for index, result in enumerate(screenings):
        page.add_heading(result.path or "Recording")
        page.add_verdict(result.verdict, result.summary, _get_severity(result))
        page.add_warnings(result.warnings)
        if result.spectra and index < _MAX_PLOTS:
            caption = f"{_format_band(_select_evidence(result))}. Bars mark each fault's harmonics."
            with page.add_figure("Envelope spectrum", caption, height=3) as ax:
                plot_envelope(result, ax)
        if result.evidence:
            page.add_table(EVIDENCE_HEADER, make_evidence_rows(result))
    page.write_html(path)


def _get_fault_frequencies(result: Screening) -> dict[str, float]:
    """Return the nominal frequency of each bearing fault, in Hz."""
    return {name: order * (result.rpm or 0) / 60 for name, order in result.bearing.orders.items()}


def _select_evidence(result: Screening) -> Evidence:
    """Return the evidence that determined the verdict, or else that with the highest harmonics."""
    strongest = max(result.evidence.values(), key=lambda peaks: sum(peaks.harmonics))
    return result.evidence.get(result.label or result.status, strongest)


def _format_peaks(peaks: Evidence) -> list[str]:
    return [f"{peaks.hz:.1f}", f"{peaks.order:.3f}", f"{peaks.depth:.0%}"]


def _format_band(peaks: Evidence) -> str:
    low, high = peaks.band
    return f"{low:.0f}–{high:.0f} Hz{', whitened' * peaks.whitened}, channel {peaks.channel}"


def _get_severity(result: Screening) -> Severity:
    return "healthy" if result.label == "healthy" else "fault" if result.label else "uncertain"
