#include "cpu/stream.hpp"

#include <algorithm>
#include <atomic>
#include <functional>

#include "cpu/threads.hpp"

namespace judder::cpu {
namespace {

template <class In, class Out>
bool copy_samples(const In* from, Index stride, Index count, Out* to) {
  if (stride == 1)
    std::transform(from, from + count, to, [](In sample) { return static_cast<Out>(sample); });
  else
    for (Index t = 0; t < count; ++t) to[t] = static_cast<Out>(from[t * stride]);
  Out has_nan = 0;  // of the samples' type, so that the loop vectorises
  for (Index t = 0; t < count; ++t) has_nan = to[t] != to[t] ? 1 : has_nan;
  return has_nan != 0;
}

void update_alarm(StreamState::Alarm& alarm, const AlarmSettings& settings, bool is_bad) {
  if (alarm.is_raised != 0)
    alarm.count = is_bad ? 0 : alarm.count + 1;
  else
    alarm.count = is_bad ? alarm.count + 1 : std::max(alarm.count - settings.decay, 0.0);
  if (alarm.count >= (alarm.is_raised != 0 ? settings.hysteresis : settings.persistence))
    alarm = {1 - alarm.is_raised, 0};
}

// Restarts `countdown` at `duration` on an event. Returns whether it is still running.
bool update_countdown(double& countdown, bool is_event, Index duration) {
  countdown = is_event ? static_cast<double>(duration) : std::max(countdown - 1, 0.0);
  return countdown > 0;
}

// Sets the RMS and the flags of a dropout or of clipping, and `sum` to the pool's evidence. The
// status is left at kNoSignal only if the window cannot be judged.
void pool_window(const StreamSettings& settings, const StreamWindows& windows, Index stream,
                 Index step, View<double, 3> recent, StreamState& state, Reading& reading,
                 double* sum) {
  const Index row = stream * windows.rms.shape[1] + step;
  const Index pool = recent.shape[1], width = recent.shape[2];
  Index clipped_count = 0;
  for (Index channel = 0; channel < windows.variance.shape[1]; ++channel) {
    const double variance = windows.variance(row, channel);
    if (variance == 0) reading.flags |= kStuck;
    if (!(variance <= settings.max_magnitude * settings.max_magnitude)) reading.flags |= kMissing;
    reading.rms = std::max(reading.rms, windows.rms(stream, step, channel));
    clipped_count = std::max(clipped_count, windows.clipped_counts(stream, step, channel));
  }
  const bool is_live = windows.live(row) && !reading.flags;
  const double clipped_fraction =
      static_cast<double>(clipped_count) / static_cast<double>(settings.window_length);
  const bool is_clipped = is_live && clipped_fraction > settings.min_clipped_fraction;
  if (update_countdown(state.clipped_countdown, is_clipped, pool) && is_live)
    reading.flags |= kClipped;
  const bool is_heavy = is_live && clipped_fraction > settings.max_healthy_clipping;
  if (update_countdown(state.heavily_clipped_countdown, is_heavy, pool))
    reading.flags |= kHeavilyClipped;

  double* slot = &recent(stream, (windows.first_index + step) % pool);
  if (!is_live) return static_cast<void>(std::fill_n(slot, width, 0.0));
  reading.status = kKnown;
  std::copy_n(&windows.evidence(row), width, slot);
  for (Index k = 0; k < pool; ++k)  // afresh, so that no rounding error accumulates
    std::transform(sum, sum + width, &recent(stream, k), sum, std::plus());
}

// The smallest range of `all` that holds every prototype of one class.
Prototypes select_class(Prototypes all, Index class_index) {
  Index first = 0, end = all.class_index.shape[0];
  while (first < end && all.class_index(first) != class_index) ++first;
  while (first < end && all.class_index(end - 1) != class_index) --end;
  for (auto* array : {&all.centre, &all.tolerance, &all.scatter})
    *array = array->slice(0, first, end - first);
  all.width = all.width.slice(0, first, end - first);
  all.class_index = all.class_index.slice(0, first, end - first);
  return all;
}

// Sets the status, closest class, confidence and novelty of `reading` from one row of evidence.
void judge_row(const StreamSettings& settings, const Prototypes& prototypes, const double* evidence,
               Index width, Reading& reading) {
  thread_local std::vector<double> probabilities;
  probabilities.resize(settings.is_healthy.size());
  const Index class_count = std::ssize(probabilities);
  double shape_novelty;
  const auto as_vector = []<class T>(T& value) { return Vector<T>{&value, {1}, {1}}; };
  judge({evidence, {1, width}, {width, 1}}, prototypes, settings.rules,
        {as_vector(reading.status),
         as_vector(reading.closest),
         as_vector(reading.confidence),
         as_vector(reading.novelty),
         {probabilities.data(), {1, class_count}, {class_count, 1}},
         as_vector(shape_novelty)});
}

// Decides the final status of a judged `reading`, and updates both alarms. `part_code` is that of
// its window alone.
void decide_reading(const StreamSettings& settings, const StreamWindows& windows, Index stream,
                    Index step, Index pool, Index part_code, StreamState& state, Reading& reading) {
  // One click makes one window novel, so it takes two within a pool to be faulty.
  const bool is_novel = part_code == kNovelPart, was_novel = state.novel_countdown > 1;
  update_countdown(state.novel_countdown, is_novel, pool);
  const bool is_faulty =
      (is_novel && was_novel) || (part_code >= 0 && !settings.is_healthy[part_code]);
  const auto closest = static_cast<std::size_t>(reading.closest);
  const bool has_faulty_part = update_countdown(state.faulty_countdown, is_faulty, pool);
  const DecisionContext context{settings.is_healthy[closest], settings.is_unreliable[closest],
                                windows.speed_novelty(stream, step),
                                windows.line_novelty(stream, step),
                                has_faulty_part || (reading.flags & kHeavilyClipped)};
  // One impact can ring like a line, for one segment. So where a faulty window may have caused
  // a line, it counts towards the alarm only once it has outlasted that segment.
  const bool has_line = context.line_novelty > 1;
  const Index segment_length = settings.windows_per_segment;
  const bool may_be_impact =
      update_countdown(state.impact_countdown, is_faulty || is_novel, 2 * segment_length);
  state.line_age = has_line ? state.line_age + 1 : 0;
  const bool is_line_confirmed =
      has_line && (!may_be_impact || state.line_age > static_cast<double>(segment_length));

  bool is_bad = false, is_unjudged = true;
  if (reading.status == kNoSignal) {
    if (windows.has_live_channel_fault(stream, step)) reading.flags |= kLiveChannelFault;
    if (is_line_confirmed && windows.variance.shape[1] > 1) reading.flags |= kGrownLine;
    is_bad = reading.flags & (kLiveChannelFault | kGrownLine);
  } else {
    is_bad = !context.is_healthy || reading.status == kUnknown || is_faulty ||
             context.speed_novelty > 1 || is_line_confirmed;
    if (has_line && (context.is_healthy || reading.status != kKnown)) reading.flags |= kGrownLine;
    const Decision decision = decide_status({reading.status, reading.novelty}, context);
    reading.status = decision.status;
    reading.novelty = decision.novelty;
    is_unjudged = reading.status == kInconclusive && !is_bad && !has_faulty_part;
    if (context.is_unreliable) reading.flags |= kUnreliable;
  }
  if (is_bad || reading.status == kKnown) update_alarm(state.alarm, settings.alarm, is_bad);
  update_alarm(state.sensor_alarm, settings.sensor_alarm, is_unjudged);
  reading.alarm = state.alarm.is_raised != 0;
  reading.sensor_alarm = state.sensor_alarm.is_raised != 0;
}

}  // namespace

template <class In, class Out>
bool join_chunks(std::span<const View<const In, 3>> chunks, View<Out, 3> out) {
  const auto [stream_count, channel_count, length] = out.shape;
  std::atomic<bool> has_nan = false;
  const double cost = 4.0 * static_cast<double>(stream_count * channel_count * length);
  parallel_for(length ? stream_count : 0, cost, [&](Index stream) {
    for (Index channel = 0; channel < out.shape[1]; ++channel) {
      Out* to = &out(stream, channel);
      for (const auto& chunk : chunks) {
        if (!chunk.shape[2]) continue;
        if (copy_samples(&chunk(stream, channel), chunk.stride[2], chunk.shape[2], to))
          has_nan = true;
        to += chunk.shape[2];
      }
    }
  });
  return has_nan;
}

template bool join_chunks(std::span<const View<const float, 3>>, View<float, 3>);
template bool join_chunks(std::span<const View<const double, 3>>, View<float, 3>);
template bool join_chunks(std::span<const View<const double, 3>>, View<double, 3>);

std::vector<Reading> read_streams(const StreamSettings& settings, const StreamWindows& windows,
                                  View<double, 3> recent, StreamState* states) {
  const Index step_count = windows.rms.shape[1], row_count = recent.shape[0] * step_count;
  const Index width = recent.shape[2];
  std::vector<Reading> readings(row_count);
  std::vector<double> sums(row_count * width);
  for (Index row = 0; row < row_count; ++row)
    pool_window(settings, windows, row / step_count, row % step_count, recent,
                states[row / step_count], readings[row], &sums[row * width]);

  std::vector<Index> part_codes(row_count, kUndecidedPart);
  const auto centres = settings.prototypes[0].centre;
  const double cost = 8.0 * static_cast<double>(row_count * centres.shape[0] * centres.stride[0]);
  parallel_for(row_count, cost, [&](Index row) {
    if (readings[row].status == kNoSignal) return;
    Reading single = readings[row];
    const Prototypes& all = settings.prototypes[(single.flags & kClipped) != 0];
    judge_row(settings, all, &sums[row * width], width, readings[row]);
    // If the classifier is sure that the window has its pool's class, only that class can reject
    // it.
    const Index closest = readings[row].closest;
    const bool is_same_class = windows.evidence(row, kCounts + closest) > kMinPartConfidence;
    judge_row(settings, is_same_class ? select_class(all, closest) : all, &windows.evidence(row),
              width, single);
    part_codes[row] =
        classify_part(single.status, single.closest, single.confidence, single.novelty);
  });

  for (Index row = 0; row < row_count; ++row)
    decide_reading(settings, windows, row / step_count, row % step_count, recent.shape[1],
                   part_codes[row], states[row / step_count], readings[row]);
  return readings;
}

}  // namespace judder::cpu
