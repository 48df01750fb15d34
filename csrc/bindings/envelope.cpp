#include "cpu/envelope.hpp"

#include "bindings/arrays.hpp"
#include "cpu/lines.hpp"

namespace judder::bindings {
namespace {

template <class T>
void envelope_power(const Array<T>& signal_array, double centre, double scale,
                    const Array<Index>& starts_array, Index length, Index size,
                    const Array<Index>& bands_array, const Floats& plain_array,
                    const Floats& envelopes_array) {
  require(0 < length && length <= size, "length must be between 1 and size");
  const auto signal = view<const T>(signal_array, "signal", {-1});
  const auto starts = view<const Index>(starts_array, "starts", {-1});
  const auto bands = view<const Index>(bands_array, "bands", {-1, 3});
  const auto plain = dense_view<float>(plain_array, "plain", {size / 2 + 1});
  const auto envelopes = dense_view<float>(envelopes_array, "envelopes", {2 * bands.shape[0], -1});
  for (Index i = 0; i < starts.shape[0]; ++i)
    require(0 <= starts(i) && starts(i) <= signal.shape[0] - length,
            "every segment must lie within the signal");
  for (Index i = 0; i < bands.shape[0]; ++i) {
    const Index first = bands(i, 0), last = bands(i, 1), points = bands(i, 2);
    require(0 <= first && first < last && last <= size / 2 + 1,
            "every band must lie within the spectrum");
    require(last - first <= points && envelopes.shape[1] <= points / 2 + 1,
            "every band must have points enough for its own bins and for those of its envelope");
  }
  without_gil(cpu::envelope_power<T>, signal, centre, scale, starts, length, size, bands, plain,
              envelopes);
}

void measure_lines(const Floats& lines_array, const Floats& scale_array, Index block,
                   const Floats& floor_array, const Floats& prominence_array) {
  const auto lines = dense_view<float>(lines_array, "lines", {-1, -1});
  require(block > 0 && block % 16 == 0 && lines.shape[1] >= block && lines.shape[1] % block == 0,
          "block must be a multiple of 16, and the lines a whole number of blocks");
  const auto scale = view<const float>(scale_array, "scale", {lines.shape[0]});
  const auto floor = dense_view<float>(floor_array, "floor", lines.shape);
  const auto prominence = dense_view<float>(prominence_array, "prominence", lines.shape);
  without_gil(cpu::measure_lines, lines, scale, block, floor, prominence);
}

void find_trains(const Floats& depth_array, const Floats& floor_array,
                 const Floats& prominence_array, const Floats& whitened_array,
                 const Doubles& gates_array, double min_prominence, const Doubles& trains_array) {
  const auto depth = dense_view<const float>(depth_array, "depth", {-1, -1});
  const auto floor = view<const float>(floor_array, "floor", depth.shape);
  const auto prominence = dense_view<const float>(prominence_array, "prominence", depth.shape);
  const auto whitened = dense_view<const float>(whitened_array, "whitened", {depth.shape[1]});
  const auto gates = view<const double>(gates_array, "gates", {depth.shape[0]});
  const auto trains = view<double>(trains_array, "trains", {-1, 5});
  require(3 * trains.shape[0] + 2 <= depth.shape[1], "every peak must have a third harmonic");
  without_gil(cpu::find_trains, depth, floor, prominence, whitened, gates, min_prominence, trains);
}

template <class T>
void bind_for_input(py::module_& module) {
  module.def("envelope_power", envelope_power<T>, "signal"_a.noconvert(), "centre"_a, "scale"_a,
             "starts"_a.noconvert(), "length"_a, "size"_a, "bands"_a.noconvert(),
             "plain"_a.noconvert(), "envelopes"_a.noconvert());
}

}  // namespace

void bind_envelope(py::module_& module) {
  bind_for_input<float>(module);
  bind_for_input<double>(module);
  module.def("measure_lines", measure_lines, "lines"_a.noconvert(), "scale"_a.noconvert(),
             "block"_a, "floor"_a.noconvert(), "prominence"_a.noconvert());
  module.def("find_trains", find_trains, "depth"_a.noconvert(), "floor"_a.noconvert(),
             "prominence"_a.noconvert(), "whitened"_a.noconvert(), "gates"_a.noconvert(), "least"_a,
             "trains"_a.noconvert());
}

}  // namespace judder::bindings
