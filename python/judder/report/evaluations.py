"""The HTML reports of `judder train` and `judder evaluate`."""

from collections.abc import Iterable

from judder._validation import check_argument_types
from judder.diagnosis.diagnoser import Diagnoser
from judder.evaluation.result import Evaluation
from judder.io import Recording
from judder.report import plots, tables
from judder.report.page import OutputPath, Page


@check_argument_types
def write_evaluation(
    path: OutputPath, evaluation: Evaluation, recordings: Iterable[Recording]
) -> None:
    """Write an HTML report of an evaluation: its scores, split, warnings, sweeps and errors.

    Parameters
    ----------
    path : str or path-like
        The output file, ending in .html or .htm. Only an empty file or a report is replaced.
    evaluation : Evaluation
        The result of `judder.evaluate`.
    recordings : Dataset or iterable of Recording
        The evaluated recordings, for the feature plot.

    Raises
    ------
    ValueError
        If an argument has the wrong type, or `path` cannot be written or holds another file.
    """
    page = Page("Model evaluation")
    _add_evaluation(page, evaluation, recordings)
    page.write_html(path)


@check_argument_types
def write_training(
    path: OutputPath,
    model: Diagnoser,
    evaluation: Evaluation | None,
    recordings: Iterable[Recording],
) -> None:
    """Write an HTML report of a trained model: its evaluation, training set and class spectra.

    Parameters
    ----------
    path : str or path-like
        The output file, ending in .html or .htm. Only an empty file or a report is replaced.
    model : Diagnoser
        The fitted model.
    evaluation : Evaluation or None
        The result of `judder.evaluate` on `recordings`, or None if nothing was held out.
    recordings : Dataset or iterable of Recording
        The training recordings, for the feature plot.

    Raises
    ------
    ValueError
        If an argument has the wrong type, or `path` cannot be written or holds another file.
    """
    page = Page(f"Training of model {model.id}")
    if evaluation:
        _add_evaluation(page, evaluation, recordings)
    else:
        page.add_verdict("Trained, but not tested", "No recordings were held out.", "uncertain")
    page.add_heading("The training set")
    description = model.model.input_spec.describe()
    page.add_paragraphs(f"The saved model was trained with nothing held out: {description}.")
    if summary := model.summary:
        page.add_warnings(f"Skipped {item.path}: {item.reason}." for item in summary.skipped[:20])
        page.add_paragraphs(*summary.notes)
        page.add_table(*tables.make_training_table(summary), half_width=True)
    with page.add_figure("Spectra", "The mean of each class.", height=3.2) as ax:
        plots.plot_class_spectra(model, ax)
    page.write_html(path)


def _add_evaluation(page: Page, evaluation: Evaluation, recordings: Iterable[Recording]) -> None:
    headline, detail = evaluation.summary
    page.add_verdict(headline.removesuffix("."), detail)
    page.add_paragraphs(*evaluation.explanation)
    page.add_warnings(evaluation.warnings)
    page.add_paragraphs(*getattr(recordings, "notes", ()))
    with page.add_figure("Confusion", "Held-out windows.", half_width=True, height=3.6) as ax:
        plots.plot_confusion(evaluation.by_window, ax)
    with page.add_figure("Features", "Each dot is a window.", half_width=True, height=3.6) as ax:
        plots.plot_features(recordings, ax)
    page.add_heading("Scores")
    for table in tables.make_score_tables(evaluation):
        page.add_table(*table, half_width=True)
    for sweep, table in tables.make_sweep_tables(evaluation):
        title = "Under white noise" if sweep is evaluation.noise else "With less training data"
        with page.add_figure(title, "Shading spans the folds.", half_width=True, height=2.2) as ax:
            plots.plot_sweep(sweep, ax).set_xlabel(table.header[0])
        page.add_table(*table, half_width=True)
    for header, rows in tables.make_error_tables(evaluation):
        page.add_heading("Recordings with a wrong label or none")
        page.add_table(header, rows, ["fault" if r[1] == "wrong" else "uncertain" for r in rows])
