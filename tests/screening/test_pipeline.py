import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

import judder
from benchmarks import screening_rigs
from judder import Bearing, Recording
from judder.datasets import simulate

FAULTS = "inner", "outer", "ball"
RATE, SPEED = 25_600, 23.7  # Hz, of the signals that are made here and not by the simulator
TIME = np.arange(3 * RATE) / RATE
B6205 = Bearing.parse("6205")


def tone(hertz, phase=0):
    return np.cos(2 * np.pi * hertz * TIME + phase)


def ringing(turns, strength=1.0, speed=SPEED):
    """A resonance at 4 kHz, struck whenever the shaft has made one of `turns`."""
    made = np.cumsum(speed / RATE + 0 * TIME)
    force = np.bincount(np.searchsorted(made, turns), strength + 0 * turns, TIME.size + 1)
    return 8 * np.convolve(force[:-1], np.exp(-900 * TIME[:200]) * tone(4000)[:200])[: TIME.size]


def every(order):
    return np.arange(80 * order) / order


def screened(samples, *, shaft=1, bearing=B6205, rpm=60 * SPEED):
    noise = np.random.default_rng(0).normal(size=TIME.size)
    running = noise + shaft * (tone(SPEED) + tone(2 * SPEED, 1) / 2)
    return judder.screen(Recording(samples + running, RATE), rpm=rpm, bearing=bearing)


@pytest.mark.parametrize("fault", ["healthy", *FAULTS])
@pytest.mark.parametrize(("machine", "rpm", "name"), [(500, 700, "6203"), (501, 2950, "ZA2115")])
def test_machines_that_set_no_threshold(fault, machine, rpm, name):
    bearing = Bearing.parse(name)
    recording = simulate(fault, duration=3, rpm=rpm, orders=bearing.orders, machine=machine)
    result = judder.screen(recording, bearing=bearing)
    assert (result.status, result.label, result.rpm_confirmed) == ("known", fault, True)
    assert result.rpm == pytest.approx(rpm, rel=0.003)


def test_evidence_is_in_hertz_and_orders():
    result = screened(ringing(every(3.57)))
    lines = result.evidence["outer"]
    assert (lines.hz, lines.order) == pytest.approx((3.57 * SPEED, 3.57), rel=0.002)
    assert lines.band[0] < 4000 < lines.band[1]
    assert "84.6 Hz" in result.summary
    assert json.loads(json.dumps(result.to_dict()))["evidence"]["outer"]["hz"] == lines.hz


def test_healthy_is_worded_as_no_fault_found():
    result = screened(0)
    assert (result.label, result.verdict) == ("healthy", "No bearing fault found")
    assert result.summary.startswith(result.verdict)


@pytest.mark.parametrize("fault", ["healthy", *FAULTS])
def test_a_wrong_speed_is_corrected(fault):
    recording = simulate(fault, duration=2, rpm=1430)
    for rpm in (
        *(1430 * np.array([0.5, 0.662, 0.87, 0.96, 1.149, 1.315, 1.5])),
        "900:1800",
        "800:1100",
    ):
        result = judder.screen(recording, rpm=rpm)
        assert (result.label, result.rpm) == (fault, pytest.approx(1430, rel=0.005))
        assert any("which was used" in text for text in result.warnings) == (rpm != "900:1800")


def test_without_shaft_harmonics_the_given_speed_stands_and_a_range_may_not_decide(rng):
    # Without jitter, rounding the impacts to whole samples would add a rhythm of its own.
    impacts = ringing(rng.normal(every(B6205.outer), 0.002))
    result = screened(impacts, shaft=0, rpm=1450)
    assert (result.label, result.rpm, result.rpm_confirmed) == ("outer", 1450, False)
    assert "No shaft harmonics" in result.warnings[0]
    result = screened(impacts, shaft=0, rpm=(900, 1800))
    assert (result.status, result.label) == ("inconclusive", None)
    assert "Measure the speed" in result.summary


def test_mains_hum_is_not_taken_for_the_shaft():
    result = screened(tone(50) + tone(100) + tone(150), shaft=0, rpm=1700)
    assert (result.label, result.rpm) == ("healthy", 1700)


@pytest.mark.parametrize(
    "samples",
    [
        pytest.param(5 * tone(B6205.outer * SPEED), id="a tone at a fault order"),
        pytest.param(5 * (tone(4000) + tone(4000 + B6205.outer * SPEED)), id="tones that beat"),
        pytest.param(5 * tone(4000) * (1 + tone(B6205.inner * SPEED) / 2), id="a smooth swell"),
        pytest.param(
            sum(9 / (1 + abs(k)) * tone(4200 + 120 * k, k * k) for k in range(-2, 3)),
            id="slot harmonics",
        ),
        pytest.param(
            (1 + 0.4 * tone(SPEED)) * sum(4 * tone(k * 37 * SPEED) for k in (1, 2, 3)),
            id="an eccentric gear",
        ),
        pytest.param(ringing(every(19)), id="meshing teeth"),
        pytest.param(np.random.default_rng(1).normal(size=TIME.size).cumsum(), id="red noise"),
    ],
)
def test_what_is_no_impact_is_healthy(samples):
    assert screened(samples).label == "healthy"


@pytest.mark.parametrize(
    ("turns", "reason"),
    [
        (every(1), "in step with the shaft"),
        (every(2.8), "no fault order"),
        (every(8.3), "no fault order"),
        (every(B6205.ball / 2), "no fault order"),
        (every(B6205.cage), "no fault order"),
        (every(120 / SPEED), "electrical"),
        (every(300 / SPEED), "electrical"),
        (np.random.default_rng(0).uniform(0, 80, 150), "no steady rate"),
    ],
)
def test_other_impacts_are_unknown(turns, reason):
    result = screened(2 * ringing(turns))
    assert (result.status, result.label) == ("unknown", None)
    assert reason in result.summary


def test_the_tones_of_a_drive_are_no_fault():
    spacing = 4.04 * SPEED  # four poles and 1% of slip, which is a 6203's ball order
    tones = sum(4 / (1 + abs(k)) * tone(4000 + k * spacing) for k in range(-6, 7))
    result = screened(tones, bearing=Bearing.parse("6203"))
    assert (result.status, "electrical" in result.summary) == ("unknown", True)


def test_fast_and_regular_impacts_that_whitening_removes(rng):
    speed = 58.3
    turns = (np.arange(1100) + rng.normal(0, 0.005, 1100)) / 6.6
    samples = ringing(turns, speed=speed) / 4 + tone(speed)
    bearing = Bearing(outer=6.6, inner=10.4, ball=4.4)
    result = screened(samples, shaft=0, rpm=60 * speed, bearing=bearing)
    assert (result.label, result.evidence["outer"].whitened) == ("outer", False)
    assert screened(samples, shaft=0, rpm=60 * speed).label not in FAULTS


def test_a_louder_shaft_does_not_rename_a_fault():
    other = SPEED * B6205.outer / B6205.inner
    shaft = sum(30 * tone(k * other) for k in range(1, 7))
    result = screened(ringing(every(B6205.outer)) + shaft, shaft=0.3)
    assert (result.status, "Measure the speed" in result.summary) == ("inconclusive", True)


def test_a_sideband_at_the_ball_order_is_no_ball():
    bearing = Bearing.parse("6203")
    turns = every(bearing.inner)
    loaded = np.maximum(np.cos(2 * np.pi * turns), 0) ** 2
    assert screened(3 * ringing(turns, loaded), bearing=bearing).label == "inner"


@pytest.mark.parametrize("jitter", [0.04, 0.12])
def test_a_ball_whose_spin_wanders(rng, jitter):
    turns = rng.normal(1, jitter, 400).cumsum() / B6205.ball
    loaded = 1 + np.cos(2 * np.pi * B6205.cage * turns)
    assert screened(ringing(turns, loaded)).label == "ball"


@pytest.mark.parametrize(("change", "expected"), [(0.04, "outer"), (0.3, None)])
def test_a_changing_speed_hides_no_fault(change, expected):
    speed = SPEED * (1 + change * (TIME / 3 - 0.5))
    shaft = np.cos(2 * np.pi * speed.cumsum() / RATE)
    result = screened(ringing(every(B6205.outer), speed=speed) / 2 + shaft, shaft=0)
    assert result.label == expected


@pytest.mark.parametrize(
    ("settings", "need"),
    [
        ({"duration": 0.3}, "too short"),
        ({"duration": 0.001}, "too short"),
        ({"duration": 1, "rpm": 300}, "too short"),
        ({"sample_rate": 3200}, "sample rate of at least"),
        ({"sample_rate": 500}, "sample rate of at least"),
        ({"rpm": 30_000}, "up to 10831 Hz"),
    ],
)
def test_too_little_data_says_what_is_needed(settings, need):
    result = judder.screen(simulate(**settings))
    assert (result.status, result.label) == ("inconclusive", None)
    assert need in result.summary


def test_the_length_that_is_asked_for_is_enough():
    asked = judder.screen(simulate(duration=0.3, rpm=1000)).summary.split("Record ")[1].split()[0]
    assert judder.screen(simulate(duration=float(asked), rpm=1000)).label == "healthy"


def test_little_data_can_still_show_a_fault():
    assert judder.screen(simulate("outer", duration=0.3)).label == "outer"
    assert judder.screen(simulate("outer", sample_rate=3200)).label == "outer"


def test_upsampling_adds_no_bandwidth():
    samples = signal.resample_poly(simulate(sample_rate=3200).samples[0], 8, 1)
    result = judder.screen(Recording(samples, 25_600), rpm=1772, bearing="6205")
    assert result.status == "inconclusive"


def test_a_pure_tone_has_no_bandwidth():
    result = judder.screen(Recording(tone(SPEED), RATE), rpm=60 * SPEED, bearing=B6205)
    assert result.status == "inconclusive"


def test_any_live_channel_can_show_the_fault():
    healthy, faulty = simulate().samples[0], simulate("inner").samples[0]
    recording = Recording([0 * healthy, 1e4 * healthy, faulty], 12_000, channels=("x", "y", "z"))
    result = judder.screen(recording, rpm=1772, bearing=6205)
    assert (result.label, result.evidence["inner"].channel) == ("inner", "z")
    assert result.warnings == ("Channel x holds no vibration, and was left out.",)
    assert judder.screen(recording.select("x"), rpm=1772, bearing=6205).status == "no_signal"


def test_heavy_clipping_rules_nothing_out():
    samples = 9 * tone(SPEED) + np.random.default_rng(0).normal(size=TIME.size)
    rail = np.quantile(np.abs(samples), 0.8)
    result = judder.screen(Recording(samples.clip(-rail, rail), RATE), rpm=1422, bearing=B6205)
    assert result.status == "inconclusive"
    assert any("clipped: 20" in text for text in result.warnings)


@pytest.mark.parametrize(
    "rpm", [0, -5, np.nan, np.inf, 1e6, "fast", "1800:900", "900:", (1, 2, 3), (100, 5000), []]
)
def test_a_bad_speed_is_refused(rpm):
    with pytest.raises(ValueError, match="Cannot use the speed"):
        judder.screen(simulate(duration=0.1), rpm=rpm)


def test_what_is_missing_is_named():
    recording = simulate(duration=0.1)
    for change, option in [
        ({"sample_rate": None}, "--sample-rate"),
        ({"metadata": {"bearing": "6205"}}, "--rpm"),
        ({"metadata": {"rpm": 1772}}, "--bearing"),
    ]:
        with pytest.raises(ValueError, match=option):
            judder.screen(replace(recording, **change))
    with pytest.raises(ValueError, match="takes a Recording"):
        judder.screen(recording.samples, rpm=1772, bearing="6205")


def test_any_settings_give_a_verdict_and_noise_gives_no_fault(rng):
    for _ in range(150):
        rate, rpm = 10 ** rng.uniform(3.2, 5), 10 ** rng.uniform(1.5, 4.07)
        inner = 1 + 98 * rng.random() ** 4
        bearing = Bearing(outer=rng.uniform(1, inner), inner=inner, ball=rng.uniform(1, 12))
        recording = Recording(rng.normal(size=round(10 ** rng.uniform(2, 4.7))), rate)
        result = judder.screen(recording, rpm=(rpm, rpm * rng.choice([1, 3])), bearing=bearing)
        assert result.label in (None, "healthy")
        json.dumps(result.to_dict(), allow_nan=False)


def test_real_rigs(data):
    rigs = screening_rigs.load_rigs()
    scores = {name: screening_rigs.compute_balanced_accuracy(rig) for name, rig in rigs.items()}
    assert np.mean(list(scores.values())) >= 0.88
    assert min(scores["HIT"], scores["MFPT"]) >= 0.95
    for recording in (recording for name in scores for recording in rigs[name]):
        right = screening_rigs.get_outcome(recording)
        assert right == "right" if recording.label == "healthy" else right != "wrong fault"


def test_a_healthy_motor_with_slot_tones_in_one_channel(data):
    recording = judder.read(data / "cwru/97.mat", 48_000, "DE,FE")
    assert judder.screen(recording, rpm=1797, bearing="6205").label == "healthy"


@pytest.mark.parametrize("name", ["Healthy/h30hz50.csv", "BrokenTooth/b30hz50.csv"])
def test_a_real_gearbox_has_no_bearing_fault(data, name):
    recording = judder.read(data / "gearbox" / name, 12_800)  # its 30 Hz shaft suggests this rate
    for bearing in "6203", "6205", "ER10K":
        assert judder.screen(recording, rpm=1800, bearing=bearing).label not in FAULTS
