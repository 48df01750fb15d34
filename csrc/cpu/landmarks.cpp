#include "cpu/landmarks.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>

namespace judder::cpu {
namespace {

// A landmark is indexed at kStride consecutive positions, so a scan visits every kStride-th.
constexpr Index kStride = 8;
constexpr Index kPatternBits = 55;  // with kStride, it fits the 62 valid bits of 64 samples
constexpr Word kPatternMask = (Word{1} << kPatternBits) - 1;
// Neighbouring bits are correlated, so a key needs more of them than the hash has.
constexpr Index kMinHashBits = 16, kExtraKeyBits = 6, kMaxPatternErrors = 5;
// These two bound the work for each position and each track, however alike the signals are.
constexpr Index kMaxBucketSize = 4, kMaxRejections = 3;
constexpr Index kRankingWindow = 512;  // bits that rank a candidate
// Lags up to kMainLobe belong to the match itself. kMaxLag is a revolution at 375 rpm and 51.2 kHz.
constexpr Index kMainLobe = 24, kMaxLag = 8192, kMinOtherLagBits = 32;
// A sketch that is nearly constant or periodic, as of a trigger channel, identifies nothing.
constexpr double kMinOtherLagErrorRate = 0.08;

struct Landmark {
  Word pattern;
  std::int32_t track, position;
};

struct Candidate {
  Match match;
  Index position;  // in the first track
  double score;
};

struct Comparison {
  Index count, errors;  // up to a change of polarity
  double get_error_rate() const { return count ? static_cast<double>(errors) / count : 0.5; }
};

// The largest ratio of a match's error rate to that at any other lag, over `count` bits. A machine
// repeats its waveform closely for a few revolutions: between distinct segments of real rigs, the
// least ratio was about 0.25 over 1,024 bits, 0.37 over 4,096 and 0.45 over 8,192.
double get_max_error_ratio(Index count) {
  return std::clamp(0.19 * std::pow(count / 1024.0, 0.28), 0.19, 0.7);
}

class Sketches {
 public:
  Sketches(Vector<const Word> words, const std::vector<Track>& tracks)
      : words_(words), tracks_(tracks) {}

  // kPatternBits from `position`, inverted if the first is set.
  Word get_pattern(Index track, Index position) const {
    const Word bits = get_bits(get_origin(track) + position);
    return (bits ^ (0 - (bits & 1))) & kPatternMask;
  }

  // The range of the first track, of at most `window` bits around `position`, that both cover.
  std::pair<Index, Index> get_window(const Match& match, Index position, Index window) const {
    const auto [low, high] = get_overlap(match);
    const Index begin = std::max(low, std::min(position - window / 2, high - window));
    return {begin, std::min(begin + window, high)};
  }

  Comparison compare_range(const Match& match, Index begin, Index end) const {
    const auto [low, high] = get_overlap(match);
    begin = std::max(begin, low), end = std::max(begin, std::min(end, high));
    const Index first = get_origin(match.first), second = get_origin(match.second) - match.shift;
    Index errors = 0;
    for (Index i = begin; i < end; i += kWordBits) {
      const Word different = get_bits(first + i) ^ get_bits(second + i);
      errors += std::popcount(different << std::max<Index>(i + kWordBits - end, 0));
    }
    return {end - begin, std::min(errors, end - begin - errors)};
  }

  // Two recordings of a periodic machine agree about as well one period later. A copy does not.
  bool confirm_match(const Candidate& candidate, const MatchCriteria& criteria) const {
    const auto [first, second, shift] = candidate.match;
    const auto [begin, end] = get_window(candidate.match, candidate.position, criteria.window);
    const double rate = compare_range(candidate.match, begin, end).get_error_rate();
    // Zero is one lag of thousands, and that of most copies, so it counts as a longer overlap.
    const Index count = end - begin, weight = shift == 0 ? 4 : 1;
    const double bound =  // on the error rate of any other lag; two errors are added as a prior
        std::max((rate + 2.0 / count) / get_max_error_ratio(weight * count), kMinOtherLagErrorRate);
    if (count < criteria.min_overlap || rate > criteria.max_error_rate || bound > 0.5) return false;
    for (Index distance = kMainLobe; distance <= kMaxLag; ++distance) {
      for (const Index lag : {distance, -distance}) {
        const Match other{first, second, shift + lag};
        const auto [low, high] = get_overlap(other);
        const Index from = std::max(begin, low), to = std::min(end, high);
        if (to - from >= std::max(count / 3, kMinOtherLagBits) && is_below(other, from, to, bound))
          return false;
      }
    }
    return true;
  }

 private:
  // Whether the error rate is below `bound`. A prefix that is far above it settles most lags.
  bool is_below(const Match& match, Index begin, Index end, double bound) const {
    for (Index count = 2 * kWordBits; count < end - begin; count *= 8)
      if (compare_range(match, begin, begin + count).errors > count * (bound + 0.5) / 2)
        return false;
    return compare_range(match, begin, end).get_error_rate() < bound;
  }

  std::pair<Index, Index> get_overlap(const Match& match) const {
    return {std::max<Index>(match.shift, 0),
            std::min(tracks_[match.first].length, tracks_[match.second].length + match.shift)};
  }

  Index get_origin(Index track) const { return tracks_[track].first_word * kWordBits; }

  Word get_bits(Index position) const {
    const Index row = position >> 6, offset = position & 63;
    const Word next = words_(std::min(row + 1, words_.shape[0] - 1));
    return words_(row) >> offset | next << 1 << (63 - offset);
  }

  Vector<const Word> words_;
  const std::vector<Track>& tracks_;
};

// Locality-sensitive hashing by bit sampling. The key grows with the logarithm of the number of
// landmarks, which keeps the expected size of a bucket constant.
class LandmarkIndex {
 public:
  LandmarkIndex(const Sketches& sketches, const std::vector<Track>& tracks) {
    std::vector<Landmark> unsorted;
    for (Index track = 0; track < std::ssize(tracks); ++track) {
      const Index last = tracks[track].length - kPatternBits - kStride + 1;
      const Index count = last < 0 ? 0 : tracks[track].landmark_count;
      for (Index k = 0; k < count; ++k) {
        const Index start = last * k / std::max<Index>(count - 1, 1);
        for (Index i = start; i < start + kStride; ++i)
          unsorted.push_back({sketches.get_pattern(track, i), static_cast<std::int32_t>(track),
                              static_cast<std::int32_t>(i)});
      }
    }
    hash_bits_ = std::bit_width(unsorted.size()) + 1;
    // Multiples of 34 modulo 55 are evenly spread, however many are taken.
    for (Index k = 1; k <= std::max(hash_bits_, kMinHashBits) + kExtraKeyBits; ++k)
      key_mask_ |= Word{1} << (34 * k % kPatternBits);
    offsets_.resize((Index{1} << hash_bits_) + 1);
    for (const Landmark& landmark : unsorted) ++offsets_[hash_key(landmark.pattern)];
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    landmarks_.resize(unsorted.size());
    // In a scrambled order, so that a full bucket favours no track. The multiplier is a prime
    // above the count, so each landmark is visited once.
    for (Word i = 0; i < unsorted.size(); ++i) {
      const Landmark& landmark = unsorted[i * 4'294'967'291 % unsorted.size()];
      landmarks_[--offsets_[hash_key(landmark.pattern)]] = landmark;
    }
  }

  std::span<const Landmark> get_bucket(Word pattern) const {
    const Word hash = hash_key(pattern);
    const Index size = std::min<Index>(offsets_[hash + 1] - offsets_[hash], kMaxBucketSize);
    return {landmarks_.data() + offsets_[hash], static_cast<std::size_t>(size)};
  }

 private:
  Word hash_key(Word pattern) const {
    return (pattern & key_mask_) * 0x9e3779b97f4a7c15 >> (kWordBits - hash_bits_);
  }

  Index hash_bits_;
  Word key_mask_ = 0;
  std::vector<std::uint32_t> offsets_;
  std::vector<Landmark> landmarks_;
};

}  // namespace

std::vector<Match> find_matches(Vector<const Word> words, const std::vector<Track>& tracks,
                                const MatchCriteria& criteria) {
  const Sketches sketches(words, tracks);
  const LandmarkIndex index(sketches, tracks);
  std::vector<Index> parents(tracks.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto find_root = [&](Index track) {
    Index group = tracks[track].group;
    while (parents[group] != group) group = parents[group] = parents[parents[group]];
    return group;
  };

  std::vector<Match> matches;
  std::vector<Candidate> candidates;
  std::vector<Index> slots(tracks.size(), -1);  // of each track's best entry in `candidates`
  for (Index first = 0; first < std::ssize(tracks); ++first) {
    const Index root = find_root(first);
    for (Index position = 0; position + kPatternBits <= tracks[first].length; position += kStride) {
      const Word pattern = sketches.get_pattern(first, position);
      for (const Landmark& landmark : index.get_bucket(pattern)) {
        if (std::popcount(pattern ^ landmark.pattern) > kMaxPatternErrors) continue;
        if (find_root(landmark.track) == root) continue;
        const Match match{first, landmark.track, position - landmark.position};
        const auto [begin, end] = sketches.get_window(match, position, kRankingWindow);
        if (end - begin < std::min(criteria.min_overlap, kRankingWindow)) continue;
        const double rate = sketches.compare_range(match, begin, end).get_error_rate();
        if (rate > criteria.max_error_rate) continue;
        const Candidate candidate{match, position, (0.5 - rate) * std::sqrt(end - begin)};
        if (Index& slot = slots[landmark.track]; slot < 0) {
          slot = std::ssize(candidates);
          candidates.push_back(candidate);
        } else if (candidate.score > candidates[slot].score) {
          candidates[slot] = candidate;
        }
      }
    }
    std::ranges::stable_sort(candidates, std::greater{}, &Candidate::score);
    Index rejection_count = 0;
    for (const Candidate& candidate : candidates) {
      const Index second = candidate.match.second;
      slots[second] = -1;
      if (rejection_count == kMaxRejections || find_root(first) == find_root(second)) continue;
      if (sketches.confirm_match(candidate, criteria)) {
        matches.push_back(candidate.match);
        parents[find_root(second)] = find_root(first);
      } else {
        ++rejection_count;
      }
    }
    candidates.clear();
  }
  return matches;
}

}  // namespace judder::cpu
