"""What screening concludes from the impacts that it found, and how it says so."""

import math
from collections.abc import Iterator

from judder._outcomes import Status
from judder.features import envelope
from judder.features.envelope import EnvelopeSpectra
from judder.machine.bearing import Bearing
from judder.screening import impacts, rhythm
from judder.screening.result import Evidence
from judder.screening.rhythm import Explanation

LIMITS = impacts.Thresholds()
_SHORTEST = 0.5  # seconds to rule out a fault at any speed, as the floor falls with time, not turns
_SPEED_ERROR = 0.02  # of a given speed, beyond which it is reported as wrong


def verdict(
    spectra: EnvelopeSpectra,
    best: Explanation,
    rivals: list[Explanation],
    evidence: dict[str, Evidence],
    needs: list[str],
    rpm: float,
) -> tuple[Status, str | None, str]:
    if train := best.train:
        lines = evidence[best.fault or "unknown"]
        found = f"Impacts repeat at {'about ' if train.spread else ''}{lines.hz:.1f} Hz"
        if rivals:
            either = " or ".join(f"{e.fault} at {e.speed * 60:.0f} rpm" for e in (best, rivals[0]))
            return "inconclusive", None, f"{found}: a fault, {either}. Measure the speed."
        found += f", {lines.order:.2f} times a turn at {rpm:.0f} rpm"
        if best.fault:
            return "known", best.fault, f"{found}, which is the {best.fault} order."
        if train.spread:
            return "unknown", None, f"{found}, but their rate wanders. Record at a steady speed."
        if train.electrical(rpm / 60):
            return (
                "unknown",
                None,
                f"{found}: a rate of the mains or a drive, so perhaps electrical.",
            )
        if _hides(lines.order):
            return "unknown", None, f"{found}: in step with the shaft, as from a gear or a rub."
        return "unknown", None, f"{found}, which is no fault order of this bearing."
    if needs:
        return "inconclusive", None, " ".join(needs)
    if impacts.floor_rise(spectra, rpm / 60) > LIMITS.floor_rise:
        return "unknown", None, "Impacts come at no steady rate: looseness, rough damage or knocks."
    return "known", "healthy", f"No bearing fault found: no impacts repeat at {rpm:.0f} rpm."


def lacks(seconds: float, bandwidth: float, rpm: float, bearing: Bearing) -> Iterator[str]:
    """What the recording lacks to rule out a fault."""
    # A race's line must also be resolved from the nearest shaft harmonic.
    gaps = [abs(round(race) - race) for race in (bearing.outer, bearing.inner) if not _hides(race)]
    needed = max(max([LIMITS.turns, *(1 / gap for gap in gaps)]) * 60 / rpm, _SHORTEST)
    if seconds < needed:
        yield (
            f"{seconds:.2g} s is too short to rule out a fault at {rpm:.0f} rpm. "
            f"Record {math.ceil(10 * needed) / 10:g} s or more."
        )
    # The widest band takes three quarters of the bandwidth, and must hold three harmonics.
    wanted = max(LIMITS.bandwidth, 4 * max(bearing.orders.values()) * rpm / 60)
    if bandwidth < wanted:
        yield (
            f"The recording reaches {bandwidth:.0f} Hz, and impacts may ring higher. Record "
            f"acceleration up to {wanted:.0f} Hz or more, which takes a sample rate of "
            f"at least {2 * wanted:.0f} Hz."
        )


def speed_warnings(best: Explanation, used: float, low: float, high: float) -> Iterator[str]:
    if not best.confirmed:
        yield "No shaft harmonics confirm the speed. Check it, and that the machine was running."
    elif not low * (1 - _SPEED_ERROR) <= used <= high * (1 + _SPEED_ERROR):
        given = f"{low:.0f}" if low == high else f"{low:.0f} to {high:.0f}"
        yield f"The shaft's harmonics show {used:.0f} rpm, which was used, not {given} rpm."


def caveats(evidence: dict[str, Evidence], bearing: Bearing) -> Iterator[str]:
    for fault, order in bearing.orders.items():
        lines = evidence[fault]
        if fault != "ball" and _hides(order):
            yield f"The {fault} order, {order:.2f}, is so near a shaft harmonic that it can hide."
        elif min(lines.harmonics) > LIMITS.prominence:
            yield (
                f"Faint lines lie at the {fault} order ({lines.hz:.1f} Hz, {lines.depth:.0%} "
                "deep). Sound bearings have these too: screen again later and see if they grow."
            )


def _hides(order: float) -> bool:
    return abs(round(order) - order) <= max(
        rhythm.SYNCHRONOUS * order, 1 / envelope.REVOLUTIONS_PER_SEGMENT
    )
