"""The plots of the reports. Each draws on `ax`, or on pyplot's current axes, and returns them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from judder._validation import check_argument_types
from judder.diagnosis.diagnoser import Diagnoser
from judder.diagnosis.result import Diagnosis
from judder.evaluation.metrics import ClassificationMetrics
from judder.features import views
from judder.io import Recording
from judder.io.labels import select_healthy_classes
from judder.report import bands, samples
from judder.report.page import escape_mathtext, get_axis
from judder.signal.framing import InputSpec
from judder.signal.levels import compute_power_spectrum

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLACK, GREEN, RED, AMBER, GRAY = "#1c2530", "#2e9e6b", "#d1495b", "#c98a12", "#c3cad3"
BLUE = "#2b6cb0"
_PALETTE = BLUE, "#e08a1e", RED, "#7b52ab", "#17a2b8", "#8c5e3c", "#d16ba5", "#9a9a28", BLACK
_TIME_BIN_COUNT = 400  # of a timeline or a spectrogram
_MAX_TIMELINE_CLASSES = 4


@check_argument_types
def plot_timeline(
    model: Diagnoser,
    recording: Recording,
    ax: "Axes | None" = None,
    *,
    result: Diagnosis | None = None,
) -> "Axes":
    """Plot the probabilities of the four most probable classes, and the novelty, over time.

    Parameters
    ----------
    model : Diagnoser
        A fitted model.
    recording : Recording
        The recording to plot.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is pyplot's current axes.
    result : Diagnosis, optional
        The result of ``model.diagnose(recording)``, which is computed if omitted.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with time in s (in samples without a rate). Novelty is shown from 0 to 2.

    Raises
    ------
    ValueError
        If an argument has the wrong type, or `model` is not fitted or rejects `recording`.
    """
    ax, result = get_axis(ax), result or model.diagnose(recording)
    timeline = result.timeline
    bin_starts = np.unique(np.arange(_TIME_BIN_COUNT) * len(timeline.starts) // _TIME_BIN_COUNT)
    values = np.column_stack([timeline.probabilities, ~timeline.live])
    means = np.add.reduceat(values, bin_starts) / np.diff(bin_starts, append=len(values))[:, None]
    sample_edges = np.append(timeline.starts[bin_starts], timeline.starts[-1] + timeline.length)
    times = sample_edges / (result.sample_rate or 1)
    colors = _assign_colors(model.classes, model.healthy)
    tracks = []  # (name, bin edges, heights in [0, 1], color), from top to bottom
    if len(model.classes) > 1:
        for k in np.argsort(-means[:, :-1].max(axis=0), kind="stable")[:_MAX_TIMELINE_CLASSES]:
            color = colors[k] if result.label else GRAY  # a class's color would imply a label
            tracks.append((model.classes[k], times, means[:, k], color))
    if not timeline.live.all():
        tracks.append(("no signal", times, means[:, -1], BLACK))
    novelty = samples.compute_novelty_timeline(recording, model.model).clip(0, 2)
    novelty_times = np.linspace(0, times[-1], len(novelty) + 1)
    tracks.append(("novelty", novelty_times, novelty / 2, GRAY))

    for baseline, (_, edges, heights, color) in enumerate(reversed(tracks)):
        ax.axhspan(baseline, baseline + 0.8, color=GRAY, alpha=0.2, linewidth=0)
        ax.stairs(baseline + 0.8 * heights, edges, baseline=baseline, fill=True, color=color)
    ax.stairs(0.4 * novelty * (novelty > 1), novelty_times, fill=True, color=AMBER)
    ax.axhline(0.4, color=BLACK, linewidth=0.6, linestyle=":")  # novelty = 1
    ax.set_yticks(np.arange(len(tracks)) + 0.4, [_format_label(name) for name, *_ in tracks[::-1]])
    ax.set(xlabel=_get_time_label(result.sample_rate), xmargin=0, ylim=(-0.1, len(tracks) - 0.1))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return ax


@check_argument_types
def plot_spectrum(
    model: Diagnoser,
    recording: Recording,
    ax: "Axes | None" = None,
    *,
    result: Diagnosis | None = None,
) -> "Axes":
    """Plot a recording's power spectrum with the mean spectrum of the healthy class.

    The closest class is added if the diagnosis has no label, and used if no class is healthy.

    Parameters
    ----------
    model : Diagnoser
        A fitted model.
    recording : Recording
        The recording to plot.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is pyplot's current axes.
    result : Diagnosis, optional
        The result of ``model.diagnose(recording)``, which is computed if omitted.

    Returns
    -------
    matplotlib.axes.Axes
        The axes: the level in dB, summed over the channels, against frequency in Hz.

    Raises
    ------
    ValueError
        If an argument has the wrong type, or `model` is not fitted or rejects `recording`.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> import judder
    >>> model = judder.Diagnoser().fit([judder.datasets.simulate("healthy")])
    >>> ax = judder.report.plot_spectrum(model, judder.datasets.simulate("outer"), Figure().gca())
    >>> len(ax.lines), ax.get_ylabel()
    (2, 'Level (dB re 1 g)')
    """
    fitted, result = model.model, result or model.diagnose(recording)
    labels = bands.select_reference_class(fitted, result), None if result.label else result.closest
    indices = [k for k, label in enumerate(model.classes) if label in labels]
    windows = samples.sample_recording_windows(recording, fitted.input_spec, _TIME_BIN_COUNT)
    spectra = [*fitted.spectra[indices], compute_power_spectrum(windows)]
    names = [*(model.classes[k] for k in indices), "this recording"]
    colors = [*(_assign_colors(model.classes, model.healthy)[k] for k in indices), BLACK]
    return _draw_spectra(get_axis(ax), fitted.input_spec, spectra, names, colors)


@check_argument_types
def plot_class_spectra(model: Diagnoser, ax: "Axes | None" = None) -> "Axes":
    """Plot the mean power spectrum of each class in the training set.

    Parameters
    ----------
    model : Diagnoser
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is pyplot's current axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes: the level in dB, summed over the channels, against frequency in Hz.

    Raises
    ------
    ValueError
        If an argument has the wrong type, or `model` is not fitted.
    """
    fitted, colors = model.model, _assign_colors(model.classes, model.healthy)
    return _draw_spectra(get_axis(ax), fitted.input_spec, fitted.spectra, model.classes, colors)


@check_argument_types
def plot_spectrogram(recording: Recording, ax: "Axes | None" = None) -> "Axes":
    """Plot a recording's power over time and frequency, summed over the channels.

    Parameters
    ----------
    recording : Recording
        The recording to plot.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is pyplot's current axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes: the level in dB, against time in s and frequency in Hz, with a color bar.

    Raises
    ------
    ValueError
        If an argument has the wrong type.
    """
    ax, sample_count, rate = get_axis(ax), recording.samples.shape[1], recording.sample_rate
    length = min(256, max(2, sample_count // 4))
    # Each time bin averages four frames.
    starts = np.linspace(0, sample_count - length, 4 * _TIME_BIN_COUNT).astype(int).reshape(-1, 4).T
    frames = np.lib.stride_tricks.sliding_window_view(recording.samples, length, axis=1)
    level_db = _power_to_db(sum(compute_power_spectrum(channel[starts]) for channel in frames))
    max_db = float(np.quantile(level_db, 0.999))
    min_db = np.clip(np.quantile(level_db, 0.05), max_db - 70, max_db - 1)
    extent = 0, sample_count / (rate or 1), 0, (rate or 1) / 2
    image = ax.imshow(level_db.T, "magma", aspect="auto", origin="lower", extent=extent)
    image.set(interpolation="none", clim=(min_db, max_db))
    ax.figure.colorbar(image, ax=ax, label="dB", pad=0.02).outline.set_visible(False)
    ax.set(xlabel=_get_time_label(rate), ylabel=_get_frequency_label(rate))
    return ax


@check_argument_types
def plot_bands(model: Diagnoser, recording: Recording, ax: "Axes | None" = None) -> "Axes":
    """Plot the contribution (Shapley value) of each of 16 frequency bands to the diagnosis.

    Parameters
    ----------
    model : Diagnoser
        A fitted model.
    recording : Recording
        The recording to plot.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is pyplot's current axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes: percent against frequency in Hz, or a note if no band explains the diagnosis.

    Raises
    ------
    ValueError
        If an argument has the wrong type, or `model` is not fitted or rejects `recording`.
    """
    attribution = bands.compute_band_attribution(model.model, recording, model.diagnose(recording))
    return draw_band_attribution(attribution, model.sample_rate, get_axis(ax))


def draw_band_attribution(
    attribution: bands.BandAttribution | None, sample_rate: float | None, ax: "Axes"
) -> "Axes":
    """Draw the bar chart of `plot_bands` from an `attribution` that is already computed."""
    if attribution is None:
        ax.text(0.5, 0.5, "No band accounts for this verdict.", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    colors = np.where(attribution.is_dominant, RED, GRAY).tolist()
    edges, widths = attribution.edges, np.diff(attribution.edges)
    ax.bar(edges[:-1] + widths / 2, 100 * attribution.contributions, 0.92 * widths, color=colors)
    ax.set(xlabel=_get_frequency_label(sample_rate), ylabel="Contribution (%)", xmargin=0)
    return ax


@check_argument_types
def plot_confusion(scores: ClassificationMetrics, ax: "Axes | None" = None) -> "Axes":
    """Plot a confusion matrix, with each cell shaded by its fraction of the row.

    Parameters
    ----------
    scores : ClassificationMetrics
        An evaluation's `by_window` or `by_recording`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is pyplot's current axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with a row for each true class. Counts are printed for up to 20 classes.

    Raises
    ------
    ValueError
        If an argument has the wrong type.
    """
    ax, counts, class_count = get_axis(ax), scores.confusion, len(scores.classes)
    fractions = counts / np.maximum(scores.support, 1)[:, None]
    edges, names = np.arange(class_count + 1) - 0.5, list(map(_format_label, scores.classes))
    ax.pcolormesh(edges, edges, fractions, cmap="Blues", vmin=0, vmax=1.1, edgecolors="white")
    for row, column in np.argwhere(counts) if class_count <= 20 else ():
        color, size = "white" if fractions[row, column] > 0.55 else BLACK, min(9, 80 / class_count)
        ax.text(column, row, counts[row, column], ha="center", va="center", color=color, size=size)
    ax.set_xticks(range(class_count), names, rotation=35, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(class_count), names)
    ax.set(xlabel="Predicted", ylabel="True", ylim=(edges[-1], edges[0]))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def plot_features(recordings: Iterable[Recording], ax: "Axes | None" = None) -> "Axes":
    """Plot up to 1,500 windows on the first two principal components of their features.

    Parameters
    ----------
    recordings : Dataset or iterable of Recording
        The recordings. Their labels set the colors, and do not affect the projection.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is pyplot's current axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with a point for each window.

    Raises
    ------
    ValueError
        If `recordings` is empty, or its channels or units are incompatible.
    """
    ax, (X, y) = get_axis(ax), samples.sample_dataset_windows(recordings)
    features, classes = views(X).reshape(len(X), -1), sorted(set(y.tolist()))
    pc1, pc2 = _project_onto_principal_axes(features, features)
    colors = _assign_colors(classes, select_healthy_classes(classes))
    handles = [
        ax.scatter(pc1[y == label], pc2[y == label], s=9, color=color, alpha=0.7, linewidth=0)
        for label, color in zip(classes, colors, strict=True)
    ]
    return _add_legend(_label_principal_axes(ax), handles, classes)


@check_argument_types
def plot_position(model: Diagnoser, recording: Recording, ax: "Axes | None" = None) -> "Axes":
    """Plot a recording's windows among the class means, by the levels of 32 frequency bands.

    Parameters
    ----------
    model : Diagnoser
        A fitted model.
    recording : Recording
        The recording to plot.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is pyplot's current axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes: up to 100 windows and each class, on the first two principal components.

    Raises
    ------
    ValueError
        If an argument has the wrong type, or `model` is not fitted or rejects `recording`.
    """
    ax, class_count = get_axis(ax), len(model.classes)
    windows = samples.sample_recording_windows(recording, model.model.input_spec, 100)
    spectra = np.concatenate([model.model.spectra, compute_power_spectrum(windows[None])])
    band_starts = np.arange(32) * spectra.shape[-1] // 32
    levels = _power_to_db(np.add.reduceat(spectra, band_starts, axis=-1)).reshape(len(spectra), -1)
    means = np.vstack([levels[:class_count], levels[class_count:].mean(axis=0)])
    x, y = _project_onto_principal_axes(levels, means)
    handles = [
        ax.scatter(x[class_count:], y[class_count:], s=9, color=BLACK, alpha=0.5, linewidth=0)
    ]
    for k, color in enumerate(_assign_colors(model.classes, model.healthy)):
        handles.append(ax.scatter(x[k], y[k], s=110, color=color, alpha=0.8, edgecolor="white"))
    return _add_legend(_label_principal_axes(ax), handles, ["this recording", *model.classes])


@check_argument_types
def plot_sweep(sweep: Mapping[Any, ClassificationMetrics], ax: "Axes | None" = None) -> "Axes":
    """Plot the accuracy at each value of a sweep, and shade its range over the folds.

    Parameters
    ----------
    sweep : dict of number to ClassificationMetrics
        An evaluation's `noise` or `train_sizes`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is pyplot's current axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes: the accuracy by window in percent, against the equally spaced values.

    Raises
    ------
    ValueError
        If an argument has the wrong type, or `sweep` is empty.
    """
    if not sweep:
        raise ValueError("The sweep is empty. Pass noise= or train_sizes= to judder.evaluate.")
    ax, values, x = get_axis(ax), sorted(sweep), range(len(sweep))
    by_fold = np.array([100 * sweep[value].fold_accuracy for value in values])
    ax.fill_between(x, by_fold.min(axis=1), by_fold.max(axis=1), color=BLUE, alpha=0.15, lw=0)
    ax.plot(x, [100 * sweep[value].accuracy for value in values], "o-", color=BLUE)
    ax.set_xticks(x, [f"{value:g}" for value in values])
    ax.set(ylabel="Accuracy by window (%)", ylim=(0, 103))
    return ax


def _draw_spectra(
    ax: "Axes",
    input_spec: InputSpec,
    spectra: Iterable[NDArray[Any]],
    names: Sequence[str],
    colors: Sequence[str],
) -> "Axes":
    """Draw power spectra of shape (channels, bins), summed over the channels and without DC."""
    length, sample_rate, unit = input_spec.window, input_spec.sample_rate, input_spec.units[0]
    frequencies = np.arange(1, length // 2) / length * (sample_rate or 1)
    lines = []
    for power, color in zip(spectra, colors, strict=True):
        lines += ax.plot(frequencies, _power_to_db(power.sum(axis=0))[1:], color=color, lw=0.8)
    reference = f" re 1 {escape_mathtext(unit)}" if unit else ""
    ax.set(xlabel=_get_frequency_label(sample_rate), ylabel=f"Level (dB{reference})", xmargin=0)
    ax.grid(alpha=0.25)
    return _add_legend(ax, lines, names)


def _project_onto_principal_axes(rows: NDArray[Any], fit_rows: NDArray[Any]) -> NDArray[Any]:
    """Project `rows` onto the first two principal axes of `fit_rows`. Return shape (2, n)."""
    mean = fit_rows.mean(axis=0)
    # The zero row guarantees two axes even if `fit_rows` has a single row.
    axes = np.linalg.svd(np.vstack([fit_rows - mean, 0 * mean]), full_matrices=False).Vh[:2]
    return np.asarray(axes @ (rows - mean).T)


def _label_principal_axes(ax: "Axes") -> "Axes":
    ax.set(xlabel="Principal axis 1", ylabel="Principal axis 2", xticks=[], yticks=[])
    ax.margins(0.08)
    return ax


def _add_legend(ax: "Axes", handles: Sequence[Any], names: Sequence[str]) -> "Axes":
    labels = [f" {_format_label(name)}" for name in names]  # matplotlib hides "_name" labels
    ax.legend(handles[:14], labels[:14], loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.2)
    return ax


def _assign_colors(classes: Sequence[str], healthy: Sequence[str]) -> list[str]:
    """Return a color for each class. Green is reserved for the `healthy` classes."""
    faults = [label for label in classes if label not in healthy]
    return [GREEN if c in healthy else _PALETTE[faults.index(c) % len(_PALETTE)] for c in classes]


def _format_label(name: object) -> str:
    """Abbreviate `name` to 22 characters, and escape it for matplotlib."""
    text = str(name)
    return escape_mathtext(text if len(text) <= 22 else f"{text[:12]}…{text[-9:]}")


def _power_to_db(power: Any) -> NDArray[np.float64]:
    """Convert `power` to dB, with a floor 120 dB below its maximum."""
    return np.asarray(10 * np.log10(power + 1e-12 * np.max(power) + 1e-300))


def _get_time_label(sample_rate: float | None) -> str:
    return "Time (s)" if sample_rate else "Sample"


def _get_frequency_label(sample_rate: float | None) -> str:
    return "Frequency (Hz)" if sample_rate else "Cycles per sample"
