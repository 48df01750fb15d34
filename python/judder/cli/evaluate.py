"""The `judder evaluate` command."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from judder.cli import options, terminal

if TYPE_CHECKING:
    from judder.evaluation.result import Evaluation

Number = TypeVar("Number", int, float)

_METAVAR = "COLUMN=VALUES"


def run_evaluate(
    data: options.Data,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="BY",
            help="A metadata column, 'recording' or 'time'; the strictest possible unless given.",
        ),
    ] = None,
    train: Annotated[
        list[str] | None, typer.Option(metavar=_METAVAR, help="Train on these, as in load=1,2.")
    ] = None,
    test: Annotated[
        list[str] | None, typer.Option(metavar=_METAVAR, help="Test on these, as in load=3.")
    ] = None,
    folds: Annotated[int, typer.Option(min=2, metavar="N", help="The maximum fold count.")] = 5,
    noise: Annotated[
        str, typer.Option(metavar="DB", help="Also test under white noise at each SNR: 10,0,-4.")
    ] = "",
    train_sizes: Annotated[
        str, typer.Option(metavar="WINDOWS", help="Also train on N windows per class: 3,10,30.")
    ] = "",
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
    """Cross-validate a model on held-out recordings."""
    from judder.backend import parallel
    from judder.diagnosis.diagnoser import Diagnoser
    from judder.evaluation import runner
    from judder.io import read_dataset
    from judder.report import tables
    from judder.report.evaluations import write_evaluation

    recordings = read_dataset(
        data, sample_rate, channel, unit=unit, decimal=decimal, label_level=label_level
    )
    terminal.print_dataset_notes(recordings.notes, json=json)
    terminal.print_skipped(recordings.skipped)
    estimator = options.make_estimator(model, device, seed)
    with parallel.use_cluster(scheduler):
        result = runner.evaluate(
            Diagnoser(estimator, window=window, hop=hop, healthy=healthy),
            recordings,
            split=split,
            train=_parse_condition(train or [], "--train"),
            test=_parse_condition(test or [], "--test"),
            folds=folds,
            noise=_parse_numbers(noise, float, "--noise"),
            train_sizes=_parse_numbers(train_sizes, int, "--train-sizes"),
            n_jobs=jobs,
        )
    if json:
        terminal.print_json(result.to_dict())
    else:
        for table in tables.make_evaluation_tables(result):
            terminal.print_table(*table, right_aligned=table.numeric_columns)
            terminal.print_line()
        print_evaluation(result)
    if report:
        write_evaluation(report, result, recordings)


def print_evaluation(evaluation: "Evaluation") -> None:
    """Print the scores, the split and the warnings."""
    for line in repr(evaluation).split("\n"):
        terminal.print_line(line)


def _parse_condition(texts: list[str], option: str) -> dict[str, list[str]]:
    """Parse the COLUMN=VALUES arguments of `option`, merging those with the same column."""
    condition: dict[str, list[str]] = {}
    for text in texts:
        column, _, values = text.partition("=")
        if not values:
            raise ValueError(f"{option} must be COLUMN=VALUES, like load=1,2, got {text!r}.")
        condition.setdefault(column.strip(), []).extend(values.split(","))
    return condition


def _parse_numbers(text: str, convert: Callable[[str], Number], option: str) -> list[Number]:
    try:
        return [convert(part) for part in text.split(",") if text]
    except ValueError:
        raise ValueError(f"{option} takes comma-separated numbers, got {text!r}.") from None
