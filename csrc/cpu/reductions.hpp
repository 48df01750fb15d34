// The reductions over labelled rows that dominate the default model's training time.
#pragma once

#include "common/view.hpp"

namespace judder::cpu {

// out(k) is the weighted mean of the rows whose label is k, or 0 if there are none.
template <class T>
void means(Matrix<const T> rows, Vector<const Index> labels, Vector<const float> weights,
           Matrix<T> out);

// Σᵢ row_weights(i) · log Σₖ exp(prior(k) + Σₘ weights(m) · scores(m, k, i)), and its gradient in
// `weights`. The number of rows, which is the last axis, must be a multiple of kRowMultiple.
constexpr Index kRowMultiple = 16;
double log_partition(View<const float, 3> scores, Vector<const double> prior,
                     Vector<const float> row_weights, Vector<const double> weights,
                     Vector<double> gradient);

}  // namespace judder::cpu
