"""The compiled CPU kernels. `_avx2` and `_avx512` have the same contents.

Call them through `judder.backend.cpu`. The headers in csrc/cpu give the shapes and the formulas.
"""

from collections.abc import Callable, Sequence
from typing import SupportsInt, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float32Array, Float64Array, IndexArray

_Float = TypeVar("_Float", bound=np.float32 | np.float64)
_Reading = TypeVar("_Reading")
_FloatArray: TypeAlias = NDArray[np.float32 | np.float64]
_QuantizedRows: TypeAlias = tuple[NDArray[np.int32], float]  # int16 pairs, and the value of 1

# machine.cpp
def instruction_sets() -> list[str]: ...
def num_threads() -> int: ...
def set_num_threads(count: int) -> None: ...

# rows.cpp
def parse_rows(
    text: str | bytes, delimiter: str, kinds: str, start: int, values: Float64Array
) -> tuple[int, int, list[int]]: ...

# features.cpp
def spectrum(windows: _FloatArray) -> Float32Array: ...
def stft(windows: _FloatArray, segment: int, hop: int) -> Float32Array: ...
def views(
    windows: _FloatArray,
    taper: Float32Array,
    bands: IndexArray,
    segment: int,
    hop: int,
    ranks: IndexArray,
) -> Float32Array: ...

# envelope.cpp
def envelope_power(
    signal: _FloatArray,
    centre: float,
    scale: float,
    starts: IndexArray,
    length: int,
    size: int,
    bands: IndexArray,
    plain: Float32Array,
    envelopes: Float32Array,
) -> None: ...
def measure_lines(
    lines: Float32Array,
    scale: Float32Array,
    block: int,
    floor: Float32Array,
    prominence: Float32Array,
) -> None: ...
def find_trains(
    depth: Float32Array,
    floor: Float32Array,
    prominence: Float32Array,
    whitened: Float32Array,
    gates: Float64Array,
    least: float,
    trains: Float64Array,
) -> None: ...

# resample.cpp
def resample(
    signal: Float64Array, taps: Float64Array, down: int, first: int, count: int
) -> Float64Array: ...
def moments(windows: _FloatArray) -> Float64Array: ...
def measure_windows(
    signal: _FloatArray, starts: Sequence[int], length: int
) -> tuple[Float64Array, IndexArray]: ...
def centre(windows: _FloatArray, gain: Float64Array) -> tuple[Float32Array, Float64Array]: ...

# verdicts.cpp
def evidence(
    views: Float32Array,
    groups: IndexArray,
    probabilities: Float64Array,
    variance: Float64Array,
    silence: Float64Array,
) -> tuple[Float64Array, NDArray[np.bool_]]: ...
def judge(
    evidence: Float64Array, prototypes: object, rules: object
) -> tuple[IndexArray, IndexArray, Float64Array, Float64Array, Float64Array, Float64Array]: ...

# stream.cpp
STREAM_STATE_SIZE: int

def join_chunks(chunks: Sequence[_FloatArray], out: _FloatArray, start: int) -> bool: ...
def make_stream_reader(
    prototypes: Sequence[object],
    rules: object,
    is_healthy: Sequence[bool],
    is_unreliable: Sequence[bool],
    alarm: Sequence[float],
    sensor_alarm: Sequence[float],
    window_length: int,
    windows_per_segment: int,
    min_clipped_fraction: float,
    max_healthy_clipping: float,
    max_magnitude: float,
    reading_type: type[_Reading],
    statuses: tuple[str, ...],
    classes: tuple[object, ...],
    model_id: str,
) -> Callable[..., list[_Reading]]: ...
def decide_status(
    status: int,
    novelty: float,
    is_healthy: bool,
    is_unreliable: bool,
    speed_novelty: float,
    line_novelty: float,
    may_have_fault: bool,
) -> tuple[int, float]: ...
def classify_part(
    status: IndexArray, closest: IndexArray, confidence: Float64Array, novelty: Float64Array
) -> IndexArray: ...

# segments.cpp
def measure_segments(
    segments: _FloatArray,
    edges: IndexArray,
    limits: Float32Array,
    min_prominence: float,
    max_magnitude: float,
    low_bin_count: int,
) -> tuple[Float32Array, Float64Array, Float32Array]: ...

# network.cpp
def uniform_weights(seed: int, scale: float, count: int, feature_count: int, /) -> Float32Array: ...
def pair_weights(
    rows: Float32Array, pairs: IndexArray, scale: float, floor: float, /
) -> Float32Array: ...
def bilinear_weights(left: Float32Array, right: Float32Array, /) -> Float32Array: ...
def centred_bias(
    rows: Float32Array, pairs: IndexArray, weights: Float32Array, /
) -> Float32Array: ...
def evaluate(
    rows: Float32Array,
    row_factors: Float32Array,
    weights: Float32Array,
    bias: Float32Array,
    residual: Float64Array,
    /,
) -> tuple[Float32Array, Float64Array, Float64Array]: ...
def coarsen(values: Float32Array, /) -> _QuantizedRows: ...
def estimate(
    rows: _QuantizedRows,
    row_factors: Float32Array,
    weights: Float32Array,
    bias: Float32Array,
    residual: Float64Array,
    /,
) -> tuple[Float32Array, Float64Array, Float64Array]: ...
def prepare(
    centre: Float64Array,
    gain: Float64Array,
    weights: Float32Array,
    bias: Float32Array,
    output: Float64Array,
    intercept: Float64Array,
    /,
) -> tuple[Float64Array, Float64Array, Float32Array, Float64Array, Float64Array]: ...
def rescale(rows: _FloatArray, centre: Float64Array, gain: Float64Array) -> Float32Array: ...
def predict(
    rows: _FloatArray,
    centre: Float64Array,
    gain: Float64Array,
    lines: Float32Array,
    output: Float64Array,
    intercept: Float64Array,
) -> Float64Array: ...

# fitting.cpp
def empty(row_count: int, column_count: int, /) -> Float64Array: ...
def dots(left: Float64Array, right: Float64Array, /) -> Float64Array: ...
def subtract_product(out: Float64Array, factors: Float64Array, rows: Float64Array) -> None: ...
def gather(hidden: Float32Array, columns: IndexArray, out: Float64Array) -> None: ...
def select(
    cross: Float64Array,
    norms: Float64Array,
    gram: Float64Array | None,
    energy: Float64Array,
    contractions: Float64Array,
    every_output: bool,
    node_count: int,
    target_error: float,
    max_count: int,
    /,
) -> IndexArray: ...
def extend(
    basis: Float64Array,
    overlap: Float64Array,
    ridge: float,
    residual: Float64Array,
    energy: Float64Array,
    errors: Float64Array,
) -> None: ...
def descend(
    gram: Float64Array,
    cross: Float64Array,
    energy: Float64Array,
    alpha: float,
    sweeps: int,
    weights: Float64Array,
) -> Float64Array: ...

# experts.cpp
def consultant(
    gate: Sequence[Float32Array],
    experts: Sequence[Sequence[Float32Array]],
    routes: Sequence[Sequence[int]],
    /,
) -> Callable[[Float32Array], Float64Array]: ...

# reductions.cpp
def add_noise(
    windows: Float32Array,
    seed: int,
    amounts: Float32Array,
    shapes: Float32Array,
    ratio: Float64Array,
) -> Float32Array: ...
def means(
    rows: NDArray[_Float], labels: IndexArray, weights: Float32Array, count: int
) -> NDArray[_Float]: ...
def log_partition(
    scores: Float32Array, prior: Float64Array, share: Float32Array, weights: Float64Array
) -> tuple[float, Float64Array]: ...

# landmarks.cpp
def compute_sketch(signal: _FloatArray) -> NDArray[np.uint64]: ...
def find_matches(
    words: NDArray[np.uint64],
    tracks: IndexArray,
    min_overlap: SupportsInt,
    window: SupportsInt,
    max_error_rate: float,
) -> IndexArray: ...

# svit.cpp
def mean_dkld(
    logits: NDArray[_Float], targets: NDArray[_Float], gradient: NDArray[_Float]
) -> float: ...
def attend(projected: Float32Array, wanted: int) -> Float32Array: ...
def attend_backward(
    projected: Float32Array, upstream: Float32Array, gradient: Float32Array
) -> None: ...
def encode(
    patches: Float32Array,
    embed: Float32Array,
    positions: Float32Array,
    attention: Float32Array,
    merge: Float32Array,
    expand: Float32Array,
    contract: Float32Array,
) -> Float32Array: ...
