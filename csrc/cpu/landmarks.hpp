// One-bit sketches of signals, and the search for segments that two sketches share.
// signal/duplicates.py describes the method.
#pragma once

#include <cstdint>
#include <vector>

#include "common/view.hpp"

namespace judder::cpu {

using Word = std::uint64_t;
constexpr Index kWordBits = 64;

// `sketch` is (ceil(length / 64), 2), with sample i in bit i % 64 of row i / 64. Column 0 has the
// parity of the quantized ratio of consecutive differences; column 1 has the sign of the whitened
// signal. Gain and offset change neither, and a negative gain inverts column 1.
template <class T>
void compute_sketch(Vector<const T> signal, Matrix<Word> sketch);

// The sketch of one channel: `length` bits from the start of `first_word`.
struct Track {
  Index first_word, length, group, landmark_count;
};

struct MatchCriteria {
  Index min_overlap, window;  // bits: the minimum and maximum length of a comparison
  double max_error_rate;      // of the bits compared
};

// Bit 0 of track `second` is bit `shift` of track `first`.
struct Match {
  Index first, second, shift;
};

// A spanning forest of the matches between groups, which are numbered below tracks.size().
std::vector<Match> find_matches(Vector<const Word> words, const std::vector<Track>& tracks,
                                const MatchCriteria& criteria);

}  // namespace judder::cpu
