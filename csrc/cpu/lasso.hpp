// Coordinate descent on |t - Hβ|² + alpha·|β|₁ for each output t, through the Gram matrix.
#pragma once

#include "common/view.hpp"

namespace judder::cpu {

// `gram` is HᵀH, a row of `cross` is Hᵀt and `energy` is tᵀt. Each row of `weights` is an initial
// value, updated in place by `sweeps` passes. `report`, (2, outputs), receives each objective and
// duality gap.
void descend(Matrix<const double> gram, Matrix<const double> cross, Vector<const double> energy,
             double alpha, Index sweeps, Matrix<double> weights, Matrix<double> report);

}  // namespace judder::cpu
