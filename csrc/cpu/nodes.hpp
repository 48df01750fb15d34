// Hidden nodes applied to rows of features: while a network grows, and when it predicts.
#pragma once

#include "common/view.hpp"

namespace judder::cpu {

// Weights are held in panels of this many nodes, one cache line per feature.
constexpr Index kPanel = 16;
using Panels = View<const float, 3>;  // (panels, features + 1, kPanel); the last line is the bias

void pack(Matrix<const float> weights, Vector<const float> bias, View<float, 3> panels);

// Two adjacent features as 16-bit integers, which x86 multiplies at twice the rate of floats.
using Twin = std::int32_t;

// Rounds `values` to integers, scaled as far as a product of two rows allows without overflow.
// Returns the value of one unit. T is Twin, or float to carry a Twin's bits through `pack`.
template <class T>
float coarsen(Matrix<const float> values, Matrix<T> int16_pairs);

struct Scaling {
  Vector<const double> centre, gain;
};

// out = (rows - centre) · gain. Throws std::invalid_argument on NaN or infinity, as does `predict`.
template <class T>
void rescale(Matrix<const T> rows, Scaling scaling, Matrix<float> out);

// hidden = row_factors · sigmoid(unit · rows · weightsᵀ + bias), cross = residual · hidden, and
// norms is the sum of each squared column of hidden: all that ξ needs. `hidden` is padded to
// complete panels.
template <class T>
void evaluate(Matrix<const T> rows, float unit, Vector<const float> row_factors, Panels panels,
              Matrix<const double> residual, Matrix<float> hidden, Matrix<double> cross,
              Vector<double> norms);

// scores += sigmoid(scaled rows · weightsᵀ + bias) · outputᵀ; `output` is padded to complete
// panels.
template <class T>
void predict(Matrix<const T> rows, Scaling scaling, Panels panels, Matrix<const double> output,
             Matrix<double> scores);

}  // namespace judder::cpu
