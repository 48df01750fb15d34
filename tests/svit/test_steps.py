"""A training step must suit a CUDA graph. These tests record and replay its operators on a CPU."""

import pytest
import torch
from numpy.testing import assert_allclose
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from judder.svit import network, objective, steps
from tests.reference.svit import compute_dkld
from tests.svit.test_estimator import make_estimator, make_tones


class RecordedGraph(TorchDispatchMode):
    """Replays the same operators on the same tensors and scalars, without their Python callers."""

    replay_count = 0

    def capture_begin(self, pool, capture_error_mode):
        self.calls = []
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        assert torch.Tag.data_dependent_output not in operator.tags, "synchronises with the host"
        # A capture executes nothing. Only the optimiser's operators have effects that outlast it.
        is_update = operator.name().startswith(("aten::_fused_adam_", "aten::_foreach_add_"))
        result = None if is_update else operator(*arguments, **options)
        if not operator.is_view:
            self.calls.append((operator, arguments, options, result))
        return result

    @torch.no_grad()
    def replay(self):
        RecordedGraph.replay_count += 1
        for operator, arguments, options, result in self.calls:
            values = operator(*arguments, **options)
            for target, value in zip(tree_leaves(result), tree_leaves(values), strict=True):
                if isinstance(target, torch.Tensor):
                    target.data.copy_(value)


@pytest.mark.parametrize(
    "settings",
    [{}, {"siamese": False}, {"image": "spectrogram", "pairs": "random"}],
    ids=["default", "softmax", "spectrogram"],
)
def test_recorded_steps_equal_eager_steps(monkeypatch, settings):
    # The CPU kernels work on NumPy arrays, which the recording cannot see.
    monkeypatch.setattr(network.Attention, "apply", network.attend_in_torch)
    monkeypatch.setitem(objective.LOSSES, "dkld", compute_dkld)
    estimator = make_estimator(max_steps=30, validation_fraction=0, **settings)
    expected = estimator.fit_transform(*make_tones())

    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", tuple)
    monkeypatch.setattr(steps, "EagerStepper", steps.GraphStepper)
    monkeypatch.setattr(RecordedGraph, "replay_count", 0)
    assert_allclose(estimator.fit_transform(*make_tones()), expected, atol=1e-3)
    assert RecordedGraph.replay_count >= 10
