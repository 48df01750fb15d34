"""The names that model files use for types and fields. Those of a released format never change.

To rename a class, change its path here. To rename a field, write it as `stored=attribute`.
"""

from pkgutil import resolve_name
from typing import Any, NamedTuple


class StoredType(NamedTuple):
    """A dataclass that a model file may hold."""

    class_path: str
    attribute_names: dict[str, str]  # by stored field name

    def import_class(self) -> Any:
        """Import on demand, so that a model loads only the modules that it uses."""
        return resolve_name(":".join(self.class_path.rsplit(".", 1)))


def _make_stored_type(class_path: str, fields: str) -> StoredType:
    pairs = (field.partition("=") for field in fields.split())
    return StoredType(class_path, {stored: name or stored for stored, _, name in pairs})


STORED_TYPES = {
    "Model": _make_stored_type(
        "judder.diagnosis.model.Model",
        "id layout=input_spec classes classifier recipe=estimator_spec novelty "
        "rules=thresholds gain silence=min_variance spectra mixed_rates "
        "rpm healthy line_masks max_healthy_clipping unreliable",
    ),
    "Layout": _make_stored_type(
        "judder.signal.framing.InputSpec", "sample_rate channels units window hop"
    ),
    "LineMask": _make_stored_type(
        "judder.diagnosis.spectral_lines.LineMask", "length edges peaks limits"
    ),
    "Novelty": _make_stored_type(
        "judder.diagnosis.novelty.prototypes.Novelty",
        "groups=feature_groups axes centres tolerance scatter owners=class_indices "
        "clipped=is_clipped widths",
    ),
    "Recipe": _make_stored_type("judder.diagnosis.classifier.EstimatorSpec", "name settings"),
    "Rules": _make_stored_type(
        "judder.diagnosis.model.DecisionThresholds",
        "opinions=effective_sample_size least_confidence=min_confidence "
        "least_live=min_live_fraction rival_factor=competitor_factor "
        "rival_margin=competitor_margin gain_slip=gain_error_db slip_margin=gain_error_margin "
        "far=max_distance least_support=min_support_fraction slip_penalty=gain_error_penalty "
        "disagreement_weight rival_exponent=competitor_exponent",
    ),
    "Mixture": _make_stored_type(
        "judder.ensemble.mixture.Mixture", "classes shape gate experts routes"
    ),
    "Expert": _make_stored_type("judder.ensemble.mixture.Expert", "projection hidden output reach"),
    "Ensemble": _make_stored_type(
        "judder.scn.model.Ensemble", "classes shape members networks vote"
    ),
    "Network": _make_stored_type(
        "judder.scn.model.Network", "centre gain weights bias output intercept"
    ),
    "Transformer": _make_stored_type(
        "judder.svit.model.Transformer",
        "classes image window levels encoder head supports support_classes",
    ),
    "Encoder": _make_stored_type(
        "judder.svit.model.Encoder", "embed positions attention merge expand contract"
    ),
}


def find_stored_name(cls: type) -> str | None:
    """Return the name under which files hold `cls`, or None if they cannot."""
    class_path = f"{cls.__module__}.{cls.__name__}"
    names = (name for name, each in STORED_TYPES.items() if each.class_path == class_path)
    return next(names, None)
