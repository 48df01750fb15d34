import json

import numpy as np
import pytest

from judder import Bearing


@pytest.mark.parametrize(
    ("designation", "published"),
    [
        ("6205", {"outer": 3.5848, "inner": 5.4152, "ball": 4.7135, "cage": 0.39828}),
        ("6203", {"outer": 3.0530, "inner": 4.9469, "ball": 3.9874, "cage": 0.3817}),
        ("ER16K", {"outer": 3.572, "inner": 5.43, "ball": 2 * 2.322}),
        ("UER204", {"outer": 123.32 / 40, "inner": 196.68 / 40}),
    ],
)
def test_geometry_gives_the_published_orders(designation, published):
    bearing = Bearing.parse(designation)
    assert {name: getattr(bearing, name) for name in published} == pytest.approx(published, 2e-3)


def test_at_a_right_angle_both_races_pass_half_of_the_elements():
    thrust = Bearing.from_geometry(
        elements=14, element_diameter=1, pitch_diameter=8, contact_angle=90
    )
    assert thrust.orders == pytest.approx({"outer": 7, "inner": 7, "ball": 8})


@pytest.mark.parametrize(
    "text",
    [
        6205,
        6205.0,
        " skf 6205-2RS JEM",
        "6205-2Z/C3",
        "outer=3.5848, inner = 5.4152; BALL=4.7135",
        "elements=9 element_diameter=0.3126 pitch_diameter=1.537",
    ],
)
def test_equivalent_spellings_parse_to_one_bearing(text):
    assert Bearing.parse(text).orders == pytest.approx(Bearing.parse("6205").orders, 1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("62050", "not one of 6203"),
        ("16205", "not one of"),
        ("", "not one of"),
        ("outer=3.5 inner=5.4", "Give its orders"),
        ("outer=107 inner=162 ball=141", "not Hz"),
        ("outer=nan inner=5.4 ball=4.7", "outer order"),
        ("outer=5.4 inner=3.6 ball=4.7", "swapped"),
        ("elements=8.5 element_diameter=8 pitch_diameter=39", "an integer"),
        ("elements=9 element_diameter=7.94 pitch_diameter=1.537", "same unit"),
        ("elements=9 element_diameter=8 pitch_diameter=39 contact_angle=-5", "0 to 90"),
    ],
)
def test_invalid_bearing_is_rejected(text, message):
    with pytest.raises(ValueError, match=message):
        Bearing.parse(text)


def test_orders_are_python_floats():
    assert json.dumps(Bearing(outer=np.float32(3.5), inner=5, ball=np.int64(4)).orders)
    with pytest.raises(ValueError, match="not None"):
        Bearing(outer=3.5, inner=5.5, ball=None)
