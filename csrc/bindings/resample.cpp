// Signal preprocessing: resampling, statistics and centring.
#include "cpu/resample.hpp"

#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "cpu/moments.hpp"

namespace judder::bindings {
namespace {

Doubles resample_signal(const Doubles& signal, const Doubles& taps, Index down, Index first,
                        Index count) {
  const auto x = dense_view<const double>(signal, "signal", {-1, -1});
  const auto h = dense_view<const double>(taps, "taps", {-1, -1});
  const Index up = h.shape[0], length = h.shape[1];
  require(up > 0 && length > 0 && length % cpu::kTapMultiple == 0,
          "taps must have a phase, and a length that is a multiple of 16");
  require(down > 0 && first >= 0 && count >= 0, "down, first and count must be in range");
  require(count == 0 || (first + (count - 1) * down) / up + length <= x.shape[1],
          "signal is too short for this many outputs");
  const auto result = allocate<double>({x.shape[0], count});
  without_gil(cpu::resample, x, h, down, first, result.view);
  return result.array;
}

template <class T>
Doubles compute_moments(const Array<T>& windows) {
  const auto x = dense_view<const T>(windows, "windows", {-1, -1, -1});
  require(x.shape[2] > 0, "windows must hold at least one sample");
  const auto result = allocate<double>({x.shape[0], x.shape[1], cpu::kMoments});
  without_gil(cpu::moments<T>, x, result.view);
  return result.array;
}

template <class T>
py::tuple measure_windows(const Array<T>& signal, const std::vector<Index>& starts, Index length) {
  const auto x = dense_view<const T>(signal, "signal", {-1, -1, -1});
  require(length > 0, "length must be positive");
  for (const Index start : starts)
    require(0 <= start && start <= x.shape[2] - length, "every window must lie within the signal");
  const Index count = std::ssize(starts);
  const auto rms = allocate<double>({x.shape[0], count, x.shape[1]});
  const auto clipped_counts = allocate<Index>(rms.view.shape);
  without_gil(cpu::measure_windows<T>, x, Vector<const Index>{starts.data(), {count}, {1}}, length,
              rms.view, clipped_counts.view);
  return py::make_tuple(rms.array, clipped_counts.array);
}

template <class T>
py::tuple centre_windows(const Array<T>& windows, const Doubles& gain) {
  const auto x = dense_view<const T>(windows, "windows", {-1, -1, -1});
  const auto g = view<const double>(gain, "gain", {x.shape[1]});
  require(x.shape[2] > 0, "windows must hold at least one sample");
  const auto centred = allocate<float>(x.shape);
  const auto variance = allocate<double>({x.shape[0], x.shape[1]});
  without_gil(cpu::centre<T>, x, g, centred.view, variance.view);
  return py::make_tuple(centred.array, variance.array);
}

template <class T>
void bind_for_input(py::module_& module) {
  module.def("moments", &compute_moments<T>, "windows"_a.noconvert());
  module.def("measure_windows", &measure_windows<T>, "signal"_a.noconvert(), "starts"_a,
             "length"_a);
  module.def("centre", &centre_windows<T>, "windows"_a.noconvert(), "gain"_a.noconvert());
}

}  // namespace

void bind_resample(py::module_& module) {
  module.def("resample", &resample_signal, "signal"_a.noconvert(), "taps"_a.noconvert(), "down"_a,
             "first"_a, "count"_a);
  bind_for_input<float>(module);
  bind_for_input<double>(module);
}

}  // namespace judder::bindings
