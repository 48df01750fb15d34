#include "cpu/resample.hpp"

#include <algorithm>

#include "cpu/lanes.hpp"
#include "cpu/threads.hpp"

namespace judder::cpu {
namespace {

using Vec = Batch<double>;
constexpr Index kWidth = kLanes<double>;
constexpr Index kOutputsPerPass = 4;

// Count outputs of one phase, which share each load of its taps.
template <Index Count>
void apply_filter(const double* signal, Index signal_step, const double* taps, Index length,
                  double* out, Index out_step) {
  Vec even[Count], odd[Count];
  for (Index k = 0; k < Count; ++k) even[k] = odd[k] = Vec(0.0);
  for (Index t = 0; t < length; t += 2 * kWidth) {
    const Vec a = Vec::load_unaligned(taps + t), b = Vec::load_unaligned(taps + t + kWidth);
    for (Index k = 0; k < Count; ++k) {
      const double* x = signal + k * signal_step + t;
      even[k] = xsimd::fma(a, Vec::load_unaligned(x), even[k]);
      odd[k] = xsimd::fma(b, Vec::load_unaligned(x + kWidth), odd[k]);
    }
  }
  for (Index k = 0; k < Count; ++k) out[k * out_step] = xsimd::reduce_add(even[k] + odd[k]);
}

}  // namespace

void resample(Matrix<const double> signal, Matrix<const double> taps, Index down, Index first,
              Matrix<double> out) {
  const Index up = taps.shape[0], length = taps.shape[1], count = out.shape[1];
  const Index tile = round_up(1024, kOutputsPerPass * up), tiles = ceil_div(count, tile);
  const double cost = static_cast<double>(out.shape[0] * count * length) / 4;
  parallel_for(out.shape[0] * tiles, cost, [&](Index task) {
    const Index row = task / tiles, begin = task % tiles * tile;
    const Index end = std::min(begin + tile, count);
    for (Index first_output = begin; first_output < std::min(begin + up, end); ++first_output) {
      const Index position = first + first_output * down;
      const double* phase = &taps(position % up);
      Index i = first_output, signal_index = position / up;
      for (; i + (kOutputsPerPass - 1) * up < end;
           i += kOutputsPerPass * up, signal_index += kOutputsPerPass * down)
        apply_filter<kOutputsPerPass>(&signal(row, signal_index), down, phase, length, &out(row, i),
                                      up);
      for (; i < end; i += up, signal_index += down)
        apply_filter<1>(&signal(row, signal_index), down, phase, length, &out(row, i), up);
    }
  });
}

}  // namespace judder::cpu
