"""The SCN paper's baselines with random hidden weights, on judder's engine. Labels start at 0."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.special import expit

from judder import SCNClassifier
from judder.ensemble.combination import solve_negative_correlation
from judder.scn.growth import MAX_NODES_PER_ROUND, NetworkBuilder
from judder.scn.least_squares import MIN_RIDGE

MEMBER_COUNT = 3  # as in the paper's own ensemble


class NNRW(NetworkBuilder):
    """Admits every candidate, with weights and bias uniform on [-1, 1]. On images it is NNRW2D."""

    def _grow_networks(self):
        (member,) = self.members
        weights = self._draw_weights(member)
        bias = self.rng.uniform(-1, 1, len(weights)).astype(np.float32)
        pool = member.evaluate_candidates(weights, bias, self.solver)
        round_starts = range(MAX_NODES_PER_ROUND, len(bias), MAX_NODES_PER_ROUND)
        for nodes in np.split(np.arange(len(bias)), round_starts):
            member.admit_candidates(pool, nodes, self.solver)

    def _draw_weights(self, member):
        return member.draw_candidates("uniform", 1.0, self.max_nodes, self.solver, self.rng)[0]


class RVFL(NNRW):
    """Adds the direct link: one node per input, in the linear range of the sigmoid.

    A constant node cancels their offsets.
    """

    def make_solver(self, capacity):
        return super().make_solver(capacity + self.members[0].rows.shape[1] + 1)

    def _draw_weights(self, member):
        inputs = member.rows.shape[1]
        link = 0.01 * np.eye(inputs + 1, inputs, dtype=np.float32)
        return np.vstack([super()._draw_weights(member), link])


@dataclass
class SingleNetwork:
    """One network from `builder_type`, with the node count of `SCNClassifier.paper()`."""

    builder_type: type
    seed: int

    def fit(self, X, y):
        self.networks = self._train_builders(X, y, network_count=1, ensemble_size=1)[0].networks
        (self.model_,) = self.networks
        return self

    def predict(self, X):
        return sum(_compute_scores(network, X) for network in self.networks).argmax(axis=1)

    def _train_builders(self, X, y, network_count, ensemble_size, rows=slice(None)):
        settings = SCNClassifier.paper(random_state=self.seed)
        rng, node_count = settings.make_generator(), settings.get_max_nodes(len(X), ensemble_size)
        inputs, targets = X[rows], np.eye(y.max() + 1)[y[rows]]
        return [
            self.builder_type([inputs], targets, settings, rng, max_nodes=node_count).fit()
            for _ in range(network_count)
        ]


class DecorrelatedEnsemble(SingleNetwork):
    """Members refitted by negative correlation learning: DNNE of RVFLs, and SCNE of SCNs."""

    def fit(self, X, y):
        builders = self._train_builders(X, y, MEMBER_COUNT, MEMBER_COUNT)
        outputs = solve_negative_correlation(
            builders[0], [builder.members[0] for builder in builders], 0.5
        )
        self.networks = [
            replace(builder.networks[0], output=np.ascontiguousarray(output))
            for builder, output in zip(builders, outputs, strict=True)
        ]
        return self


class RNNE(SingleNetwork):
    """Trains 2 × MEMBER_COUNT networks, and selects half greedily by error on a held-out 10%."""

    def fit(self, X, y):
        is_held_out = np.random.default_rng(self.seed).permutation(len(X)) < len(X) // 10
        pool = [
            builder.networks[0]
            for builder in self._train_builders(X, y, 2 * MEMBER_COUNT, MEMBER_COUNT, ~is_held_out)
        ]
        errors = {
            network: _compute_scores(network, X[is_held_out]) - np.eye(y.max() + 1)[y[is_held_out]]
            for network in pool
        }
        self.networks, total_error = [], 0
        for _ in range(MEMBER_COUNT):
            self.networks.append(
                min(errors, key=lambda network: np.linalg.norm(total_error + errors[network]))
            )
            total_error += errors.pop(self.networks[-1])
        return self


def predict_by_node_count(network, train, test, counts):
    """Return, for each of `counts`, the labels of `test` from that many nodes, refitted on `train`.

    A sequential search does not depend on its final node count, so one fit serves every count.
    """
    (X, y), max_count = train, max(counts)

    def compute_hidden_outputs(rows):
        scaled = (rows.reshape(len(rows), -1) - network.centre) * network.gain
        return expit(scaled @ network.weights[:max_count].T + network.bias[:max_count])

    augmented = np.hstack([compute_hidden_outputs(X), np.eye(y.max() + 1)[y]])
    ridge = np.sqrt(MIN_RIDGE * len(X)) * np.eye(max_count, augmented.shape[1])
    (factor,) = qr(np.vstack([augmented, ridge]), mode="r")
    outputs = compute_hidden_outputs(test)
    weights = {n: solve_triangular(factor[:n, :n], factor[:n, max_count:]) for n in counts}
    return {n: (outputs[:, :n] @ weights[n]).argmax(axis=1) for n in counts}


def _compute_scores(network, X):
    return network.compute_scores(X.reshape(len(X), -1))
