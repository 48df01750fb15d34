import numpy as np
import pytest
from matplotlib.figure import Figure

import judder
from judder.datasets import simulate


def test_highest_peak_is_at_the_marked_fault_frequency():
    result = judder.screen(simulate("outer"), rpm=1500)
    ax = judder.report.plot_envelope(result, Figure().add_subplot())
    markers = {bars.get_label().split(",")[0]: bars.get_segments() for bars in ax.collections}
    assert list(markers) == ["outer", "inner", "ball"]
    outer = np.array(markers["outer"])[:, 0, 0]
    np.testing.assert_allclose(outer, 3.5848 * 1772 / 60 * np.arange(1, 4), rtol=0.003)
    frequencies, depth = ax.lines[0].get_data()
    assert frequencies[depth.argmax()] == pytest.approx(outer[0], rel=0.015)


def test_result_without_a_spectrum_raises_an_error_with_the_reason():
    with pytest.raises(ValueError, match="too short"):
        judder.report.plot_envelope(judder.screen(simulate(duration=0.01)))
