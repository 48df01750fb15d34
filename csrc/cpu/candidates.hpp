// The weights and biases of candidate nodes.
#pragma once

#include <cstdint>

#include "common/view.hpp"

namespace judder::cpu {

// Each weight is uniform on (-scale, scale).
void uniform_weights(std::uint64_t seed, float scale, Matrix<float> weights);

// w = scale · (xᵢ - xⱼ) / (|xᵢ - xⱼ|² + floor) for each column (i, j) of `pairs`.
void pair_weights(Matrix<const float> rows, Matrix<const Index> pairs, float scale, float floor,
                  Matrix<float> weights);

// uᵀXv is the dot product of X with uvᵀ. Forming that once per node costs no more operations per
// row than the two-step product, and lets bilinear nodes use the tiles of the others.
void bilinear_weights(Matrix<const float> left, Matrix<const float> right, Matrix<float> weights);

// b = -w · (xᵢ + xⱼ) / 2, which is equation 8 where i = j.
void centred_bias(Matrix<const float> rows, Matrix<const Index> pairs, Matrix<const float> weights,
                  Vector<float> bias);

}  // namespace judder::cpu
