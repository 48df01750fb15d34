"""Simulated vibration of a geared machine on rolling bearings, healthy or with one fault."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from judder._arrays import Float64Array
from judder._validation import check_argument_types, check_integer
from judder.io import Recording
from judder.machine.bearing import Bearing

FAULTS = ("healthy", "inner", "outer", "ball", "gear")
# Rounded to four decimals: further digits would change the samples that each seed gives.
_DEFAULT_ORDERS = {part: round(order, 4) for part, order in Bearing.parse("6205").orders.items()}
_NOISE_DENSITY = 4e-4  # g/√Hz, away from resonances


@dataclass(frozen=True)
class _Machine:
    """The parameters that all recordings of one simulated machine share."""

    resonances: Float64Array  # Hz
    damping: Float64Array  # fraction of critical
    coupling: dict[str, Float64Array]  # the gain from each source to each resonance
    harmonics: Float64Array  # g, at 1, 2, ... times the shaft speed
    teeth: int
    mesh: Float64Array  # g, at 1, 2, ... times the mesh frequency
    runout: float  # depth of the 1× amplitude modulation of the mesh and the noise
    slip: float  # relative deviation of the cage speed from pure rolling
    jitter: float  # standard deviation of an impact's timing, in periods
    speed_variation: float  # relative standard deviation of the speed
    waviness: Float64Array  # g at a resonance, at each multiple of the outer order
    minor_defect: tuple[str, float]  # part and severity of a defect too small to be a fault
    click_severity: float  # of the impacts at random intervals

    @classmethod
    def sample_random(cls, rng: Generator) -> Self:
        resonances = rng.uniform([600, 2000, 3400, 6000], [1800, 3200, 5000, 12000])
        return cls(
            resonances=resonances,
            damping=rng.uniform(0.02, 0.06, resonances.size),
            coupling={name: rng.uniform(0.15, 1, resonances.size) for name in FAULTS},
            harmonics=0.03 * rng.lognormal(0, 0.5, 8) / np.arange(1, 9) ** rng.uniform(1, 2),
            teeth=int(rng.integers(17, 48)),
            mesh=0.02 * rng.lognormal(0, 0.6, 3) / np.arange(1, 4),
            runout=rng.uniform(0, 0.25),
            slip=rng.uniform(-0.01, 0.005),
            jitter=rng.uniform(0.002, 0.012),
            speed_variation=rng.uniform(0, 0.0008),
            waviness=rng.uniform(0, 0.004) * rng.lognormal(0, 1, 64),
            minor_defect=(FAULTS[rng.integers(1, 4)], rng.uniform(0, 0.09)),
            click_severity=rng.uniform(0, 0.3),
        )

    def apply_slip(self, nominal: Mapping[str, float]) -> dict[str, float]:
        """Return each source's impacts per shaft revolution, with the cage's slip applied."""
        element_count = nominal["outer"] + nominal["inner"]
        outer = nominal["outer"] * (1 + self.slip)
        return {
            "outer": outer,
            "inner": element_count - outer,
            "ball": nominal["ball"] * (1 + self.slip),
            "cage": outer / element_count,
            "gear": 1.0,
            "clicks": 1.0,
        }

    def compute_response(self, source: str, frequencies: Float64Array) -> NDArray[np.complex128]:
        """Return the transfer function from `source` to the sensor: a weighted sum of modes."""
        ratio = frequencies / self.resonances[:, None]
        loss = 2j * self.damping[:, None] * ratio
        coupling = self.coupling.get(source, self.coupling["healthy"])
        return np.asarray((coupling[:, None] * loss / (1 - ratio**2 + loss)).sum(0))


@check_argument_types
def simulate(
    fault: str = "healthy",
    *,
    duration: float = 4.0,
    sample_rate: float = 12_000,
    rpm: float = 1772,
    orders: Bearing | Mapping[str, float] | None = None,
    severity: float = 1.0,
    machine: int = 0,
    seed: int = 0,
) -> Recording:
    """Simulate the acceleration of a geared machine, healthy or with one fault.

    Parameters
    ----------
    fault : {"healthy", "inner", "outer", "ball", "gear"}, default "healthy"
        The fault, which is also the label. "gear" is a cracked tooth.
    duration : float, default 4
        In seconds.
    sample_rate : float, default 12000
        In Hz. There is no aliasing, so a low rate loses the higher resonances.
    rpm : float, default 1772
        The shaft speed.
    orders : Bearing or dict, optional
        The bearing, or its "outer", "inner" and "ball" impacts per shaft revolution. By default
        those of a 6205, rounded to four decimals.
    severity : float, default 1
        Scales the impacts: they are distinct at 1, and below the noise at 0.1.
    machine : int, default 0
        Seeds the resonances, the gear, the slip and the minor defects of healthy bearings.
    seed : int, default 0
        Seeds one recording of that machine.

    Returns
    -------
    Recording
        float32 samples in g, of shape (1, round(duration * sample_rate)). The metadata has
        "simulated", "machine", "rpm" and, with the default `orders`, "bearing".

    Raises
    ------
    ValueError
        If `fault` is unknown, or an argument is out of range or of the wrong type.

    Examples
    --------
    >>> recording = simulate("outer", duration=0.5)
    >>> recording.samples.shape, recording.label, recording.unit
    ((1, 6000), 'outer', 'g')
    """
    if fault not in FAULTS:
        raise ValueError(f"Cannot simulate the fault {fault!r}. Choose from {', '.join(FAULTS)}.")
    orders = orders.orders if isinstance(orders, Bearing) else orders
    if orders is not None and not _DEFAULT_ORDERS.keys() <= orders.keys():
        raise ValueError(f"orders must give 'outer', 'inner' and 'ball', not {dict(orders)}.")
    if not 0 <= severity < np.inf:
        raise ValueError(f"severity must be 0 or a positive number, not {severity}.")
    arguments = {"duration": duration, "sample_rate": sample_rate, "rpm": rpm, **(orders or {})}
    for name, value in arguments.items():
        if not 0 < value < np.inf:
            raise ValueError(f"{name} must be a positive number, not {value}.")
    machine, seed = check_integer("machine", machine, 0), check_integer("seed", seed, 0)
    rig = _Machine.sample_random(np.random.default_rng(machine))
    rng = np.random.default_rng([machine, seed, FAULTS.index(fault)])
    actual_orders = rig.apply_slip(orders or _DEFAULT_ORDERS)
    time = np.arange(max(2, round(duration * sample_rate))) / sample_rate
    drift = np.sqrt(2) * np.sin(2 * np.pi * (rng.uniform(0.1, 0.6) * time + rng.random()))
    revolutions = rng.random() + np.cumsum(1 + rig.speed_variation * drift) * rpm / 60 / sample_rate
    runout = 1 + rig.runout * np.cos(2 * np.pi * revolutions)

    frequencies = np.fft.rfftfreq(time.size, 1 / sample_rate).astype(np.float64)
    noise = rng.normal(0, _NOISE_DENSITY * np.sqrt(sample_rate / 2), (2, time.size))
    background = 4 * np.fft.rfft(noise[0] * runout)
    waviness_bins = actual_orders["outer"] * rpm / 60 * duration * np.arange(1, 65)
    in_band = waviness_bins < background.size - 1
    waviness_spectrum = rig.waviness * np.exp(2j * np.pi * rng.random(64)) * time.size / 2
    background[waviness_bins[in_band].round().astype(int)] += waviness_spectrum[in_band]
    spectrum = background * rig.compute_response("healthy", frequencies)

    sources = [(fault, severity), rig.minor_defect, ("clicks", rig.click_severity)]
    for part, part_severity in sources:
        if part != "healthy":
            angles, amplitudes = _generate_impacts(
                part, actual_orders, rig.jitter, revolutions, rng
            )
            # Dividing by √(impact rate) makes the mean power independent of speed and fault order.
            impulse = 0.004 * part_severity / np.sqrt(max(angles.size, 1) / duration)
            indices = np.interp(angles, revolutions, np.arange(time.size)).round().astype(int)
            force = np.bincount(indices, amplitudes * impulse * sample_rate, time.size)
            spectrum += np.fft.rfft(force) * rig.compute_response(part, frequencies)
    samples = np.fft.irfft(spectrum, time.size) + noise[1]

    tones = [(k, amplitude) for k, amplitude in enumerate(rig.harmonics, 1)]
    tones += [(k * rig.teeth, amplitude * runout) for k, amplitude in enumerate(rig.mesh, 1)]
    for order, amplitude in tones:
        if (order + 1) * rpm / 60 < sample_rate / 2:
            samples += amplitude * np.cos(2 * np.pi * (order * revolutions + rng.random()))

    metadata: dict[str, object] = {"simulated": True, "machine": machine, "rpm": rpm}
    metadata |= {} if orders else {"bearing": "6205"}
    return Recording(samples.astype(np.float32), sample_rate, fault, unit="g", metadata=metadata)


def _generate_impacts(
    part: str, orders: dict[str, float], jitter: float, revolutions: Float64Array, rng: Generator
) -> tuple[Float64Array, Float64Array]:
    """Return each impact's shaft angle, in revolutions, and its relative amplitude."""
    impact_count = int((revolutions[-1] - revolutions[0]) * orders[part] * 1.1) + 2
    # Jitter applies to each period, so the timing error accumulates as a random walk.
    periods = rng.normal(1, {"gear": 0, "clicks": 0.5}.get(part, jitter), impact_count)
    angles = revolutions[0] + (np.cumsum(periods) - rng.random()) / orders[part]
    angles = angles[(angles > revolutions[0]) & (angles < revolutions[-1])]
    amplitudes = rng.lognormal(0, 0.2, angles.size)
    if part in ("inner", "ball"):
        # The defect passes through the load zone at the shaft's or the cage's speed.
        phase = angles if part == "inner" else angles * orders["cage"] + rng.random()
        amplitudes *= 2 * (0.6 + 0.4 * np.cos(2 * np.pi * phase)) ** 1.5
    if part == "ball":
        amplitudes[::2] *= 0.7  # it hits the races alternately; one is further from the sensor
    return angles, amplitudes
