// Gaussian noise of any colour, added to windows.
#pragma once

#include <cstdint>

#include "common/view.hpp"

namespace judder::cpu {

constexpr Index kNoiseMultiple = 32;  // of a period, which is then at least two vectors

// out(i, channel) is the window minus its mean, plus noise of ratio(i) times its RMS. The noise's
// amplitude at frequency k / period is exp(Σⱼ amounts(i, j) · shapes(j, k)). `shapes` spans a whole
// period of at least the window's length, and must be even about its middle.
void add_noise(View<const float, 3> windows, std::uint64_t seed, Matrix<const float> amounts,
               Matrix<const float> shapes, Vector<const double> ratio, View<float, 3> out);

}  // namespace judder::cpu
