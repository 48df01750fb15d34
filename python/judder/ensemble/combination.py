"""The paper's ensemble: how its members grow, and how their outputs are combined."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg

from judder._arrays import Float64Array
from judder.backend import DeviceArray
from judder.scn.growth import MAX_NODES_PER_ROUND, NetworkBuilder
from judder.scn.member import Member
from judder.scn.model import Network
from judder.scn.settings import Settings

NCL_RIDGE = 1e-6  # per row, in negative correlation learning when penalty is not "ridge"


def grow_ensemble(
    inputs: Sequence[DeviceArray],
    targets: Float64Array,
    sample_weight: Float64Array,
    settings: Settings,
    *,
    share_residual: bool,
    combine: str,
    correlation: float,
) -> tuple[tuple[Network, ...], list[NetworkBuilder]]:
    """Grow a network on each of `inputs`, and return the networks and their builders.

    The mean of the networks' scores is the ensemble's score. `combine` and `correlation` are the
    parameters of `SCNEnsembleClassifier`.
    """
    rng, max_nodes = settings.make_generator(), settings.get_max_nodes(len(targets), len(inputs))
    options: dict[str, Any] = {"sample_weight": sample_weight, "max_nodes": max_nodes}
    builders = [
        NetworkBuilder(group, targets, settings, rng, is_classifier=True, **options).fit()
        for group in ([inputs] if share_residual else [[rows] for rows in inputs])
    ]
    members = [member for builder in builders for member in builder.members]
    networks = [network for builder in builders for network in builder.networks]
    outputs = [network.output for network in networks]
    if combine == "ncl":
        outputs = solve_negative_correlation(builders[0], members, correlation)
    elif combine == "joint":
        joint_outputs = outputs if share_residual else _refit_output_weights(builders[0], members)
        outputs = [len(members) * output for output in joint_outputs]  # the mean is then their sum
    elif share_residual:
        outputs = [_refit_output_weights(builders[0], [member])[0] for member in members]
    combined_networks = tuple(
        replace(network, output=np.ascontiguousarray(output), intercept=builders[0].intercept)
        for network, output in zip(networks, outputs, strict=True)
    )
    return combined_networks, builders


def _refit_output_weights(builder: NetworkBuilder, members: list[Member]) -> list[Float64Array]:
    """Fit one output layer on all nodes of `members` (equation 17), and split it by member."""
    solver = builder.make_solver(sum(len(member.node_indices) for member in members))
    for member in members:
        hidden = member.evaluate_candidates(*member.get_nodes(), solver).hidden
        columns = builder.backend.xp.arange(hidden.shape[1])
        for start in range(0, len(columns), MAX_NODES_PER_ROUND):
            solver.add_nodes(hidden, columns[start : start + MAX_NODES_PER_ROUND])
            solver.update_weights()
    return _split_by_member(solver.compute_weights(), members)


def solve_negative_correlation(
    builder: NetworkBuilder, members: list[Member], correlation: float
) -> list[Float64Array]:
    """Return each member's output weights βₘ by negative correlation learning.

    With g = `correlation` and M members, they minimise
    (1 - g)·Σ‖Hₘβₘ - T‖² + g·M·‖mean(Hₘβₘ) - T‖² + ridge·‖β‖².
    """
    backend, solver = builder.backend, builder.solver
    blocks = [
        member.evaluate_candidates(*member.get_nodes(), solver).hidden.T for member in members
    ]
    hidden = backend.xp.ascontiguousarray(backend.xp.concatenate(blocks), dtype=np.float64)
    gram = backend.to_host(backend.dots(hidden, hidden))
    node_members = np.repeat(np.arange(len(members)), [len(block) for block in blocks])
    gram *= (1 - correlation) * (node_members[:, None] == node_members) + correlation / len(members)
    ridge = solver.ridge if builder.settings.penalty == "ridge" else NCL_RIDGE * solver.total_weight
    gram.flat[:: len(gram) + 1] += ridge
    cross = backend.to_host(backend.dots(hidden, solver.targets))
    return _split_by_member(scipy.linalg.solve(gram, cross, assume_a="sym"), members)


def _split_by_member(weights: Float64Array, members: list[Member]) -> list[Float64Array]:
    node_counts = [len(member.node_indices) for member in members]
    return np.split(weights, np.cumsum(node_counts[:-1], dtype=int))
