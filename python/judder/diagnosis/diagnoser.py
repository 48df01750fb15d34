"""The public interface to training, diagnosis and model files."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from judder._outcomes import Failure, call_or_fail
from judder._validation import check_integer
from judder.backend.parallel import parallel_map
from judder.diagnosis import inference, serialization
from judder.diagnosis.classifier import EstimatorSpec
from judder.diagnosis.model import Model
from judder.diagnosis.result import Diagnosis
from judder.diagnosis.sampling import as_recordings
from judder.io import Entry, Recording
from judder.io.labels import select_healthy_classes
from judder.io.recording import as_list
from judder.signal.framing import DEFAULT_WINDOW, MAX_WINDOW_LENGTH

if TYPE_CHECKING:
    from judder.diagnosis.training import Summary

_MIN_WINDOW_LENGTH = 128


class Diagnoser:
    """Learn faults from labelled recordings, and identify them in new recordings.

    It converts recordings to one sample rate and unit, cuts them into windows, classifies those
    and pools the results. A recording unlike every class is "unknown". Trained on one label, it is
    a detector that returns that label or "unknown". Threads may share a trained model.

    Parameters
    ----------
    estimator : classifier, optional
        Classifies the windows. The default is ``SCNEnsembleClassifier(random_state=0)``. Any
        scikit-learn or aeon classifier works, but only judder's own can be saved.
    window : int, default 2048
        The samples in a window, at the model's rate. At least 128.
    hop : int, optional
        The samples from one window's start to the next. The default is `window`.
    healthy : str or iterable of str, optional
        The classes that are no fault. By default their names decide, such as "normal".

    Attributes
    ----------
    summary : Summary or None
        The data used by the last `fit`. Model files do not store it.

    Raises
    ------
    ValueError
        If `estimator` is not a classifier instance, or `window` or `hop` is out of range.

    Examples
    --------
    >>> import judder
    >>> from judder.datasets import simulate
    >>> model = judder.Diagnoser().fit([simulate("healthy"), simulate("outer")])
    >>> model.diagnose(simulate("outer", seed=1)).label
    'outer'
    >>> model.diagnose(simulate("gear")).status
    'unknown'
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        window: int = DEFAULT_WINDOW,
        hop: int | None = None,
        healthy: str | Iterable[str] | None = None,
    ) -> None:
        self.window = check_integer("window", window, _MIN_WINDOW_LENGTH, MAX_WINDOW_LENGTH)
        self.hop = check_integer("hop", window if hop is None else hop, 1, MAX_WINDOW_LENGTH)
        if isinstance(estimator, type):
            raise ValueError(f"The estimator must be an instance. Pass {estimator.__name__}().")
        if not (hasattr(estimator, "fit") or isinstance(estimator, EstimatorSpec | None)):
            raise ValueError(
                f"The estimator must be a classifier, not {type(estimator).__name__}. "
                "Recordings go to fit: judder.Diagnoser().fit(recordings)."
            )
        self.estimator = estimator
        self.requested_healthy = None if healthy is None else tuple(map(str, as_list(healthy)))
        self.summary: Summary | None = None
        self._model: Model | None = None

    def fit(
        self, recordings: Iterable[Recording] | Recording, *, n_jobs: int | None = None
    ) -> Self:
        """Train on labelled recordings. Each is read once, and memory stays bounded.

        Parameters
        ----------
        recordings : Recording or iterable of Recording
            Such as the result of `read_dataset`. Sample rates, units and lengths may differ.
            Those shorter than a window are skipped, and listed in ``summary.skipped``.
        n_jobs : int, optional
            The processes that read a data set's files, as in joblib. The default follows
            ``joblib.parallel_config``, and is otherwise 1.

        Returns
        -------
        Diagnoser
            This object. If training fails, it keeps its previous model.

        Raises
        ------
        ValueError
            If a recording has no label, is constant or has incompatible channels, rate or unit,
            if a class has no complete window, or if `healthy` names no class.
        """
        from judder.diagnosis.training import train_model

        recordings = as_recordings(recordings)
        self._model, self.summary = train_model(
            recordings, self.estimator, self.window, self.hop, self.requested_healthy, n_jobs
        )
        return self

    def diagnose(self, recording: Recording) -> Diagnosis:
        """Diagnose one recording.

        Parameters
        ----------
        recording : Recording
            At least one window long. It is converted to the model's channels, unit and rate.

        Returns
        -------
        Diagnosis
            The status, the label, the signal levels and any warnings.

        Raises
        ------
        ValueError
            If the model is not trained, or `recording` is too short or cannot be converted.
        """
        return inference.diagnose_recording(self.model, recording)

    def diagnose_many(
        self, recordings: Iterable[Recording | Entry], *, n_jobs: int | None = None
    ) -> Iterator[Diagnosis | Failure]:
        """Diagnose several recordings lazily, continuing after any that fails.

        Parameters
        ----------
        recordings : iterable of Recording
            Such as the result of `read_dataset`.
        n_jobs : int, optional
            The number of processes, as in `fit`.

        Returns
        -------
        iterator of Diagnosis or Failure
            In input order. A `Failure` has the status "error", and the reason in `error`.

        Raises
        ------
        ValueError
            If the model is not trained, or `recordings` is a string or is not iterable.
        """
        items = getattr(recordings, "entries", as_recordings(recordings))
        diagnose_item = partial(call_or_fail, partial(_diagnose_item, self.model))
        return parallel_map(diagnose_item, items, description="Diagnosing", n_jobs=n_jobs)

    def describe(self) -> dict[str, Any]:
        """Describe the model's input and classes.

        Returns
        -------
        dict
            JSON-serializable: `model_id`, `classes`, `healthy`, `sample_rate` and `band` (Hz),
            `channels`, `units`, `window` and `hop` (samples), and `rpm` (the trained range).
            A value is None if the training data did not state it.

        Raises
        ------
        ValueError
            If the model is not trained.
        """
        spec = self.model.input_spec
        return {
            "model_id": self.id,
            "classes": list(self.classes),
            "healthy": list(self.healthy),
            "sample_rate": spec.sample_rate,
            "band": spec.band,
            "channels": spec.channels and list(spec.channels),
            "units": list(spec.units),
            "window": spec.window,
            "hop": spec.hop,
            "rpm": self.model.rpm and list(self.model.rpm),
        }

    def save(self, file: serialization.File) -> None:
        """Write the model, for `judder.load`.

        Parameters
        ----------
        file : str, path-like or binary file object
            A path is written atomically. It replaces only a model file or an empty file.

        Raises
        ------
        ValueError
            If the model is not trained, or its estimator is not one of judder's.
        OSError
            If the file cannot be written. The previous file is then unchanged.
        """
        serialization.save_model(self.model, file)

    @property
    def model(self) -> Model:
        """The immutable result of training. Raises ValueError before `fit`."""
        if self._model is None:
            raise ValueError("This Diagnoser is not trained. Call fit, or use judder.load.")
        return self._model

    @property
    def id(self) -> str:
        """A hash of the model's settings, training data and outputs, as 12 hex digits."""
        return self.model.id

    @property
    def classes(self) -> tuple[str, ...]:
        """The trained labels, sorted."""
        return self.model.classes

    @property
    def healthy(self) -> tuple[str, ...]:
        """The classes that are no fault, as decided in training."""
        return self.model.healthy

    @property
    def sample_rate(self) -> float | None:
        """The rate in Hz that recordings are resampled to, or None if training stated none."""
        return self.model.input_spec.sample_rate

    def __repr__(self) -> str:
        if self._model is None:
            return f"Diagnoser({self.estimator!r}, window={self.window}, hop={self.hop})"
        return f"<Diagnoser {self.id}: {', '.join(self.classes)}>"


def load(file: serialization.File) -> Diagnoser:
    """Read a model that `Diagnoser.save` wrote. No code in the file is run.

    Parameters
    ----------
    file : str, path-like or binary file object
        A model file of this or any earlier format.

    Returns
    -------
    Diagnoser
        The trained model. Its `fit` trains again with the stored settings.

    Raises
    ------
    ValueError
        If the file is missing, is not a model, is damaged or has a newer format.

    Examples
    --------
    >>> import io, judder
    >>> model, file = judder.Diagnoser().fit(judder.datasets.simulate("healthy")), io.BytesIO()
    >>> model.save(file)
    >>> judder.load(io.BytesIO(file.getvalue())).id == model.id
    True
    """
    model = serialization.load_model(file)
    spec = model.input_spec
    diagnoser = Diagnoser(model.estimator_spec, window=spec.window, hop=spec.hop)
    if model.healthy != select_healthy_classes(model.classes):
        diagnoser.requested_healthy = model.healthy
    diagnoser._model = model
    return diagnoser


def _diagnose_item(model: Model, item: Recording | Entry) -> Diagnosis:
    return inference.diagnose_recording(model, item.read() if isinstance(item, Entry) else item)
