// Polyphase filtering: the inner loop of a change of sample rate.
#pragma once

#include "common/view.hpp"

namespace judder::cpu {

// A filter's length is a multiple of this, which is two vectors of any instruction set.
constexpr Index kTapMultiple = 16;

// With up = taps.shape[0] and p = first + i * down, out(row, i) is the dot product of
// taps(p % up, :) and signal(row, p / up :). Rows are contiguous. Each sum has a fixed order, so a
// signal gives the same bits however it is split between calls.
void resample(Matrix<const double> signal, Matrix<const double> taps, Index down, Index first,
              Matrix<double> out);

}  // namespace judder::cpu
