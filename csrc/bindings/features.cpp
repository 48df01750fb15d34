// Features of windows, (outer, inner, time), with a row of the result for each window.
#include "bindings/arrays.hpp"
#include "cpu/spectra.hpp"
#include "cpu/staging.hpp"
#include "cpu/views.hpp"

namespace judder::bindings {
namespace {

template <class T>
View<const T, 3> view_windows(const Array<T>& samples) {
  const auto windows = view<const T>(samples, "windows", {-1, -1, -1});
  require(windows.shape[2] >= 1, "windows must have a sample");
  return windows;
}

// Calls kernel(block, its rows of the result). `sizes` is the shape of a row.
template <class T, class Kernel, class... Sizes>
Floats apply_to_windows(View<const T, 3> windows, Kernel kernel, Sizes... sizes) {
  const auto result = allocate<float>({windows.shape[0] * windows.shape[1], sizes...});
  without_gil([&] {
    cpu::in_blocks(windows, [&](Index first, Windows block) {
      kernel(block, result.view.slice(0, first, block.count()));
    });
  });
  return result.array;
}

template <class T>
Floats compute_spectrum(const Array<T>& samples) {
  const auto windows = view_windows(samples);
  return apply_to_windows(windows, cpu::spectrum, windows.shape[2] / 2);
}

template <class T>
Floats compute_stft(const Array<T>& samples, Index segment, Index hop) {
  const auto windows = view_windows(samples);
  require(segment >= 1 && hop >= 1, "segment and hop must be positive");
  const Framing framing{segment, hop};
  const auto kernel = [&](Windows block, View<float, 3> out) { cpu::stft(block, framing, out); };
  return apply_to_windows(windows, kernel, framing.bins(), framing.frames(windows.shape[2]));
}

template <class T>
Floats compute_band_features(const Array<T>& samples, const Floats& taper,
                             const Array<Index>& bands, Index segment, Index hop,
                             const Array<Index>& ranks) {
  const auto windows = view_windows(samples);
  const Index length = windows.shape[2];
  const ViewLayout layout{dense_view<const float>(taper, "taper", {length}),
                          view<const Index>(bands, "bands", {-1, 3}),
                          {segment, hop},
                          view<const Index>(ranks, "ranks", {-1})};
  require(1 <= segment && segment <= length, "segment must fit in a window");
  require(hop >= 1, "hop must be positive");
  for (Index i = 0; i < layout.bands.shape[0]; ++i) {
    const Index from = layout.bands(i, 0), to = layout.bands(i, 1), power = layout.bands(i, 2);
    require(0 <= from && from < to && to <= length / 2 + 1, "each band must hold bins of the rfft");
    require(power == 1 || power == 2, "each band's power must be 1 or 2");
  }
  for (Index i = 0; i < layout.ranks.shape[0]; ++i)
    require(0 <= layout.ranks(i) && layout.ranks(i) < layout.frames(), "ranks must count frames");
  const auto kernel = [&](Windows block, Matrix<float> out) { cpu::views(block, layout, out); };
  return apply_to_windows(windows, kernel, layout.features());
}

template <class T>
void bind_for_input(py::module_& module) {
  module.def("spectrum", &compute_spectrum<T>, "windows"_a.noconvert());
  module.def("stft", &compute_stft<T>, "windows"_a.noconvert(), "segment"_a, "hop"_a);
  module.def("views", &compute_band_features<T>, "windows"_a.noconvert(), "taper"_a.noconvert(),
             "bands"_a.noconvert(), "segment"_a, "hop"_a, "ranks"_a.noconvert());
}

}  // namespace

void bind_features(py::module_& module) {
  bind_for_input<float>(module);
  bind_for_input<double>(module);
}

}  // namespace judder::bindings
