"""The bidirectional Kullback-Leibler loss, as an autograd operation on a fused kernel."""

from typing import Any

import torch
from torch import Tensor

from judder.backend import get_backend, use_device


def dkld_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Return the mean over pairs of KL(P‖Q) + KL(Q‖P), equation 11 of the SViT paper.

    Q = (σ(logits), 1 − σ(logits)) is the predicted probability that a pair is of the same class
    or not. P = (target, 1 − target), each floored at 0.001.

    Parameters
    ----------
    logits : torch.Tensor
        One logit per pair, with any shape and strides, on the CPU or a CUDA device.
    target : torch.Tensor
        Same shape and device as `logits`. 1 for the same class, 0 for different classes, or a
        soft label in between. It must not require a gradient.

    Returns
    -------
    torch.Tensor
        The scalar loss in nats: float64 if `logits` is, otherwise float32. It has a first
        derivative only, and works under `torch.compile`.

    Raises
    ------
    ValueError
        If the shapes differ or are empty, or `target` requires a gradient or is outside [0, 1]
        (on a GPU the loss is then NaN instead). In the backward pass, if `create_graph=True`.

    Examples
    --------
    >>> import torch
    >>> from judder.svit import dkld_loss
    >>> logits = torch.zeros(2, requires_grad=True)
    >>> loss = dkld_loss(logits, torch.tensor([1.0, 0.0]))
    >>> round(loss.item(), 2)
    3.45
    >>> loss.backward()
    >>> logits.grad.sign().tolist()
    [-1.0, 1.0]
    """
    if logits.shape != target.shape or logits.numel() == 0:
        raise ValueError(
            f"logits has shape {tuple(logits.shape)} and target {tuple(target.shape)}. "
            "Pass one logit and one target for each pair, and at least one pair."
        )
    if target.requires_grad:
        raise ValueError("target requires a gradient, but is a constant. Pass target.detach().")
    if logits.dtype != torch.float64:
        logits = logits.float()
    loss: Tensor = _DKLDFunction.apply(logits, target.to(logits.dtype))  # type: ignore[no-untyped-call]
    return loss


def _compute_loss_and_gradient(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    backend = get_backend(logits.device.type)
    gradient = logits.new_empty(logits.shape)
    flat_tensors = [tensor.detach().contiguous().view(-1) for tensor in (logits, target, gradient)]
    if logits.is_cuda:
        with use_device(gradient, "cuda"):
            return backend.mean_dkld(*flat_tensors).to(logits.dtype), gradient
    value = backend.mean_dkld(*(tensor.numpy() for tensor in flat_tensors))
    return torch.as_tensor(value, dtype=logits.dtype, device=logits.device), gradient


_operator = torch.library.custom_op("judder::dkld", _compute_loss_and_gradient, mutates_args=())
_operator.register_fake(lambda logits, _: (logits.new_empty(()), logits.new_empty(logits.shape)))


class _DKLDFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, target: Tensor) -> Tensor:
        # The compiler needs an operator, whose dispatch costs more than a small batch's arithmetic.
        kernel = _operator if torch.compiler.is_compiling() else _compute_loss_and_gradient
        value, gradient = kernel(logits, target)
        ctx.save_for_backward(gradient)
        return value

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None]:
        if torch.is_grad_enabled():
            raise ValueError("dkld_loss has no second derivative. Pass create_graph=False.")
        return grad_output * ctx.saved_tensors[0], None
