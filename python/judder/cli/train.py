"""The `judder train` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from judder.cli import evaluate, options, terminal

if TYPE_CHECKING:
    from judder.diagnosis.diagnoser import Diagnoser


def run_train(
    data: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    sample_rate: options.SampleRate = None,
    channel: options.Channel = None,
    unit: options.Unit = None,
    decimal: options.Decimal = None,
    label_level: options.LabelLevel = None,
    model: options.Model = options.ModelKind.default,
    device: options.Device = options.DeviceName.cpu,
    window: options.Window = 2048,
    hop: options.Hop = None,
    healthy: options.Healthy = None,
    seed: options.Seed = 0,
    json: options.Json = False,
    report: options.Report = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Train a model on labelled recordings. A single label gives an anomaly detector."""
    from dataclasses import replace

    from judder.backend.parallel import use_cluster
    from judder.diagnosis.diagnoser import Diagnoser
    from judder.diagnosis.serialization import MODEL_FILE
    from judder.evaluation import metadata, runner
    from judder.io import read_dataset
    from judder.io.output_files import check_outputs
    from judder.report.page import REPORT_FILE

    check_outputs((output, MODEL_FILE), (report, REPORT_FILE))
    dataset = read_dataset(
        data, sample_rate, channel, unit=unit, decimal=decimal, label_level=label_level
    )
    terminal.print_dataset_notes(dataset.notes, json=json)
    recordings = replace(dataset, entries=metadata.cache_readers(dataset.entries))
    estimator = options.make_estimator(model, device, seed)
    diagnoser = Diagnoser(estimator, window=window, hop=hop, healthy=healthy)
    with use_cluster(scheduler):
        diagnoser.fit(recordings, n_jobs=jobs)
        try:
            evaluation = runner.evaluate(diagnoser, recordings, first_fold_only=True, n_jobs=jobs)
        except ValueError as error:
            evaluation = None
            terminal.print_error(f"nothing could be held out to test the model. {error}")
    diagnoser.save(output)  # last, so that an interruption leaves the old file
    if json:
        assert diagnoser.summary
        fields = {"path": str(output), **diagnoser.describe(), **diagnoser.summary.to_dict()}
        terminal.print_json(fields | {"held_out": evaluation and evaluation.to_dict()})
    else:
        print_training_summary(diagnoser, output)
        if evaluation:
            terminal.print_line()
            evaluate.print_evaluation(evaluation)
    if report:
        from judder.report.evaluations import write_training

        write_training(report, diagnoser, evaluation, recordings)


def print_training_summary(diagnoser: "Diagnoser", output: Path) -> None:
    """Print the training set's size, the skipped files, the healthy classes and the model's id."""
    from judder.report.tables import make_training_table

    summary = diagnoser.summary
    assert summary
    header, rows = make_training_table(summary)
    terminal.print_table(header, rows, right_aligned=header[1:])
    terminal.print_line()
    for skipped in summary.skipped:
        terminal.print_line(f"Skipped {skipped.path}: {skipped.reason}.")
    for note in summary.notes:
        terminal.print_line(note)
    terminal.print_line(
        f"Healthy: {', '.join(diagnoser.healthy)}. Any other verdict raises an alarm."
        if diagnoser.healthy
        else "No class is healthy, so each raises an alarm. If one is, pass --healthy."
    )
    description = diagnoser.model.input_spec.describe()
    terminal.print_line(f"Saved {output} (model {diagnoser.id}): {description}.")
