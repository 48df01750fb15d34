"""The default model's prediction on a GPU. `scn.mixture` defines its matrices and routes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder.backend import DeviceArray
from judder.backend.cuda_blas import add_product, dots
from judder.backend.cuda_runtime import cache_on_devices, cupy, launch, require_finite


def consultant(
    gate: Sequence[NDArray[Any]],
    experts: Sequence[Sequence[NDArray[Any]]],
    routes: Sequence[Sequence[int]],
) -> Callable[[DeviceArray], DeviceArray]:
    """Return a function from rows to probabilities.

    Every expert scores every row, so no array's shape depends on the data. One product gives all
    projections side by side, the gate's first, and each one's links accumulate its logits.
    """
    members = (gate, *experts)
    projections = np.hstack([projection for projection, *_ in members])
    offsets = np.cumsum([0, *(projection.shape[1] for projection, *_ in members)])
    for offset, (_, _, output, _) in zip(offsets, members, strict=False):
        projections[-1, offset : offset + output.shape[1]] += output[-1]
    step_count = max(map(len, routes))
    route_table = np.array([[*route, *[route[-1]] * (step_count - len(route))] for route in routes])
    get_tables = cache_on_devices(projections, offsets[1:-1], route_table)
    layer_getters = [cache_on_devices(*layers) for _, *layers in members]
    class_count = experts[0][2].shape[1]

    def predict(rows: DeviceArray) -> DeviceArray:
        projection, *tables = get_tables()
        projected = dots(rows, projection[:-1].T)
        projected += projection[-1]
        margins = cupy.empty((len(experts), len(rows)), np.float32)
        for index, get_layers in enumerate(layer_getters):
            hidden, output, reach = get_layers()
            z = projected[:, offsets[index] : offsets[index + 1]]
            nodes = dots(z[:, output.shape[1] :], hidden[:-1].T)
            launch("activate", nodes, hidden[-1], nodes)
            add_product(z[:, : output.shape[1]], nodes, output[:-1])
            if index:
                axes = z[:, z.shape[1] + 1 - len(reach) :]
                products = dots(axes, reach[:-1].T)
                launch("compute_margins", axes, products, reach[-1], margins[index - 1])
        probabilities, non_finite = cupy.empty((len(rows), class_count)), cupy.zeros(1, np.int64)
        launch("apply_routes", projected, tables[0], margins, tables[1], probabilities, non_finite)
        require_finite(not non_finite[0])
        return probabilities

    return predict
