#include "cpu/landmarks.hpp"

#include "bindings/arrays.hpp"

namespace judder::bindings {
namespace {

template <class T>
Array<cpu::Word> compute_sketch(const Array<T>& signal) {
  const auto x = view<const T>(signal, "signal", {-1});
  const auto result = allocate<cpu::Word>({ceil_div(x.shape[0], cpu::kWordBits), 2});
  without_gil(cpu::compute_sketch<T>, x, result.view);
  return result.array;
}

// `tracks` and the result have a row for each cpu::Track and each cpu::Match.
Array<Index> find_matches(const Array<cpu::Word>& words, const Array<Index>& tracks,
                          Index min_overlap, Index window, double max_error_rate) {
  const auto bits = view<const cpu::Word>(words, "words", {-1});
  const auto table = view<const Index>(tracks, "tracks", {-1, 4});
  require(0 < window && window < 1 << 30, "window must be in [1, 2**30)");
  require(0 <= max_error_rate && max_error_rate < 0.5, "max_error_rate must be in [0, 0.5)");
  std::vector<cpu::Track> rows;
  Index landmark_count = 0;
  for (Index i = 0; i < table.shape[0]; ++i) {
    const cpu::Track track{table(i, 0), table(i, 1), table(i, 2), table(i, 3)};
    require(0 <= track.length && track.length < 1 << 30 && 0 <= track.first_word &&
                track.first_word <= bits.shape[0] - ceil_div(track.length, cpu::kWordBits),
            "each track must lie within words");
    require(0 <= track.group && track.group < table.shape[0], "each group must be a track's index");
    require(0 <= track.landmark_count && track.landmark_count < (1 << 28) - landmark_count,
            "the landmark counts must be non-negative and sum to less than 2**28");
    landmark_count += track.landmark_count;
    rows.push_back(track);
  }
  const cpu::MatchCriteria criteria{min_overlap, window, max_error_rate};
  const auto matches = without_gil(cpu::find_matches, bits, rows, criteria);
  const auto result = allocate<Index>({std::ssize(matches), 3});
  for (Index i = 0; i < std::ssize(matches); ++i) {
    result.view(i, 0) = matches[i].first;
    result.view(i, 1) = matches[i].second;
    result.view(i, 2) = matches[i].shift;
  }
  return result.array;
}

}  // namespace

void bind_landmarks(py::module_& module) {
  module.def("compute_sketch", &compute_sketch<float>, "signal"_a.noconvert());
  module.def("compute_sketch", &compute_sketch<double>, "signal"_a.noconvert());
  module.def("find_matches", &find_matches, "words"_a.noconvert(), "tracks"_a.noconvert(),
             "min_overlap"_a, "window"_a, "max_error_rate"_a);
}

}  // namespace judder::bindings
