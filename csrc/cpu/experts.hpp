// The default model's prediction from the features of a window. ensemble/mixture.py gives the
// formulas.
#pragma once

#include <vector>

#include "common/view.hpp"

namespace judder::cpu {

// x ↦ [x, 1] · matrix, with the columns padded to complete vectors.
struct Layer {
  explicit Layer(Matrix<const float> matrix);

  Index inputs, outputs, pitch;
  std::vector<float> lines;
};

struct Expert {
  Layer projection, hidden, output, reach;
};

struct Mixture {
  Expert gate;
  std::vector<Expert> experts;
  std::vector<std::vector<Index>> routes;  // for each output of the gate, the experts to try
};

// Throws std::invalid_argument if a row holds NaN or infinity.
void consult(const Mixture& mixture, Matrix<const float> rows, Matrix<double> probabilities);

}  // namespace judder::cpu
