// The sufficient statistics (evidence) of each window, and the verdict on a sum of them.
// docs/diagnosis.md has the decision rules.
#pragma once

#include "common/view.hpp"

namespace judder::cpu {

// A row of evidence holds these counts, the classes' probabilities, then each channel's summaries.
enum Count { kWindowCount, kLiveCount, kCounts };

// `views` is (n, channels, features), all logarithms. A row of `groups` defines one summary: its
// first feature, one past its last, and 0 for their mean or 2 for the logarithm of their RMS. A
// window is live if every channel's variance exceeds `min_variance`. Any other sets only
// kWindowCount.
void compute_evidence(View<const float, 3> views, Matrix<const Index> groups,
                      Matrix<const double> probabilities, Matrix<const double> variance,
                      Vector<const double> min_variance, Matrix<double> evidence,
                      Vector<bool> live);

// A profile is a multiple of this many numbers for its shape, and then one for its level in dB.
constexpr Index kShapeMultiple = 16;

// `axes` is (channels, groups, size), and takes summaries to a profile. The next three are
// (prototypes, channels, size): a mean of n windows may differ from `centre` by a variance of
// `tolerance + scatter / n`.
struct Prototypes {
  View<const float, 3> axes, centre, tolerance, scatter;
  Vector<const float> width;  // a factor on the distance from one window, to compare prototypes
  Vector<const Index> class_index;  // -1 for a noise prototype, which only rejects classes
};

// `DecisionThresholds` in diagnosis/model.py documents these fields.
struct Rules {
  double effective_sample_size, min_confidence, min_live_fraction, competitor_factor,
      competitor_margin, gain_error_db, gain_error_margin, max_distance, min_support_fraction,
      gain_error_penalty, disagreement_weight, competitor_exponent;
};

enum Status { kKnown, kUnknown, kInconclusive, kNoSignal };

struct Verdicts {
  Vector<Index> status, closest;
  Vector<double> confidence, novelty;
  Matrix<double> probabilities;  // contiguous along classes
  Vector<double> shape_novelty;  // the novelty with the level ignored
};

// Writes the verdict on each row of summed `evidence`.
void judge(Matrix<const double> evidence, const Prototypes& prototypes, const Rules& rules,
           const Verdicts& out);

}  // namespace judder::cpu
