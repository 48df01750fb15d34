// The supervisory mechanism: which candidates are added to the network.
#pragma once

#include <vector>

#include "common/view.hpp"

namespace judder::cpu {

struct Supervision {
  Vector<const double> contractions;  // the schedule of r, ascending
  bool every_output;                  // ξ ≥ 0 on every output (equation 5), or only in sum
  Index nodes;                        // the network's current node count
  double goal;                        // the target squared error, at which selection stops
};

// Admits up to `max_count` candidates, each the one with the largest Σξ under the first r that any
// passes. `cross` is residual · hidden, (outputs, candidates), `norms` is hᵀh, and `energy` is as
// `extend` leaves it.
//
// Without `gram`, each candidate is scored independently. With it, each is scored by its component
// orthogonal to the network and to the candidates already admitted. `gram` holds the inner products
// of the components orthogonal to the network.
std::vector<Index> select(Matrix<const double> cross, Vector<const double> norms,
                          Matrix<const double> gram, Matrix<const double> energy, Supervision rule,
                          Index max_count);

}  // namespace judder::cpu
