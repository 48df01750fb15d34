// Converts float64 or widely strided windows to the float32 blocks that the feature kernels take.
#pragma once

#include <functional>

#include "common/spectra.hpp"

namespace judder::cpu {

// Calls process_block(first, block) for blocks that cover `samples`, (outer, inner, time). Where a
// block must be copied, it is used while it is in cache; otherwise one block covers all windows.
template <class T>
void in_blocks(View<const T, 3> samples, const std::function<void(Index, Windows)>& process_block);

}  // namespace judder::cpu
