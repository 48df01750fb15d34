#include "cpu/verdicts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "cpu/lanes.hpp"
#include "cpu/threads.hpp"

namespace judder::cpu {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Pseudo-votes for the closest class, which keep the agreement of a few windows near 1.
constexpr double kPriorVoteCount = 2;

float compute_log_rms(const float* logs, Index size) {
  Floats squares(0.0f);
  Index i = 0;
  for (; i + kWidth <= size; i += kWidth)
    squares += xsimd::exp(2 * Floats::load_unaligned(logs + i));
  float sum = xsimd::reduce_add(squares);
  for (; i < size; ++i) sum += std::exp(2 * logs[i]);
  return std::log(sum / static_cast<float>(size)) / 2;
}

// Replaces the summed probabilities of `window_count` windows with pooled probabilities.
// `votes(best_index)` must be the largest.
void pool_probabilities(Vector<double> votes, Index best_index, double window_count,
                        double effective_sample_size) {
  const double exponent =
      window_count * effective_sample_size / (window_count + effective_sample_size - 1);
  const double max_vote = votes(best_index);
  double total = 0;
  for (Index k = 0; k < votes.shape[0]; ++k)
    total += votes(k) = max_vote > 0 ? std::pow(votes(k) / max_vote, exponent) : 1;
  for (Index k = 0; k < votes.shape[0]; ++k) votes(k) /= total;
}

// Returns the mean profile, (channels, size), in a thread-local buffer that the next call reuses.
const float* compute_profile(const double* sums, double window_count, View<const float, 3> axes) {
  const auto [channels, groups, size] = axes.shape;
  thread_local std::vector<float> point;
  thread_local std::vector<float> means;
  point.resize(static_cast<std::size_t>(channels * size));
  means.resize(static_cast<std::size_t>(groups));
  for (Index channel = 0; channel < channels; ++channel) {
    for (Index group = 0; group < groups; ++group)
      means[group] = static_cast<float>(sums[channel * groups + group] / window_count);
    // The last vector overlaps the one before it, as `size` is one more than a multiple.
    for (Index next = 0; next < size; next += kWidth) {
      const Index first = std::min(next, size - kWidth);
      Floats sum(0.0f);
      for (Index group = 0; group < groups; ++group)
        sum = xsimd::fma(Floats(means[group]),
                         Floats::load_unaligned(&axes(channel, group) + first), sum);
      sum.store_unaligned(&point[channel * size + first]);
    }
  }
  return point.data();
}

// Each is the maximum over channels. `shape` and `level` are in standard deviations.
struct Distance {
  double shape, level, level_db;
};

Distance compute_distance(const float* x, float inverse_count, const Prototypes& prototypes,
                          Index p) {
  const Index last = prototypes.centre.shape[2] - 1;
  float shape = 0, level = 0, level_db = 0;
  for (Index channel = 0; channel < prototypes.centre.shape[1]; ++channel, x += last + 1) {
    const float* centre = &prototypes.centre(p, channel);
    const float* tolerance = &prototypes.tolerance(p, channel);
    const float* scatter = &prototypes.scatter(p, channel);
    Floats sum(0.0f);
    for (Index f = 0; f < last; f += kWidth) {
      const Floats d = Floats::load_unaligned(x + f) - Floats::load_unaligned(centre + f);
      sum += d * d /
             (Floats::load_unaligned(tolerance + f) +
              Floats::load_unaligned(scatter + f) * inverse_count);
    }
    const float d = x[last] - centre[last];
    shape = std::max(xsimd::reduce_add(sum) / static_cast<float>(last), shape);
    level = std::max(d * d / (tolerance[last] + scatter[last] * inverse_count), level);
    level_db = std::max(std::abs(d), level_db);
  }
  return {std::sqrt(shape), std::sqrt(level), level_db};
}

// Each is above 1 where it rejects the class.
struct Match {
  double distance, shape_distance;  // from its nearest prototype, with and without the level
  double competitor_ratio;  // its shape distance over the bound from other classes and noise
};

Match match_class(Index class_index, const std::vector<Distance>& distances, double agreement,
                  double window_count, const Prototypes& prototypes, const Rules& rules) {
  const double width_weight = 1 / std::sqrt(std::max(window_count, 1.0));
  double nearest = kInfinity, nearest_shape = kInfinity, own_distance = kInfinity,
         competitor_bound = kInfinity;
  double own_distance_with_gain_error = kInfinity, competitor_bound_with_gain_error = kInfinity;
  for (Index p = 0; p < prototypes.class_index.shape[0]; ++p) {
    const Distance d = distances[p];
    const double scaled = d.shape * (1 + (prototypes.width(p) - 1) * width_weight);
    if (prototypes.class_index(p) == class_index) {
      nearest = std::min(nearest, std::max(d.shape / agreement, d.level));
      nearest_shape = std::min(nearest_shape, d.shape);
      own_distance = std::min(own_distance, scaled);
      // A level error against this prototype too makes a gain error more likely. The cap
      // keeps `shape_novelty` under 1 at any gain where no other class has a similar shape.
      const double penalty =
          rules.gain_error_penalty * std::min(d.level_db / rules.gain_error_db, 2.0);
      own_distance_with_gain_error = std::min(own_distance_with_gain_error, scaled + penalty);
    } else if (prototypes.class_index(p) >= 0 && d.level_db > rules.gain_error_db) {
      competitor_bound_with_gain_error =
          std::min(competitor_bound_with_gain_error, scaled + rules.gain_error_margin);
    } else {
      competitor_bound =
          std::min(competitor_bound, scaled * rules.competitor_factor + rules.competitor_margin);
    }
  }
  const double ratio = std::max(own_distance / competitor_bound,
                                own_distance_with_gain_error / competitor_bound_with_gain_error) /
                       (1 - rules.disagreement_weight * (1 - agreement));
  // A nearer class withholds the label, but it is weak evidence of an unseen class.
  return {nearest, nearest_shape / agreement,
          ratio > 1 ? std::pow(ratio, rules.competitor_exponent) : ratio};
}

}  // namespace

void compute_evidence(View<const float, 3> views, Matrix<const Index> groups,
                      Matrix<const double> probabilities, Matrix<const double> variance,
                      Vector<const double> min_variance, Matrix<double> evidence,
                      Vector<bool> live) {
  const Index rows = views.shape[0], channels = views.shape[1];
  parallel_for(rows, 8.0 * static_cast<double>(rows * channels * views.shape[2]), [&](Index i) {
    std::fill_n(&evidence(i), evidence.shape[1], 0);
    evidence(i, kWindowCount) = 1;
    live(i) = true;
    for (Index channel = 0; channel < channels; ++channel)
      live(i) &= variance(i, channel) > min_variance(channel);
    if (!live(i)) return;
    evidence(i, kLiveCount) = 1;
    double* out = std::copy_n(&probabilities(i), probabilities.shape[1], &evidence(i, kCounts));
    for (Index channel = 0; channel < channels; ++channel)
      for (Index group = 0; group < groups.shape[0]; ++group) {
        const float* logs = &views(i, channel, groups(group, 0));
        const Index size = groups(group, 1) - groups(group, 0);
        *out++ = groups(group, 2)
                     ? compute_log_rms(logs, size)
                     : std::accumulate(logs, logs + size, 0.0f) / static_cast<float>(size);
      }
  });
}

void judge(Matrix<const double> evidence, const Prototypes& prototypes, const Rules& rules,
           const Verdicts& out) {
  const Index row_count = evidence.shape[0], class_count = out.probabilities.shape[1];
  const Index prototype_count = prototypes.class_index.shape[0];
  const double cost =
      4.0 * static_cast<double>(row_count * prototype_count * prototypes.centre.stride[0]);
  parallel_for(row_count, cost, [&](Index i) {
    const double* sums = &evidence(i, kCounts);
    const double live_count = std::max(evidence(i, kLiveCount), 1e-9);
    const Vector<double> votes{&out.probabilities(i), {class_count}, {1}};
    const float* profile = compute_profile(sums + class_count, live_count, prototypes.axes);

    // Discard the votes for classes beyond max_distance, unless too few votes would remain.
    thread_local std::vector<Distance> distances;
    distances.resize(static_cast<std::size_t>(prototype_count));
    std::fill_n(votes.data, class_count, 0);
    for (Index p = 0; p < prototype_count; ++p) {
      distances[p] = compute_distance(profile, static_cast<float>(1 / live_count), prototypes, p);
      const Index class_index = prototypes.class_index(p);
      if (class_index >= 0 && distances[p].shape <= rules.max_distance)
        votes(class_index) = sums[class_index];
    }
    double vote_total = std::accumulate(votes.data, votes.data + class_count, 0.0);
    if (!(vote_total >= rules.min_support_fraction * live_count)) {
      std::copy_n(sums, class_count, votes.data);
      vote_total = live_count;
    }
    const Index closest = std::max_element(votes.data, votes.data + class_count) - votes.data;
    const double agreement = (votes(closest) + kPriorVoteCount) / (vote_total + kPriorVoteCount);
    pool_probabilities(votes, closest, live_count, rules.effective_sample_size);

    const Match match = match_class(closest, distances, agreement, live_count, prototypes, rules);
    out.closest(i) = closest;
    out.confidence(i) = votes(closest);
    out.novelty(i) = std::max(match.distance, match.competitor_ratio);
    out.shape_novelty(i) = std::max(match.shape_distance, match.competitor_ratio);
    const bool is_silent =
        evidence(i, kLiveCount) <= rules.min_live_fraction * evidence(i, kWindowCount);
    // The comparisons are negated so that NaN never gives kKnown.
    out.status(i) = is_silent                                      ? kNoSignal
                    : !(out.novelty(i) <= 1)                       ? kUnknown
                    : !(out.confidence(i) >= rules.min_confidence) ? kInconclusive
                                                                   : kKnown;
  });
}

}  // namespace judder::cpu
