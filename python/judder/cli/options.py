"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import judder


class ModelKind(StrEnum):
    default = "default"
    paper = "paper"
    svit = "svit"


class DeviceName(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


Data = Annotated[Path, typer.Argument(help="A directory of label directories, or a manifest.")]
Files = Annotated[list[Path], typer.Argument(help="Recordings, directories or manifests.")]
ModelFile = Annotated[Path, typer.Argument(help="A model from judder train.")]
SampleRate = Annotated[
    str | None,
    typer.Option(
        metavar="HZ",
        help="For files that state none: a number or 'unknown'. 25600! overrides a file's.",
    ),
]
Channel = Annotated[
    str | None, typer.Option(metavar="NAMES", help="The channels to read, such as DE, x,y or 0.")
]
Unit = Annotated[
    str | None,
    typer.Option("--unit", metavar="UNIT", help="For files that don't state theirs: g, m/s2, ..."),
]
Decimal = Annotated[
    str | None, typer.Option(metavar="MARK", help="The decimal mark of ambiguous text: , or .")
]
LabelLevel = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="The directory level of the labels, from 1; inferred unless given."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines instead of a table.")]
Model = Annotated[
    ModelKind, typer.Option(help="judder's own ensemble, the SCN paper's, or the Siamese ViT.")
]
Window = Annotated[int, typer.Option(metavar="SAMPLES", help="The length of a window.")]
Hop = Annotated[
    int | None, typer.Option(metavar="SAMPLES", help="The window step; one window by default.")
]
Healthy = Annotated[
    list[str] | None, typer.Option(metavar="LABEL", help="A healthy class; repeat it for several.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The random seed of training.")]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", help="Worker processes; -1 for one per core.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]


def _check_device(device: DeviceName) -> DeviceName:
    from judder.backend import get_backend

    get_backend(device.value)  # raises for a missing dependency before any file is read
    return device


Device = Annotated[DeviceName, typer.Option(help="Where to train.", callback=_check_device)]


def _check_report(path: Path | None) -> Path | None:
    from judder.report.page import check_report_path

    if path is not None:
        check_report_path(path)
    return path


Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a report.", callback=_check_report)
]


def make_estimator(model: ModelKind, device: DeviceName, seed: int) -> Any:
    """Return the unfitted estimator that --model, --device and --seed select."""
    from judder.diagnosis.classifier import EstimatorSpec

    if (model, device) == (ModelKind.default, DeviceName.cpu):
        return EstimatorSpec.default(seed)
    parameters: dict[str, Any] = {"device": device.value, "random_state": seed}
    if model == ModelKind.svit:
        return judder.SViTClassifier(**parameters)
    ensemble = judder.SCNEnsembleClassifier
    return ensemble.paper(**parameters) if model == ModelKind.paper else ensemble(**parameters)
