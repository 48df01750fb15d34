import numpy as np
import pytest
import torch

from judder.backend import cpu
from judder.svit import dkld_loss
from tests.reference.svit import compute_dkld


def draw_pairs(rng, count, dtype=torch.float64):
    """Return logits, and targets that are hard, soft, or below the floor of 0.001."""
    targets = np.where(rng.random(count) < 0.5, rng.random(count), rng.choice([0, 1, 1e-4], count))
    return (
        torch.tensor(rng.normal(0, 4, count), dtype=dtype, requires_grad=True),
        torch.tensor(targets, dtype=dtype),
    )


def compute_loss_and_gradient(loss, logits, target):
    value = loss(logits, target)
    return value, *torch.autograd.grad(3 * value, logits)


@pytest.mark.parametrize("count", [1, 7, 16, 67, 9001])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-12)])
def test_matches_equations_11_and_13(isa, rng, count, dtype, tolerance):
    logits, target = draw_pairs(rng, count, dtype)
    z, t = logits.detach().double().numpy(), target.double().numpy()
    q, p = 1 / (1 + np.exp([-z, z])), np.maximum([t, 1 - t], 0.001)
    equation_11 = (p * np.log(p / q) + q * np.log(q / p)).sum(axis=0)
    equation_13 = ([[1], [-1]] * q.prod(axis=0) * (1 + np.log(q / p) - p / q)).sum(axis=0)

    value, gradient = compute_loss_and_gradient(dkld_loss, logits, target)

    assert value.dtype == gradient.dtype == dtype
    assert value.item() == pytest.approx(equation_11.mean(), rel=tolerance)
    np.testing.assert_allclose(gradient.numpy() * count / 3, equation_13, atol=tolerance)


def test_passes_gradcheck(rng):
    assert torch.autograd.gradcheck(dkld_loss, draw_pairs(rng, 21))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_is_accurate_at_large_logits(isa, dtype):
    logits = torch.tensor([1e4, -1e4, 0, 90, -90] * 9, dtype=dtype, requires_grad=True)
    target = torch.tensor([0, 1, 0.3] * 15, dtype=dtype)
    actual = compute_loss_and_gradient(dkld_loss, logits, target)
    assert all(tensor.isfinite().all() for tensor in actual)
    torch.testing.assert_close(actual, compute_loss_and_gradient(compute_dkld, logits, target))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[::3],
        lambda x: x.view(6, 10).T,
        lambda x: x.view(6, 10)[1:, ::2],
        lambda x: x[:1].expand(20),
        lambda x: x[5],
    ],
)
def test_accepts_any_strides(rng, view):
    logits, target = draw_pairs(rng, 60)
    actual, expected = (
        compute_loss_and_gradient(lambda z, t, loss=loss: loss(view(z), view(t)), logits, target)
        for loss in (dkld_loss, compute_dkld)
    )
    torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_accepts_half_precision_logits_and_boolean_targets(rng, dtype):
    logits, target = draw_pairs(rng, 30, dtype)
    torch.testing.assert_close(
        compute_loss_and_gradient(dkld_loss, logits, target > 0.5),
        compute_loss_and_gradient(
            lambda z, t: compute_dkld(z.float(), t.float()), logits, target > 0.5
        ),
    )


def test_loss_is_independent_of_thread_count(rng):
    logits, target = draw_pairs(rng, 100_000, torch.float32)
    original_thread_count, values = cpu.num_threads(), []
    for thread_count in (1, 3):
        cpu.set_num_threads(thread_count)
        values.append(dkld_loss(logits, target))
    cpu.set_num_threads(original_thread_count)
    assert values[0] == values[1]


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
# torch.compile itself instantiates torch.autograd.Function while it traces one.
@pytest.mark.filterwarnings("ignore:.*should not be instantiated:DeprecationWarning")
def test_compiles_in_one_graph(rng, backend):
    def wrap_with_scaling(loss):
        return lambda z, t: loss(2 * z.view(-1, 4).T, t.view(-1, 4).T)

    compiled = torch.compile(
        wrap_with_scaling(dkld_loss), fullgraph=True, dynamic=True, backend=backend
    )
    for count in (24, 40):
        batch = draw_pairs(rng, count, torch.float32)
        torch.testing.assert_close(
            compute_loss_and_gradient(compiled, *batch),
            compute_loss_and_gradient(wrap_with_scaling(compute_dkld), *batch),
        )


@pytest.mark.parametrize(
    ("logits", "target", "message"),
    [
        (torch.zeros(4, 1), torch.zeros(4), r"\(4, 1\) and target \(4,\)"),
        (torch.zeros(0), torch.zeros(0), "at least one pair"),
        (torch.zeros(40), torch.full((40,), -1), "A target is -1"),
        (torch.zeros(3), torch.tensor([0, 1, torch.nan]), "A target is nan"),
        (torch.zeros(3), torch.zeros(3, requires_grad=True), "detach"),
    ],
)
def test_rejects_invalid_input(logits, target, message):
    with pytest.raises(ValueError, match=message):
        dkld_loss(logits, target)


def test_second_derivative_raises(rng):
    logits, target = draw_pairs(rng, 5)
    with pytest.raises(ValueError, match="no second derivative"):
        torch.autograd.grad(dkld_loss(logits, target), logits, create_graph=True)
