#include "cpu/stream.hpp"

#include <pybind11/stl.h>

#include "bindings/prototypes.hpp"
#include "bindings/readings.hpp"
#include "cpu/moments.hpp"

namespace judder::bindings {
namespace {

constexpr Index kStateSize = sizeof(cpu::StreamState) / sizeof(double);

template <class In, class Out>
bool join_chunks(const std::vector<Array<In>>& chunks, const Array<Out>& out_array, Index start) {
  const auto out = dense_view<Out>(out_array, "out", {-1, -1, -1});
  std::vector<View<const In, 3>> views;
  Index length = 0;
  for (const auto& chunk : chunks) {
    views.push_back(view<const In>(chunk, "a chunk", {out.shape[0], out.shape[1], -1}));
    length += views.back().shape[2];
  }
  require(0 <= start && start <= out.shape[2] - length, "the chunks must fit in out from start on");
  return without_gil(cpu::join_chunks<In, Out>, std::span<const View<const In, 3>>(views),
                     out.slice(2, start, length));
}

template <class In, class Out>
void bind_join_chunks(py::module_& module) {
  module.def("join_chunks", &join_chunks<In, Out>, "chunks"_a.noconvert(), "out"_a.noconvert(),
             "start"_a);
}

// A view with a column for each of `step_count` steps, from an array with one column or that many.
template <class T>
Matrix<const T> broadcast_steps(const Array<T>& array, const char* name, Index stream_count,
                                Index step_count) {
  auto result = view<const T>(array, name, {stream_count, -1});
  if (result.shape[1] == 1) result.stride[1] = 0;
  require(result.shape[1] == 1 || result.shape[1] == step_count, "one column or one for each step");
  return result;
}

// The results of `measure_windows` on the streams' own samples.
struct SourceLevels {
  std::vector<double> rms_values;
  std::vector<Index> count_values;
  View<double, 3> rms;
  View<Index, 3> clipped_counts;

  SourceLevels(Index stream_count, Index step_count, Index channel_count)
      : rms_values(stream_count * step_count * channel_count),
        count_values(rms_values.size()),
        rms{rms_values.data(),
            {stream_count, step_count, channel_count},
            {step_count * channel_count, channel_count, 1}},
        clipped_counts{count_values.data(),
                       {stream_count, step_count, channel_count},
                       {step_count * channel_count, channel_count, 1}} {}

  // `source` starts at `source_offset` in the stream, and the windows at `offsets`.
  template <class T>
  void measure(const py::array& source, Index source_offset, const py::list& offsets,
               Index length) {
    require(py::isinstance<Array<T>>(source), "source must be float32 or float64");
    const auto signal = dense_view<const T>(py::reinterpret_borrow<Array<T>>(source), "source",
                                            {rms.shape[0], rms.shape[2], -1});
    // Resampling pads the end of a stream, so its last window can reach beyond the source.
    length = std::min(length, signal.shape[2]);
    require(length > 0, "source and window_length must hold a sample");
    std::vector<Index> starts;
    for (const auto offset : offsets)
      starts.push_back(
          std::clamp<Index>(offset.cast<Index>() - source_offset, 0, signal.shape[2] - length));
    const Vector<const Index> start_view{starts.data(), {rms.shape[1]}, {1}};
    without_gil(cpu::measure_windows<T>, signal, start_view, length, rms, clipped_counts);
  }
};

py::cpp_function make_stream_reader(const std::array<py::object, 2>& prototypes, py::handle rules,
                                    const std::vector<bool>& is_healthy,
                                    const std::vector<bool>& is_unreliable,
                                    std::array<double, 3> alarm, std::array<double, 3> sensor_alarm,
                                    Index window_length, Index windows_per_segment,
                                    double min_clipped_fraction, double max_healthy_clipping,
                                    double max_magnitude, py::type reading_type, py::tuple statuses,
                                    py::tuple classes, py::str model_id) {
  const Index class_count = std::ssize(is_healthy);
  require(class_count > 0 && is_unreliable.size() == is_healthy.size() &&
              classes.size() == is_healthy.size(),
          "classes, is_healthy and is_unreliable must have one length");
  const ReadingFactory factory(reading_type, statuses, classes, model_id, window_length);
  const cpu::StreamSettings settings{
      {parse_prototypes(prototypes[0], class_count), parse_prototypes(prototypes[1], class_count)},
      parse_rules(rules),
      is_healthy,
      is_unreliable,
      {alarm[0], alarm[1], alarm[2]},
      {sensor_alarm[0], sensor_alarm[1], sensor_alarm[2]},
      window_length,
      windows_per_segment,
      min_clipped_fraction,
      max_healthy_clipping,
      max_magnitude};
  const auto axes = settings.prototypes[0].axes;
  require(std::ranges::equal(axes.shape, settings.prototypes[1].axes.shape),
          "both sets of prototypes must have the same axes");
  const Index channel_count = axes.shape[0];
  const Index width = cpu::kCounts + class_count + channel_count * axes.shape[1];

  // It captures `prototypes` to keep their arrays alive.
  const auto read = [settings, factory, prototypes, channel_count, width](
                        Index first_stream, Index first_index, const py::list& offsets,
                        const Array<bool>& live, const Doubles& variance, const Doubles& evidence,
                        const py::array& source, Index source_offset, const Doubles& speed_novelty,
                        const Doubles& line_novelty, const Array<bool>& has_live_channel_fault,
                        const Doubles& recent_array, const Doubles& states_array,
                        const Doubles& velocity_array, const py::function& get_warnings) {
    const auto recent = dense_view<double>(recent_array, "recent", {-1, -1, width});
    const Index stream_count = recent.shape[0];
    const Index step_count = std::ssize(offsets), row_count = stream_count * step_count;
    const auto states = view<double>(states_array, "states", {stream_count, kStateSize});
    require(states_array.flags() & py::array::c_style, "states must be contiguous");
    require(recent.shape[1] > 0 && first_index >= 0, "the pool is empty, or first_index negative");
    SourceLevels levels(stream_count, step_count, channel_count);
    if (py::isinstance<Floats>(source))
      levels.measure<float>(source, source_offset, offsets, settings.window_length);
    else
      levels.measure<double>(source, source_offset, offsets, settings.window_length);
    const cpu::StreamWindows windows{
        first_index,
        view<const double>(variance, "variance", {row_count, channel_count}),
        dense_view<const double>(evidence, "evidence", {row_count, width}),
        view<const bool>(live, "live", {row_count}),
        levels.rms,
        levels.clipped_counts,
        broadcast_steps(speed_novelty, "speed_novelty", stream_count, step_count),
        broadcast_steps(line_novelty, "line_novelty", stream_count, step_count),
        broadcast_steps(has_live_channel_fault, "has_live_channel_fault", stream_count,
                        step_count)};
    const auto velocity = broadcast_steps(velocity_array, "velocity", stream_count, step_count);
    const auto readings = without_gil(cpu::read_streams, settings, windows, recent,
                                      reinterpret_cast<cpu::StreamState*>(states.data));
    py::list result(row_count);
    for (Index step = 0; step < step_count; ++step)
      for (Index stream = 0; stream < stream_count; ++stream) {
        const Index row = stream * step_count + step;
        const cpu::Reading& reading = readings[row];
        py::object warnings = py::tuple();
        if (reading.flags || windows.speed_novelty(stream, step) > 0)
          warnings = get_warnings(stream, step, reading.flags, reading.closest);
        result[step * stream_count + stream] = factory.make_reading(
            reading, first_stream + stream, offsets[step], &windows.evidence(row, cpu::kCounts),
            velocity(stream, step), warnings);
      }
    return result;
  };
  return py::cpp_function(read, "first_stream"_a, "first_index"_a, "offsets"_a,
                          "live"_a.noconvert(), "variance"_a.noconvert(), "evidence"_a.noconvert(),
                          "source"_a.noconvert(), "source_offset"_a, "speed_novelty"_a.noconvert(),
                          "line_novelty"_a.noconvert(), "has_live_channel_fault"_a.noconvert(),
                          "recent"_a.noconvert(), "states"_a.noconvert(), "velocity"_a.noconvert(),
                          "get_warnings"_a);
}

py::tuple decide_status(Index status, double novelty, bool is_healthy, bool is_unreliable,
                        double speed_novelty, double line_novelty, bool may_have_fault) {
  const auto decision = cpu::decide_status(
      {status, novelty}, {is_healthy, is_unreliable, speed_novelty, line_novelty, may_have_fault});
  return py::make_tuple(decision.status, decision.novelty);
}

}  // namespace

void bind_stream(py::module_& module) {
  bind_join_chunks<float, float>(module);
  bind_join_chunks<double, double>(module);
  bind_join_chunks<double, float>(module);
  module.attr("STREAM_STATE_SIZE") = kStateSize;
  module.def("make_stream_reader", &make_stream_reader, "prototypes"_a, "rules"_a, "is_healthy"_a,
             "is_unreliable"_a, "alarm"_a, "sensor_alarm"_a, "window_length"_a,
             "windows_per_segment"_a, "min_clipped_fraction"_a, "max_healthy_clipping"_a,
             "max_magnitude"_a, "reading_type"_a, "statuses"_a, "classes"_a, "model_id"_a);
  module.def("decide_status", &decide_status, "status"_a, "novelty"_a, "is_healthy"_a,
             "is_unreliable"_a, "speed_novelty"_a, "line_novelty"_a, "may_have_fault"_a);
  module.def("classify_part", py::vectorize(cpu::classify_part), "status"_a, "closest"_a,
             "confidence"_a, "novelty"_a);
}

}  // namespace judder::bindings
