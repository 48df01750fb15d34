"""The shaft speed, and the fault, that explain the rhythm of a recording's impacts."""

import math
from dataclasses import dataclass, replace

import numpy as np

from judder.features.envelope import HARMONICS, TOLERANCE, EnvelopeSpectra
from judder.machine.bearing import Bearing
from judder.screening.impacts import COMPARABLE, NOISE, Thresholds, Train, find_humps, find_trains
from judder.screening.shaft import SEARCH, shaft_speeds

SLIP = 0.02  # how far a real fault order lies from the nominal one
SYNCHRONOUS = 0.003  # how near to a shaft harmonic a rate counts as the shaft's own
_WANDER = 0.1  # how far a ball's spin, or an unsteady speed, spreads a line
_FEWEST_TEETH = 13
_UNSEEN = 3.5  # dB of evidence for a given speed that shows no harmonics
# Factors on the evidence for a speed:
_TRUST = 1.6  # for being the given one
_EXPLAINS = 1.4  # for putting the impacts on a fault order
_MARGIN = 1.25  # the lead that it needs over a speed that would name another fault


@dataclass(frozen=True)
class Explanation:
    """A shaft speed in Hz, and the fault that the impacts show at that speed, if any."""

    speed: float
    confirmed: bool  # by the shaft's harmonics
    score: float
    fault: str | None
    train: Train | None  # the fault's, or else the deepest impacts that are no fault's


def explain(
    spectra: EnvelopeSpectra, bearing: Bearing, low: float, high: float, limits: Thresholds
) -> list[Explanation]:
    """The best explanation for a speed given as `low` to `high` Hz, then its rivals.

    Inner over outer is about 1.5, so a wrong speed can turn one fault into another. Each speed is
    scored by its shaft harmonics, by whether it is the given one, and by whether it puts the
    impacts on a fault order. A rival scores nearly as well and names another fault.
    """
    trains = find_trains(spectra, limits)
    sure = [train for train in trains if not train.doubtful]

    def at(speed: float, evidence: float, *, given: bool) -> Explanation:
        heard = trains if evidence else sure
        fault, train = _match(spectra, heard, bearing, speed, strict=not given)
        score = ((evidence or _UNSEEN) + 1) * (_TRUST if given else 1)
        if fault and train and not train.doubtful:
            score *= _EXPLAINS
        return Explanation(speed, evidence > 0, score, fault, train)

    def ranked(explanations: list[Explanation]) -> list[Explanation]:
        return sorted(explanations, key=lambda explanation: -explanation.score)

    given, others = shaft_speeds(spectra, low, high, limits.shaft)
    if not given:  # the given speed as it is, or one near it that the impacts themselves suggest
        implied = (train.rate / order for train in sure[:4] for order in bearing.orders.values())
        allowed = (s for s in implied if low * (1 - TOLERANCE) < s < high * (1 + TOLERANCE))
        given = dict.fromkeys([math.sqrt(low * high), *allowed], 0.0)
    near = ranked([at(*shaft, given=True) for shaft in given.items()])
    anywhere = ranked(near + [at(*shaft, given=False) for shaft in others.items()])
    # Louder harmonics that explain nothing are another shaft's.
    stands = near[0].fault or (near[0].train and near[0].confirmed)
    best, *rest = near if stands and not anywhere[0].fault else anywhere
    if best.fault:
        close = [other for other in rest if other.score * _MARGIN > best.score]
        if best not in near and near[0].confirmed:  # there are two shafts, and either may be meant
            close.append(near[0])
        return [best, *(other for other in close if other.fault not in (None, best.fault))]
    return [best if best.train and best.train.sharp else _smeared(spectra, bearing, best, limits)]


def reach(bearing: Bearing) -> float:
    """The order of the given speed up to which `explain` reads the spectra."""
    return HARMONICS * (max(bearing.orders.values()) + 1) * SEARCH


def sideband_spacing(fault: str, bearing: Bearing) -> float:
    """In orders: a fault on a ball rides through the load zone with the cage."""
    return bearing.cage if fault == "ball" else 1.0


def _match(
    spectra: EnvelopeSpectra, trains: list[Train], bearing: Bearing, speed: float, *, strict: bool
) -> tuple[str | None, Train | None]:
    """The fault that the leading trains show at this speed, or else the deepest stray impacts.

    A speed that would overrule the given one is `strict`: it may leave no deeper train unexplained.
    """

    def whole_turns(hertz: float, train: Train) -> int | None:
        """`hertz` as a multiple of the speed, if it is one as nearly as this train can tell."""
        turns = round(hertz / speed)
        blur = max(SYNCHRONOUS * train.rate, 0.5 / spectra.seconds)
        return turns if abs(hertz - turns * speed) < blur else None

    # Slower trains are the shaft and the cage, which modulate a fault's impacts.
    slowest = min(1.5, 0.9 * bearing.ball / 2) * speed
    locked = {t for t in trains if whole_turns(t.rate, t) or t.electrical(speed)}
    # A doubtful train counts only if it lies at a fault order.
    trains = [t for t in trains if not t.doubtful or (t not in locked and _fits(t, bearing, speed))]
    free = {t for t in trains if t.rate > slowest} - locked
    faults = [(f, t) for t in trains if (f := _fault(spectra, t, bearing, speed, t in free))]
    # Well under the deepest sharp train, a train may be its sideband, or the mirror image of one.
    lead = max((train.depth for train in free if train.sharp or strict), default=0)
    if faults and faults[0][1].depth >= COMPARABLE * lead:
        fault, first = faults[0]
        for race, line in faults if fault == "ball" else []:
            # A race's sideband can outgrow its line, and on a 6203 it lies at the ball order.
            if race != "ball" and whole_turns(abs(line.rate - first.rate), line) == 1:
                return race, line
        return fault, first

    def meshes(train: Train) -> bool:
        """As the teeth of sound gears do."""
        teeth = whole_turns(train.rate, train) or 0
        faulty = any(abs(teeth / order - 1) <= SLIP for order in bearing.orders.values())
        return teeth >= _FEWEST_TEETH and not faulty

    return None, next((t for t in trains if t in free or (t.sharp and not meshes(t))), None)


def _fits(train: Train, bearing: Bearing, speed: float) -> list[str]:
    """The faults within whose slip this train's rate lies."""
    order = train.rate / speed
    return [name for name, nominal in bearing.orders.items() if abs(order / nominal - 1) <= SLIP]


def _fault(
    spectra: EnvelopeSpectra, train: Train, bearing: Bearing, speed: float, free: bool
) -> str | None:
    """The fault that strikes at this train's rate. `free` if neither shaft nor mains has it too."""

    def sidebands(fault: str) -> float:
        """What tells apart faults of nearly one order. The outer race stands still: it has none."""
        family = spectra.find_sideband_bins(train.rate, sideband_spacing(fault, bearing) * speed)
        return NOISE if fault == "outer" else spectra.prominence[train.row, family[:, ::2]].mean()

    if (fits := _fits(train, bearing, speed)) and free:
        return max(fits, key=sidebands) if fits[1:] else fits[0]
    # The cage's sidebands vouch for a ball that lies on a shaft harmonic, or that is heard on one
    # race only and so strikes at half its order.
    perhaps = "ball" in fits + _fits(train, bearing, speed / 2)
    return "ball" if perhaps and sidebands("ball") > NOISE else None


def _smeared(
    spectra: EnvelopeSpectra, bearing: Bearing, best: Explanation, limits: Thresholds
) -> Explanation:
    """`best` with the impacts, if any, whose rate wanders too much to leave lines."""
    speed, orders = best.speed, bearing.orders
    # Narrow humps at each fault order, then wide ones at the ball order and everywhere.
    anywhere = np.exp(np.arange(math.log(2), math.log(1.2 * max(orders.values())), _WANDER / 2))
    rates = speed * np.array([*orders.values(), bearing.ball, *anywhere])
    spreads = np.where(np.arange(rates.size) < len(orders), SLIP, _WANDER)
    humps = find_humps(spectra, rates, spreads, speed, limits)
    narrow, ball = dict(zip(orders, humps, strict=False)), humps[len(orders)]
    deepest = max(humps, key=lambda hump: hump.depth)
    if deepest.depth < limits.hump_depth:
        return best
    if best.confirmed:
        fault = max(narrow, key=lambda name: narrow[name].depth)
        # An unsteady shaft smears its own harmonics too.
        apart = abs(round(orders[fault]) / orders[fault] - 1) > SLIP / 2
        if apart and narrow[fault].depth ** 2 >= deepest.depth**2 / 2:
            return replace(best, fault=fault, train=narrow[fault])
        # The cage sets the rates of both races, so if its own line is sharp, only a ball wanders.
        cage = speed * bearing.cage * np.outer([1, 2], np.linspace(1 - SLIP, 1 + SLIP, 5))
        line = ball.row, spectra.find_bins(cage)
        tall = spectra.prominence[line] > limits.prominence
        deep = spectra.depth[line] > limits.whitened_depth
        if (tall & deep).any() and ball.depth >= COMPARABLE * deepest.depth:
            return replace(best, fault="ball", train=ball)
    return replace(best, train=best.train or deepest)
