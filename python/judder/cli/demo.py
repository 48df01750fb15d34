"""The `judder demo` command."""

import io
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from judder.cli import diagnose, terminal, train

if TYPE_CHECKING:
    from judder.io import Recording

_TRAINING_CLASSES = "healthy", "inner", "outer", "ball"


def run_demo(
    directory: Annotated[Path, typer.Argument(help="The output directory.")] = Path("judder-demo"),
) -> None:
    """Simulate a machine, train on it, and diagnose new recordings of it."""
    from dataclasses import replace

    from judder.cli.demo_directory import DemoDirectory
    from judder.datasets.simulator import simulate
    from judder.diagnosis.classifier import EstimatorSpec
    from judder.diagnosis.diagnoser import Diagnoser
    from judder.io import Dataset, Entry, read

    demo_directory = DemoDirectory(directory)
    train_directory, test_directory = directory / "recordings", directory / "new"
    model_path = directory / "pump.judder"
    terminal.print_line("Simulating a pump with bearing faults. All of this data is simulated.")
    contents: dict[Path, bytes] = {}
    entries = []  # not read_dataset, which would include recordings that a user added
    for fault in _TRAINING_CLASSES:
        for seed, (rpm, severity) in enumerate([(1750, 0.8), (1772, 1.0), (1797, 1.2)], 1):
            recording = simulate(fault, duration=3, rpm=rpm, severity=severity, seed=seed)
            path = train_directory / fault / f"{seed}.csv"
            contents[path] = _format_csv(recording)
            entries.append(Entry(str(path), fault))
    unseen = {
        test_directory / f"{fault}.csv": simulate(fault, seed=10) for fault in _TRAINING_CLASSES
    }
    unseen[test_directory / "untaught-gear.csv"] = simulate("gear", seed=10)
    unseen[test_directory / "dead-sensor.csv"] = replace(recording, samples=0 * recording.samples)
    contents |= {path: _format_csv(recording) for path, recording in unseen.items()}
    demo_directory.write_files(contents, model_path)

    terminal.print_line()
    # The same bytes as the `judder train` suggested below writes, so a later demo may replace them.
    entries.sort(key=lambda entry: entry.path)
    diagnoser = Diagnoser(EstimatorSpec.default()).fit(Dataset(entries))
    diagnoser.save(model_content := io.BytesIO())
    demo_directory.write_files({model_path: model_content.getvalue()})
    train.print_training_summary(diagnoser, model_path)
    terminal.print_line()
    terminal.print_line("Test recordings, each named for its simulated condition:")
    diagnose.print_diagnoses([diagnoser.diagnose(read(path)) for path in unseen])
    terminal.print_line()
    terminal.print_line("Try the other commands on these files:")
    for arguments in (
        ["inspect", train_directory],
        ["train", train_directory, "-o", model_path],
        ["evaluate", train_directory],
        ["diagnose", model_path, test_directory, "--report", directory / "report.html"],
        ["screen", test_directory / "outer.csv", "--rpm", 1772, "--bearing", 6205],
    ):
        terminal.print_line(f"  judder {shlex.join(map(str, arguments))}")


def _format_csv(recording: "Recording") -> bytes:
    period = 1 / (recording.sample_rate or 1)
    rows = (f"{i * period:.7f},{x:.5f}\n" for i, x in enumerate(recording.samples[0].tolist()))
    return ("time (s),acceleration (g)\n" + "".join(rows)).encode()
