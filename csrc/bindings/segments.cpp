#include "cpu/segments.hpp"

#include "bindings/arrays.hpp"

namespace judder::bindings {
namespace {

template <class T>
py::tuple measure_segments(const Array<T>& segments_array, const Array<Index>& edges_array,
                           const Floats& limits_array, float min_prominence, double max_magnitude,
                           Index low_bin_count) {
  const auto segments = dense_view<const T>(segments_array, "segments", {-1, -1, -1});
  const auto [count, channel_count, length] = segments.shape;
  const auto limits = view<const float>(limits_array, "limits", {channel_count, -1});
  const Index band_count = limits.shape[1];
  const auto edges = indices(edges_array, "edges", {band_count + 1}, length / 2);
  require(edges(0) > 0 && std::is_sorted(edges.data, edges.data + band_count + 1),
          "edges must be positive and sorted");
  require(0 <= low_bin_count && low_bin_count <= length / 2,
          "low_bin_count must be in [0, length / 2]");

  const auto band_peaks = allocate<float>({count, channel_count, band_count});
  const auto lines = allocate<double>({count, channel_count, cpu::kLineFieldCount});
  const auto low_bins = allocate<float>({count, channel_count, low_bin_count});
  without_gil(cpu::measure_segments<T>, segments, edges, limits, min_prominence, max_magnitude,
              cpu::SegmentSpectra{band_peaks.view, lines.view, low_bins.view});
  return py::make_tuple(band_peaks.array, lines.array, low_bins.array);
}

template <class T>
void bind_for_type(py::module_& module) {
  module.def("measure_segments", &measure_segments<T>, "segments"_a.noconvert(),
             "edges"_a.noconvert(), "limits"_a.noconvert(), "min_prominence"_a, "max_magnitude"_a,
             "low_bin_count"_a);
}

}  // namespace

void bind_segments(py::module_& module) {
  bind_for_type<float>(module);
  bind_for_type<double>(module);
}

}  // namespace judder::bindings
