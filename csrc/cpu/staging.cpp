#include "cpu/staging.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include "cpu/threads.hpp"

namespace judder::cpu {
namespace {

constexpr Index kCacheLineFloats = 16;
constexpr Index kBlockSamples = 1 << 15, kMaxBlockSamples = 1 << 20;
constexpr double kCostPerSample = 50;

}  // namespace

template <class T>
void in_blocks(View<const T, 3> samples, const std::function<void(Index, Windows)>& process_block) {
  const Index inner = samples.shape[1], count = samples.shape[0] * inner;
  const Index length = samples.shape[2], stride = samples.stride[2];
  const bool is_strided = std::abs(stride) >= kCacheLineFloats;
  if constexpr (std::is_same_v<T, float>) {
    if (!is_strided) return process_block(0, {samples});
  }
  const Index step = std::min(round_up(ceil_div(kBlockSamples, length), 2 * kCacheLineFloats),
                              ceil_div(kMaxBlockSamples, length));
  const Index pitch = (ceil_div(length, kCacheLineFloats) | 1) * kCacheLineFloats;
  parallel_for(ceil_div(count, step), kCostPerSample * count * length, [&](Index task) {
    const Index first = task * step, size = std::min(step, count - first);
    std::vector<const T*> windows;
    for (Index i = first; i < first + size; ++i) windows.push_back(&samples(i / inner, i % inner));
    const std::unique_ptr<float[]> block(new float[size * pitch]);
    if (is_strided) {  // neighbouring windows share their cache lines
      for (Index t = 0; t < length; ++t)
        for (Index i = 0; i < size; ++i)
          block[i * pitch + t] = static_cast<float>(windows[i][t * stride]);
    } else {
      for (Index i = 0; i < size; ++i)
        for (Index t = 0; t < length; ++t)
          block[i * pitch + t] = static_cast<float>(windows[i][t * stride]);
    }
    process_block(first, {{block.get(), {1, size, length}, {0, pitch, 1}}});
  });
}

template void in_blocks(View<const float, 3>, const std::function<void(Index, Windows)>&);
template void in_blocks(View<const double, 3>, const std::function<void(Index, Windows)>&);

}  // namespace judder::cpu
