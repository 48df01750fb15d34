"""Sections 2 and 3 of the SCN ensemble paper in plain float64 NumPy. Rows are observations."""

import numpy as np
from scipy.special import expit, softmax

SCALES = (0.5, 1, 5, 30, 50, 100)
CONTRACTIONS = (0.9, 0.99, 0.999, 0.9999, 0.99999)


def rescale_features(X):
    """Map each feature to [-1, 1]."""
    X = np.asarray(X, np.float64)
    low, high = X.min(axis=0), X.max(axis=0)
    return (2 * X - low - high) / np.where(high > low, high - low, np.inf)


def compute_hidden(X, weights, bias):
    """Equation 3, for (nodes, features) weights."""
    return expit(np.asarray(X, np.float64) @ np.asarray(weights, np.float64).T + bias)


def compute_bilinear_hidden(images, left, right, bias):
    """Equation 10, for a u in each row of `left` and a v in each row of `right`."""
    images = np.asarray(images, np.float64)
    return expit(np.einsum("ci,nij,cj->nc", left, images, right, optimize=True) + bias)


def compute_xi(residual, H, r, node_number):
    """Equation 4, (outputs, candidates), for the node numbered `node_number` from 1."""
    mu = (1 - r) / (node_number + 1)
    energy = (residual**2).sum(axis=0)[:, None]
    return (residual.T @ H) ** 2 / (H**2).sum(axis=0) - (1 - r - mu) * energy


def select_candidate(residual, H, node_number, inequality="each"):
    """Return the candidate with the largest Σξ that passes equation 5 at the lowest r, or None."""
    for r in CONTRACTIONS:
        values = compute_xi(residual, H, r, node_number)
        total = values.sum(axis=0)
        is_admissible = (values >= 0).all(axis=0) if inequality == "each" else total >= 0
        if is_admissible.any():
            return int(np.where(is_admissible, total, -np.inf).argmax())
    return None


def make_uniform_sampler(X, rng, count=100):
    """Return a sampler for `grow_network`: weights on [-λ, λ], and the bias of equation 8."""

    def draw_candidates(scale):
        weights = rng.uniform(-scale, scale, (count, X.shape[1]))
        return weights, -(weights * X[rng.integers(len(X), size=count)]).sum(axis=1)

    return draw_candidates


def make_pair_nodes(X, pairs, scale, floor):
    """Weights and biases of nodes that point from one row to another, centred between them."""
    first, second = (X[rows].astype(np.float64) for rows in pairs)
    weights = scale * (first - second) / (((first - second) ** 2).sum(axis=1)[:, None] + floor)
    return weights, -(weights * (first + second)).sum(axis=1) / 2


def predict_mixture(mixture, rows):
    """Return the default model's probabilities, evaluating every expert on every row."""

    def apply_affine(x, matrix):
        return x.astype(np.float64) @ matrix[:-1] + matrix[-1]

    def evaluate_expert(expert):
        projected = apply_affine(rows, expert.projection)
        linear_logits, z = np.split(projected, [expert.output.shape[1]], axis=1)
        u = z[:, z.shape[1] - len(expert.reach) + 1 :]
        excess_distances = apply_affine(u, expert.reach) + (u * u).sum(axis=1)[:, None]
        H = expit(apply_affine(z, expert.hidden))
        return linear_logits + apply_affine(H, expert.output), (excess_distances <= 0).any(axis=1)

    route_indices = evaluate_expert(mixture.gate)[0].argmax(axis=1)
    expert_outputs = [evaluate_expert(expert) for expert in mixture.experts]
    selected_logits = np.empty((len(rows), len(mixture.classes)))
    for route_index, route in enumerate(mixture.routes):
        for step, index in enumerate(reversed(route)):
            logits, is_in_distribution = expert_outputs[index]
            is_selected = (route_indices == route_index) & (is_in_distribution | (step == 0))
            selected_logits[is_selected] = logits[is_selected]
    return softmax(selected_logits, axis=1)


def grow_network(X, T, draw_candidates, max_nodes, *, inequality="each", tol=1e-5):
    """Algorithm 1 with equation 9 at each node. Returns the weights, the biases and β."""
    weights, bias = np.empty((0, X.shape[1])), np.empty(0)
    H, beta, residual = np.empty((len(X), 0)), np.empty((0, T.shape[1])), T
    while len(bias) < max_nodes and np.linalg.norm(residual) / np.sqrt(len(X)) > tol:
        for scale in SCALES:
            w, b = draw_candidates(scale)
            outputs = compute_hidden(X, w, b)
            if (best := select_candidate(residual, outputs, len(bias) + 1, inequality)) is not None:
                break
        else:
            break
        weights, bias = np.vstack([weights, w[best]]), np.append(bias, b[best])
        H = np.column_stack([H, outputs[:, best]])
        beta = np.linalg.pinv(H) @ T
        residual = T - H @ beta
    return weights, bias, beta


def solve_ridge(H, T, alpha):
    """Equation 12, or equation 9 if `alpha` is 0."""
    node_count = H.shape[1]
    system = np.vstack([H, np.sqrt(alpha) * np.eye(node_count)])
    return np.linalg.lstsq(system, np.vstack([T, np.zeros((node_count, T.shape[1]))]))[0]


def select_greedily(H, T, node_count, alpha):
    """Select columns of H in turn, each giving the largest decrease of the ridge objective."""
    system = np.vstack([H, np.sqrt(alpha) * np.eye(H.shape[1])])
    targets = np.vstack([T, np.zeros((H.shape[1], T.shape[1]))])
    selected = []
    for _ in range(node_count):
        gains = ((targets.T @ system) ** 2).sum(axis=0) / (system**2).sum(axis=0).clip(1e-300)
        gains[selected] = -1
        selected.append(int(gains.argmax()))
        unit = system[:, selected[-1]] / np.linalg.norm(system[:, selected[-1]])
        system = system - np.outer(unit, unit @ system)
        targets = targets - np.outer(unit, unit @ targets)
    return selected


def compute_lasso_objective(H, T, beta, alpha):
    """Equations 13, 16 and 17."""
    return ((T - H @ beta) ** 2).sum() + alpha * np.abs(beta).sum()


def compute_ncl_gradients(Hs, T, betas, g, alpha):
    """Return the gradient of each member's loss, ‖fₘ - T‖² - g·‖fₘ - f‖² + alpha·‖βₘ‖².

    f is the mean of the members' outputs, which negative correlation learning holds constant.
    """
    outputs = [H @ beta for H, beta in zip(Hs, betas, strict=True)]
    mean = np.mean(outputs, axis=0)
    return [
        2 * H.T @ (output - T - g * (output - mean)) + 2 * alpha * beta
        for H, output, beta in zip(Hs, outputs, betas, strict=True)
    ]
