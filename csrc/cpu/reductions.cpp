#include "cpu/reductions.hpp"

#include <limits>

#include "cpu/lanes.hpp"

namespace judder::cpu {

template <class T>
void means(Matrix<const T> rows, Vector<const Index> labels, Vector<const float> weights,
           Matrix<T> out) {
  const Index count = out.shape[0], width = out.shape[1];
  std::vector<double> sums(count * width), total_weights(count);
  for (Index i = 0; i < rows.shape[0]; ++i) {
    const double weight = weights(i);
    const T* row = &rows(i);
    double* sum = sums.data() + labels(i) * width;
    for (Index j = 0; j < width; ++j) sum[j] += weight * row[j];
    total_weights[labels(i)] += weight;
  }
  for (Index k = 0; k < count; ++k)
    for (Index j = 0; j < width; ++j)
      out(k, j) = static_cast<T>(total_weights[k] > 0 ? sums[k * width + j] / total_weights[k] : 0);
}

template void means(Matrix<const float>, Vector<const Index>, Vector<const float>, Matrix<float>);
template void means(Matrix<const double>, Vector<const Index>, Vector<const float>, Matrix<double>);

double log_partition(View<const float, 3> scores, Vector<const double> prior,
                     Vector<const float> row_weights, Vector<const double> weights,
                     Vector<double> gradient) {
  constexpr float kMinLogit = -40;  // negligible, and avoids subnormal products
  const auto [members, classes, rows] = scores.shape;
  Aligned<Floats> logits(classes);
  double total = 0;
  for (Index m = 0; m < members; ++m) gradient(m) = 0;
  for (Index i = 0; i < rows; i += kWidth) {
    Floats max_logit(std::numeric_limits<float>::lowest()), sum(0);
    for (Index k = 0; k < classes; ++k) {
      logits[k] = static_cast<float>(prior(k));
      for (Index m = 0; m < members; ++m)
        logits[k] += static_cast<float>(weights(m)) * Floats::load_unaligned(&scores(m, k, i));
      max_logit = xsimd::max(max_logit, logits[k]);
    }
    for (Floats& value : logits)
      sum += value = xsimd::exp(xsimd::max(value - max_logit, Floats(kMinLogit)));
    const Floats weight = Floats::load_unaligned(&row_weights(i));
    total += xsimd::reduce_add(weight * (max_logit + xsimd::log(sum)));
    for (Index m = 0; m < members; ++m) {
      Floats expected(0);
      for (Index k = 0; k < classes; ++k)
        expected = xsimd::fma(logits[k], Floats::load_unaligned(&scores(m, k, i)), expected);
      gradient(m) += xsimd::reduce_add(expected * weight / sum);
    }
  }
  return total;
}

}  // namespace judder::cpu
