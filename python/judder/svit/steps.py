"""Steps of Adam: eager on the CPU, and replayed from CUDA graphs on a GPU."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor, nn


class Batch(NamedTuple):
    """Its loss is `compute_loss(network, **arrays)`, with the arrays as tensors."""

    compute_loss: Callable[..., Tensor]
    arrays: dict[str, NDArray[Any]]

    def make_tensors(self, device: torch.device | str) -> dict[str, Tensor]:
        return {name: torch.as_tensor(array, device=device) for name, array in self.arrays.items()}


class EagerStepper:
    def __init__(self, network: nn.Module) -> None:
        self.network, self.device = network, next(network.parameters()).device
        self.optimiser = torch.optim.Adam(network.parameters(), fused=True)
        (self.options,) = self.optimiser.param_groups

    def run_step(self, batch: Batch, learning_rate: float) -> None:
        self.options["lr"] = learning_rate
        self._update_weights(batch, batch.make_tensors(self.device))

    def _update_weights(self, batch: Batch, tensors: dict[str, Tensor]) -> None:
        self.optimiser.zero_grad()
        batch.compute_loss(self.network, **tensors).backward()  # type: ignore[no-untyped-call]
        self.optimiser.step()


class GraphStepper(EagerStepper):
    """Keeps a CUDA graph for each loss function and set of input shapes.

    A step has over a hundred kernels, each faster to run than to launch from Python.
    The current stream must not be the default one, which cannot be captured.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__(network)
        self.options["lr"] = torch.zeros((), dtype=torch.float32, device=self.device)
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, dict[str, Tensor]]] = {}
        # A graph reads nothing from the pool that it has not written, so all can share one.
        self._memory_pool = torch.cuda.graph_pool_handle()

    def run_step(self, batch: Batch, learning_rate: float) -> None:
        self.options["lr"].fill_(learning_rate)
        key = batch.compute_loss, *(array.shape for array in batch.arrays.values())
        if key not in self._graphs:
            # The eager step allocates Adam's state and cuBLAS's workspace outside the pool.
            tensors = batch.make_tensors(self.device)
            self._update_weights(batch, tensors)
            self._graphs[key] = self._capture_step(batch, tensors), tensors
            return
        graph, tensors = self._graphs[key]
        for name, source in batch.make_tensors("cpu").items():
            # CUDA stages pageable memory before the call returns, so `source` may be freed.
            tensors[name].copy_(source, non_blocking=True)
        graph.replay()

    def close(self) -> None:
        """Wait for the last step, and free the pool: torch would keep it, but never reuse it."""
        torch.cuda.current_stream().synchronize()
        self.optimiser.zero_grad()
        self._graphs.clear()
        torch.cuda.empty_cache()

    def _capture_step(self, batch: Batch, tensors: dict[str, Tensor]) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(self._memory_pool, capture_error_mode="thread_local")
        self.options["capturable"] = True  # only here: torch warns of it in an eager step
        try:
            self._update_weights(batch, tensors)
        finally:
            self.options["capturable"] = False
            graph.capture_end()
        return graph


@contextmanager
def open_stepper(network: nn.Module, device: str) -> Iterator[EagerStepper]:
    """On a GPU, all torch work inside the context runs on a side stream, which the exit awaits."""
    if device == "cpu":
        yield EagerStepper(network)
        return
    stream = _get_side_stream(torch.cuda.current_device(), threading.get_ident())
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream), closing(GraphStepper(network)) as stepper:
        yield stepper


@cache
def _get_side_stream(device_index: int, thread_id: int) -> torch.cuda.Stream:
    """Return one stream per thread: torch keeps a cuBLAS workspace for every stream it has used."""
    return torch.cuda.Stream(device_index)  # type: ignore[no-untyped-call]
