"""The `judder diagnose` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from judder.cli import options, terminal

if TYPE_CHECKING:
    from judder.diagnosis.result import Diagnosis


def run_diagnose(
    model: options.ModelFile,
    files: options.Files,
    sample_rate: options.SampleRate = None,
    channel: options.Channel = None,
    unit: options.Unit = None,
    decimal: options.Decimal = None,
    json: options.Json = False,
    report: options.Report = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Diagnose each recording with a trained model."""
    from judder.backend.parallel import use_cluster
    from judder.cli.batch import Batch
    from judder.diagnosis.diagnoser import load

    diagnoser = load(model)
    batch = Batch(json=json, sample_rate=sample_rate, channel=channel, unit=unit, decimal=decimal)
    entries = batch.list_entries(files)
    sources = [None] * len(batch.results) + entries  # None for each path that failed to open
    with use_cluster(scheduler):
        for result in diagnoser.diagnose_many(entries, n_jobs=jobs):
            batch.add_result(result)
    if batch.successes and not json:
        print_diagnoses(batch.successes)
    if report:
        from judder.report.diagnoses import write_diagnoses

        write_diagnoses(report, diagnoser, zip(sources, batch.results, strict=True))
    batch.exit_command()


def print_diagnoses(results: Sequence["Diagnosis"]) -> None:
    """Print a table with a row for each result, then their warnings."""
    header = ["File", "Status", "Label", "Confidence", "Novelty", "RMS", "Peak", "Kurtosis", "mm/s"]
    if all(result.velocity_rms is None for result in results):
        header = header[:-1]
    rows = [_make_row(result)[: len(header)] for result in results]
    colors = [None if result.status == "known" else "yellow" for result in results]
    terminal.print_table(header, rows, right_aligned=header[3:], colors=colors)
    terminal.print_notes([f"{r.path}: {warning}" for r in results for warning in r.warnings])


def _make_row(result: "Diagnosis") -> list[str | None]:
    def format_cell(value: float | None, format_spec: str) -> str | None:
        return None if value is None else format(value, format_spec)

    # Confidence only compares the model's classes, so it is meaningless if none matches.
    confidence = None if result.status == "unknown" else result.confidence
    return [
        result.path,
        result.status,
        result.label or (result.closest and f"(closest: {result.closest})"),
        format_cell(confidence, ".1%"),
        format_cell(result.novelty, ".2f"),
        format_cell(result.rms, ".3g"),
        format_cell(result.peak, ".3g"),
        format_cell(result.kurtosis, ".1f"),
        format_cell(result.velocity_rms, ".3g"),
    ]
