#include "cpu/dkld.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <stdexcept>
#include <string>

#include "common/dkld.hpp"
#include "cpu/lanes.hpp"
#include "cpu/threads.hpp"

// xsimd's logarithm, with its special cases, would take half of the kernel's time. Here x = 2ᵉ·m
// with m in [√½, √2), and log m = 2·atanh((m − 1) / (m + 1)), whose series is truncated at 1e-9.
template <>
inline judder::cpu::Floats judder::log_of_normal(cpu::Floats x) {
  constexpr std::int32_t kBitsOfRootHalf = 0x3f3504f3;
  const auto bits = xsimd::bitwise_cast<std::int32_t>(x), e = (bits - kBitsOfRootHalf) >> 23;
  const auto m = xsimd::bitwise_cast<float>(bits - (e << 23));
  const auto s = (m - 1.0f) / (m + 1.0f), z = s * s;
  const auto series = 2.0f + z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9))));
  return to_float(e) * std::numbers::ln2_v<float> + s * series;
}

namespace judder::cpu {
namespace {

// Each task is summed separately, so the total does not depend on the number of threads.
constexpr Index kPairsPerTask = 4096;
constexpr double kCostPerPair = 100;

template <class T>
JUDDER_FLATTEN double sum_block(const T* logits, const T* targets, T* gradient, Index count,
                                T scale) {
  // A separate pass: one dependency chain from exp to log would stall the pipeline.
  for (Index i = 0; i + kLanes<T> <= count; i += kLanes<T>)
    lesser_odds(Batch<T>::load_unaligned(logits + i)).store_unaligned(gradient + i);
  Batch<T> sums(0);
  Index i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    const auto target = Batch<T>::load_unaligned(targets + i);
    if (!all((target >= T(0)) & (target <= T(1)))) break;  // the scalar loop reports it
    const auto odds = Batch<T>::load_unaligned(gradient + i);
    const auto [value, derivative] = dkld(Batch<T>::load_unaligned(logits + i), target, odds);
    (derivative * scale).store_unaligned(gradient + i);
    sums += value;
  }
  double sum = reduce_add(sums);
  for (; i < count; ++i) {
    if (!(targets[i] >= 0 && targets[i] <= 1))
      throw std::invalid_argument("A target is " + std::to_string(targets[i]) +
                                  ". Pass probabilities: 1 for same, 0 for different.");
    const auto [value, derivative] = dkld(logits[i], targets[i]);
    gradient[i] = derivative * scale;
    sum += value;
  }
  return sum;
}

}  // namespace

template <class T>
double mean_dkld(Vector<const T> logits, Vector<const T> targets, Vector<T> gradient) {
  const Index count = logits.shape[0], blocks = ceil_div(count, kPairsPerTask);
  std::vector<double> sums(blocks);
  parallel_for(blocks, kCostPerPair * count, [&](Index block) {
    const Index first = block * kPairsPerTask;
    sums[block] = sum_block(&logits(first), &targets(first), &gradient(first),
                            std::min(kPairsPerTask, count - first), T(1) / count);
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0) / count;
}

template double mean_dkld(Vector<const float>, Vector<const float>, Vector<float>);
template double mean_dkld(Vector<const double>, Vector<const double>, Vector<double>);

}  // namespace judder::cpu
