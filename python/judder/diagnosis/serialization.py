"""Model files: an .npz of plain arrays, and a JSON header that describes their structure.

Loading runs no code. A file can only name the dataclasses in `STORED_TYPES`, which check their own
shapes, and every member of the archive carries a checksum. docs/model-files.md gives the format,
and the rules that keep old files readable.
"""

import io
import json
import logging
import os
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from judder.diagnosis.model import Model
from judder.diagnosis.spectral_lines import convert_mean_spectra
from judder.diagnosis.stored_names import STORED_TYPES, find_stored_name
from judder.io.labels import select_healthy_classes
from judder.io.output_files import FileKind, replace_file
from judder.io.reader import require_existing_path
from judder.signal.levels import compute_max_healthy_clipping

logger = logging.getLogger(__name__)

File = str | os.PathLike[str] | IO[bytes]

VERSION = 2


class ModelFileError(ValueError):
    """The file is not a model, is damaged, or comes from a newer judder."""


def is_model_file(path: Path) -> bool:
    """Return whether the file starts as a model of any format does. The rest may be damaged."""
    with path.open("rb") as file:
        start = file.read(512)
    # A zip archive's first member name begins at byte 30.
    return start.startswith(b"header.npy", 30) and b'{"format": "judder"' in start


MODEL_FILE = FileKind("a judder model", is_model_file)


def save_model(model: Model, file: File) -> None:
    """Write `model`, atomically to a path. Only a writable model or empty file is replaced."""
    arrays: dict[str, Any] = {}
    header = {"format": "judder", "version": VERSION, "model": _encode_node(model, arrays)}
    content = io.BytesIO()
    np.savez(content, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    if isinstance(file, str | os.PathLike):
        replace_file(file, content.getvalue(), MODEL_FILE)
    elif hasattr(file, "write") and not isinstance(file, io.TextIOBase):
        file.write(content.getvalue())
    else:
        raise ValueError(f"save takes a path or a binary file object, not {type(file).__name__}.")


def load_model(file: File) -> Model:
    """Read and check a model. Any defect in the file raises `ModelFileError`."""
    if isinstance(file, str | os.PathLike):
        with require_existing_path(file).open("rb") as binary_file:
            return load_model(binary_file)
    if not hasattr(file, "read") or not isinstance(start := file.read(2), bytes):
        raise ValueError(f"load takes a path or a binary file object, not {type(file).__name__}.")
    name = getattr(file, "name", "The model file")
    if start != b"PK":
        raise ModelFileError(f"{name} is not a judder model. `judder train` makes one.")
    try:
        model = _parse_model(start + file.read(), name)
    except (ModelFileError, ImportError):
        raise
    except Exception as error:  # damage surfaces as nearly any type in zipfile, NumPy and json
        raise ModelFileError(
            f"{name} is damaged or cut short ({str(error)[:200].rstrip('.')}). "
            "Copy it again, or retrain the model."
        ) from error
    logger.info("Loaded model %s from %s", model.id, name)
    return model


def _parse_model(content: bytes, name: object) -> Model:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        if "header.npy" not in archive.namelist():
            raise ModelFileError(f"{name} is not a judder model, or is damaged: it has no header.")
        declared_size = sum(member.file_size for member in members)
        if declared_size > len(content) or any(member.compress_type for member in members):
            raise ValueError("it declares more data than it holds")
        contents = {m.filename.removesuffix(".npy"): archive.read(m) for m in members}
    arrays = {key: np.load(io.BytesIO(data), allow_pickle=False) for key, data in contents.items()}
    header = json.loads(arrays["header"].tobytes())
    if header["version"] > VERSION:
        raise ModelFileError(
            f"{name} is in model format {header['version']}, from a newer judder; this one reads "
            f"up to format {VERSION}. Upgrade judder."
        )
    if header["version"] == 1:
        _upgrade_format_1(header["model"]["fields"], arrays)
    model = _decode_node(header["model"], arrays)
    if not isinstance(model, Model):
        raise ValueError("it holds no model")
    # Parts that are each valid can still be incompatible, so score one window.
    shape = 1, model.input_spec.n_channels, model.input_spec.window
    test_window = np.sin(np.arange(np.prod(shape)) ** 1.5).reshape(shape) / model.gain[:, None]
    verdict = model.compute_verdicts(model.score_windows(test_window).evidence)
    if not np.isfinite(verdict.probabilities).all() or np.isnan(verdict.novelty).any():
        raise ValueError("its weights are not finite")
    return model


def _upgrade_format_1(model_fields: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
    """Derive the fields that format 1 lacks from the class names and the mean spectra."""
    model_fields["healthy"] = list(select_healthy_classes(model_fields["classes"]))
    model_fields["max_healthy_clipping"] = compute_max_healthy_clipping()
    spectra, input_spec = _decode_node([model_fields["spectra"], model_fields["layout"]], arrays)
    model_fields["line_masks"] = [convert_mean_spectra(spectra, input_spec.window)]


def _encode_node(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """Return `value` as a node of the JSON header, and add its arrays to `arrays`."""
    if isinstance(value, np.ndarray):
        key = f"array{len(arrays)}"
        arrays[key] = value.astype(str) if value.dtype.hasobject else value
        return {"array": key}
    if isinstance(value, tuple):
        return [_encode_node(item, arrays) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if not (type_name := find_stored_name(type(value))):
        raise ValueError(
            f"A model made with {type(getattr(value, 'estimator', value)).__name__} cannot be "
            "saved, as model files hold no code. Use SCNEnsembleClassifier or SViTClassifier."
        )
    names = STORED_TYPES[type_name].attribute_names
    fields = {stored: _encode_node(getattr(value, name), arrays) for stored, name in names.items()}
    return {"type": type_name, "fields": fields}


def _decode_node(node: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(node, list):
        return tuple(_decode_node(item, arrays) for item in node)
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return arrays[node["array"]]
    if node["type"] not in STORED_TYPES:
        raise ValueError(f"it names the unknown type {node['type']!r}")
    stored_type = STORED_TYPES[node["type"]]
    names = stored_type.attribute_names
    values = {names[key]: _decode_node(item, arrays) for key, item in node["fields"].items()}
    return stored_type.import_class()(**values)
