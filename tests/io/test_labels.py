import pytest

from judder.io.labels import select_healthy_classes

HEALTHY_NAMES = [
    *("healthy", "Normal_2", "OK", "no fault", "good-1hp", "baseline", "bearing_healthy"),
    *("0_normal", "NoFault", "fault-free", "faultless", "pump1_healthy", "healthy_600rpm"),
    *(
        "Normal_load0",
        "healthy ball bearing",
        "without_damage",
        "K001 undamaged",
        "healthy_low_load",
        "healthy_A",
    ),
]
FAULT_NAMES = [
    *("outer", "normal_load_outer_fault", "OK_broken", "unhealthy", "not ok", "abnormal", "NOK"),
    *("inner_normal_load", "normal wear", "healthy_bearing_unbalanced_rotor", "IR007", "ball"),
    *("BrokenTooth", "imbalance", "misaligned", "no fault, then failed", "good_cage_cracked"),
]
DOUBTFUL_NAMES = [
    *("", "0", "run-in", "normal_load", "normal_load_B", "almost_healthy", "good_but_noisy"),
    *("normal_speed_whirl", "pump7", "Normal_B007", "normal_I", "health_low", "no load"),
]


@pytest.mark.parametrize("name", HEALTHY_NAMES)
def test_healthy_name_is_healthy_alone_and_among_others(name):
    assert select_healthy_classes(["inner", name]) == (name,)
    assert select_healthy_classes([name]) == (name,)


@pytest.mark.parametrize("name", FAULT_NAMES)
def test_fault_name_is_never_healthy(name):
    assert select_healthy_classes(["healthy", name]) == ("healthy",)
    assert select_healthy_classes([name]) == ()


@pytest.mark.parametrize("name", DOUBTFUL_NAMES)
def test_doubtful_name_is_healthy_only_as_the_lone_class(name):
    assert select_healthy_classes(["inner", name]) == ()
    assert select_healthy_classes([name]) == (name,)


def test_word_in_every_label_is_neutral_unless_it_states_a_fault():
    assert select_healthy_classes(["kiln_healthy", "kiln_outer"]) == ("kiln_healthy",)
    assert select_healthy_classes(["outer_normal", "outer_high"]) == ()


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (["health_0", "health_1", "health_2"], []),
        (["ok_0", "ok_1"], []),
        (["health_high", "health_low"], []),
        (["normal", "normal_2"], ["normal"]),
        (["healthy_600rpm", "healthy_900rpm"], ["healthy_600rpm", "healthy_900rpm"]),
    ],
)
def test_health_word_in_every_label_needs_more_than_a_grade_beside_it(classes, expected):
    assert list(select_healthy_classes(classes)) == expected


def test_explicit_choice_overrides_the_names():
    classes = ["healthy", "outer", "run-in"]
    assert select_healthy_classes(classes, "run-in") == ("run-in",)
    assert select_healthy_classes(classes, []) == ()
    with pytest.raises(ValueError, match=r"no class 'fine'\. healthy must name"):
        select_healthy_classes(classes, ["healthy", "fine"])
