"""The HTML report of `judder diagnose`."""

from collections import Counter
from collections.abc import Iterable, Sequence

from judder._outcomes import Failure
from judder._validation import check_argument_types
from judder.diagnosis.diagnoser import Diagnoser
from judder.diagnosis.result import Diagnosis
from judder.evaluation.metadata import LazyRecording, load_recording
from judder.evaluation.metrics import format_percent
from judder.io import Recording
from judder.report import bands, plots
from judder.report.page import OutputPath, Page
from judder.report.urgency import compute_rms_rise, compute_urgency_key, get_severity

_MAX_DETAILED_RECORDINGS = 12  # the others appear only in the overview table

Result = Diagnosis | Failure


@check_argument_types
def write_diagnoses(
    path: OutputPath, model: Diagnoser, results: Iterable[tuple[LazyRecording | None, Result]]
) -> None:
    """Write an HTML report of diagnoses, the most urgent first, with plots for the first 12.

    Parameters
    ----------
    path : str or path-like
        The output file, ending in .html or .htm. Only an empty file or a report is replaced.
    model : Diagnoser
        The fitted model that made the diagnoses.
    results : iterable of (Recording, Diagnosis)
        Each recording with its result from `diagnose` or `diagnose_many`. A recording may be a
        data set's entry, or None to omit its plots.

    Raises
    ------
    ValueError
        If an argument has the wrong type, or `path` cannot be written or holds another file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import judder
    >>> model = judder.Diagnoser().fit([judder.datasets.simulate("healthy")])
    >>> recording = judder.datasets.simulate("outer", duration=1)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "report.html")
    ...     judder.report.write_diagnoses(path, model, [(recording, model.diagnose(recording))])
    ...     "<strong>Unknown</strong>" in path.read_text("utf-8")
    True
    """
    pairs = list(results)
    if not all(isinstance(pair, tuple | list) and isinstance(pair[-1], Result) for pair in pairs):
        raise ValueError("results must pair each recording with its diagnosis. Use zip().")
    pairs.sort(key=lambda pair: compute_urgency_key(model.model, pair[1]))
    page = Page("Vibration diagnosis")
    plottable = [(item, r) for item, r in pairs if item is not None and isinstance(r, Diagnosis)]
    detailed = plottable[:_MAX_DETAILED_RECORDINGS]
    if len(pairs) != 1:
        _add_overview(page, model, [r for _, r in pairs], {id(r) for _, r in detailed})
    else:
        ((_, result),) = pairs
        page.title += f": {result.path}" if result.path else ""
        if isinstance(result, Failure):
            page.add_verdict("Not diagnosed", result.error, "uncertain")
    for item, result in detailed:
        if len(pairs) != 1:
            page.add_heading(result.path or "Recording")
        _add_details(page, model, load_recording(item), result)
    page.add_heading("The model")
    page.add_paragraphs(
        f"Model {model.id} was trained on {', '.join(model.classes)}: "
        f"{model.model.input_spec.describe()}. Confidence compares these classes only. "
        "Novelty above 1 means unlike any of them."
    )
    page.write_html(path)


def _add_overview(
    page: Page, model: Diagnoser, results: Sequence[Result], detailed_ids: set[int]
) -> None:
    """Add a table of all `results`, and the warnings of those whose `id` is not detailed."""
    severities = [get_severity(model.model, result) for result in results]
    total, verdicts = len(results), [_format_verdict(result) for result in results]
    counts = ", ".join(f"{verdict}: {count:,}" for verdict, count in Counter(verdicts).items())
    if count := severities.count("fault"):
        page.add_verdict(f"A fault in {count:,} of {total:,} recordings", counts, "fault")
    elif count := severities.count("uncertain"):
        page.add_verdict(f"{count:,} of {total:,} recordings need review", counts, "uncertain")
    else:
        page.add_verdict(f"{total:,} recordings diagnosed", counts, *severities[:1])
    statistics = [_format_statistics(model, r) if isinstance(r, Diagnosis) else {} for r in results]
    columns = "Confidence", "Novelty", "RMS", "RMS rise", "Kurtosis", "Velocity RMS"
    header = [column for column in columns if any(row.get(column) for row in statistics)]
    rows = [
        (result.path or "", verdict, *(values.get(column) or "" for column in header))
        for result, verdict, values in zip(results, verdicts, statistics, strict=True)
    ]
    page.add_table(("Recording", "Verdict", *header), rows, severities)
    page.add_warnings(result.error for result in results if isinstance(result, Failure))
    others = [r for r in results if isinstance(r, Diagnosis) and id(r) not in detailed_ids]
    page.add_warnings(f"{result.path}: {text}" for result in others for text in result.warnings)
    if detailed_ids and others:
        page.add_paragraphs(f"The {len(detailed_ids)} most urgent are shown in detail.")


def _add_details(page: Page, model: Diagnoser, recording: Recording, result: Diagnosis) -> None:
    """Add the verdict, statistics and plots of one recording."""
    attribution = bands.compute_band_attribution(model.model, recording, result)
    detail = {
        "known": "",
        "unknown": f"Unlike any class in the training set; {result.closest} is closest. ",
        "inconclusive": f"Too little evidence for a label; {result.closest} is closest. ",
        "no_signal": "The sensor has failed or the machine has stopped. ",
    }[result.status]
    detail += _describe_top_band(attribution, model.sample_rate) if attribution else ""
    severity = get_severity(model.model, result)
    headline = f"Fault: {result.label}" if severity == "fault" else _format_verdict(result)
    page.add_verdict(headline if result.label else headline.capitalize(), detail, severity)
    page.add_warnings(result.warnings)
    page.add_statistics(_format_statistics(model, result))
    if result.status == "no_signal":
        return
    caption = "Novelty above the dotted line is outside the training distribution."
    if len(model.classes) > 1:
        caption = f"The probability of each class, window by window. {caption}"
    with page.add_figure("Timeline", caption, height=0.9 + 0.2 * min(len(model.classes), 4)) as ax:
        plots.plot_timeline(model, recording, ax, result=result)
    caption = "Compared with a class mean from training."
    caption += " Shaded bands contributed most to the verdict." if attribution else ""
    with page.add_figure("Spectrum", caption, height=2.2) as ax:
        plots.plot_spectrum(model, recording, ax, result=result)
        if attribution:
            for k in attribution.is_dominant.nonzero()[0]:
                ax.axvspan(*attribution.edges[k : k + 2], color=plots.RED, alpha=0.1, linewidth=0)
    with page.add_figure("Spectrogram", half_width=True, height=2.3) as ax:
        plots.plot_spectrogram(recording, ax)
    caption = f"Compared with {attribution.reference_class}." if attribution else ""
    with page.add_figure("Band contributions", caption, half_width=True, height=2.3) as ax:
        plots.draw_band_attribution(attribution, model.sample_rate, ax)
    caption = "The recording's windows, and the mean of each class."
    with page.add_figure("Features", caption, height=2.2) as ax:
        plots.plot_position(model, recording, ax)


def _describe_top_band(attribution: bands.BandAttribution, sample_rate: float | None) -> str:
    index = int(attribution.contributions.argmax())
    low, high, excess_db = *attribution.edges[index : index + 2], attribution.excess_db[index]
    band = f"{low:,.0f} to {high:,.0f} Hz"
    if not sample_rate:
        band = f"{low:.3f} to {high:.3f} cycles per sample"
    level = f"{abs(excess_db):.1f} dB {'above' if excess_db > 0 else 'below'}"
    return f"The band that contributes most is {band}: {level} {attribution.reference_class}."


def _format_statistics(model: Diagnoser, result: Diagnosis) -> dict[str, str | None]:
    """Format the statistics of `result` by display name. One that does not apply is None."""
    rise_db = compute_rms_rise(model.model, result)
    units = {channel.unit for channel in result.channels}
    unit = f" {result.channels[0].unit}" if len(units) == 1 and None not in units else ""
    # Confidence only compares classes, so it is meaningless if none matches or there is only one.
    has_confidence = result.status != "unknown" and len(result.probabilities) > 1
    confidence = result.confidence if has_confidence else None
    return {
        "Confidence": None if confidence is None else format_percent(min(confidence, 0.999)),
        "Novelty": None if result.novelty is None else f"{result.novelty:.2f}",
        "RMS": f"{result.rms:.3g}{unit}",
        "RMS rise": None if rise_db is None else f"{rise_db:z.1f} dB",
        "Peak": f"{result.peak:.3g}{unit}",
        "Kurtosis": None if result.kurtosis is None else f"{result.kurtosis:.1f}",
        "Velocity RMS": None if result.velocity_rms is None else f"{result.velocity_rms:.3g} mm/s",
    }


def _format_verdict(result: Result) -> str:
    if isinstance(result, Failure):
        return "not diagnosed"
    return result.label or result.status.replace("_", " ")
