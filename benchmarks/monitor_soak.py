"""Resident memory of a Monitor over ten million windows of a simulated machine, with dropouts.

python -m benchmarks.monitor_soak
"""

import numpy as np
import psutil

import judder
from judder.datasets.simulator import FAULTS, simulate

WINDOW_COUNT = 10_000_000
MAX_GROWTH_MB = 5  # after the first million windows


def main():
    model = judder.Diagnoser().fit(
        simulate(fault, seed=seed) for fault in FAULTS for seed in (1, 2)
    )
    signal = np.concatenate([simulate(fault, seed=9).samples[0] for fault in FAULTS])
    signal[30_000:31_000] = np.nan
    monitor, window_count, resident_mb = judder.Monitor(model), 0, []
    while window_count < WINDOW_COUNT:
        window_count += len(monitor.push(signal))
        if window_count >= (len(resident_mb) + 1) * WINDOW_COUNT // 10:
            resident_mb.append(psutil.Process().memory_info().rss / 1e6)
            print(f"{window_count:>11,} windows  {resident_mb[-1]:7.1f} MB", flush=True)
    return max(resident_mb) - resident_mb[0] > MAX_GROWTH_MB


if __name__ == "__main__":
    raise SystemExit(main())
