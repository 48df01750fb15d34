"""The `judder screen` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from judder.cli import options, terminal

if TYPE_CHECKING:
    from judder.screening.result import Screening

_COLORS = {"healthy": None, None: "yellow"}  # by label; a fault is red


def run_screen(
    files: options.Files,
    rpm: Annotated[
        str | None,
        typer.Option("--rpm", metavar="RPM", help="The shaft's speed, or a range: 900:1800."),
    ] = None,
    bearing: Annotated[
        str | None,
        typer.Option(metavar="TYPE", help="Such as 6205, or 'outer=3.585 inner=5.415 ball=4.714'."),
    ] = None,
    sample_rate: options.SampleRate = None,
    channel: options.Channel = None,
    unit: options.Unit = None,
    decimal: options.Decimal = None,
    json: options.Json = False,
    report: options.Report = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find bearing faults by envelope analysis, without training."""
    from functools import partial

    from judder._outcomes import call_or_fail
    from judder.backend.parallel import parallel_map, use_cluster
    from judder.cli.batch import Batch
    from judder.machine.bearing import Bearing
    from judder.machine.speed import parse_speed_range
    from judder.screening.pipeline import screen_entry

    screen = partial(
        screen_entry,
        rpm=None if rpm is None else parse_speed_range(rpm),
        bearing=None if bearing is None else Bearing.parse(bearing),
        spectra=report is not None,
    )
    batch = Batch(json=json, sample_rate=sample_rate, channel=channel, unit=unit, decimal=decimal)
    entries = batch.list_entries(files)
    with use_cluster(scheduler):
        screen_or_fail = partial(call_or_fail, screen)
        for result in parallel_map(screen_or_fail, entries, description="Screening", n_jobs=jobs):
            batch.add_result(result)
    if batch.successes and not json:
        _print_screenings(batch.successes)
    if report:
        from judder.report.envelope import write_screenings

        write_screenings(report, batch.results)
    batch.exit_command()


def _print_screenings(results: Sequence["Screening"]) -> None:
    """Print a row for each result, then notes. For a single result, print its evidence too."""
    from judder.report import envelope

    colors = [_COLORS.get(result.label, "red") for result in results]
    header, rows = envelope.OVERVIEW_HEADER, map(envelope.make_overview_row, results)
    terminal.print_table(header, rows, right_aligned=header[2:], colors=colors)
    if len(results) == 1:
        (result,) = results
        terminal.print_notes([result.summary, *result.warnings])
        if result.evidence:
            terminal.print_line()
            columns, evidence_rows = envelope.EVIDENCE_HEADER, envelope.make_evidence_rows(result)
            terminal.print_table(columns, evidence_rows, right_aligned=columns[1:-1])
        return
    notes = [
        f"{result.path}: {text}"
        for result in results
        for text in (result.warnings if result.label else (result.summary, *result.warnings))
    ]
    terminal.print_notes(notes)
