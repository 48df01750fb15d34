// From the scored windows of live streams to their readings and alarms.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "cpu/decision.hpp"

namespace judder::cpu {

// Copies the (streams, channels, time) `chunks` end to end into `out`, which is contiguous in
// time. Returns whether any sample is NaN.
template <class In, class Out>
bool join_chunks(std::span<const View<const In, 3>> chunks, View<Out, 3> out);

// An alarm's count rises by 1 with each bad reading, and falls by `decay` with each good one, so
// it grows while more than decay / (1 + decay) of the readings are bad. The alarm is raised when
// the count reaches `persistence`, and cleared after `hysteresis` consecutive good readings.
struct AlarmSettings {
  double persistence, hysteresis, decay;
};

// All zeros at the start of a stream. It holds only doubles, so that it can be a row of an array.
struct StreamState {
  struct Alarm {
    double is_raised, count;  // once raised, the count is of consecutive good readings
  } alarm, sensor_alarm;
  double clipped_countdown, heavily_clipped_countdown,
      faulty_countdown;     // readings whose pool still has such a window
  double impact_countdown;  // readings whose segment may have a faulty window
  double novel_countdown;   // readings that a novel window can still confirm
  double line_age;          // consecutive readings with a grown line
};

struct StreamSettings {
  std::array<Prototypes, 2> prototypes;  // for a signal that is not clipped, and for one that is
  Rules rules;
  std::vector<bool> is_healthy, is_unreliable;  // by class
  AlarmSettings alarm, sensor_alarm;
  Index window_length;          // in the streams' own samples
  Index windows_per_segment;    // of the search for lines
  double min_clipped_fraction;  // of a window's samples
  double max_healthy_clipping;  // a greater fraction can hide a fault
  double max_magnitude;         // a greater sample is an overload
};

// n consecutive windows of each stream. Matrices and vectors with a row for each window have those
// of the first stream, then those of the second, and so on.
struct StreamWindows {
  Index first_index;  // the number of earlier windows in each stream
  // From `centre` and `compute_evidence`:
  Matrix<const double> variance, evidence;
  Vector<const bool> live;
  // From `measure_windows` on the streams' own samples, (streams, n, channels):
  View<const double, 3> rms;
  View<const Index, 3> clipped_counts;
  // (streams, n), with any strides:
  Matrix<const double> speed_novelty, line_novelty;
  Matrix<const bool> has_live_channel_fault;  // in a window that is not live in every channel
};

// Bits that select a reading's warnings.
enum ReadingFlag {
  kStuck = 1,
  kMissing = 2,
  kLiveChannelFault = 4,
  kClipped = 8,
  kGrownLine = 16,
  kUnreliable = 32,
  kHeavilyClipped = 64,
};

struct Reading {
  Index status = kNoSignal, closest = 0, flags = 0;
  double confidence = 0, novelty = 0, rms = 0;
  bool alarm = false, sensor_alarm = false;
};

// A reading for each window. `recent` is a ring of each stream's last rows of evidence, (streams,
// pool, width), and a verdict is on their sum.
std::vector<Reading> read_streams(const StreamSettings& settings, const StreamWindows& windows,
                                  View<double, 3> recent, StreamState* states);

}  // namespace judder::cpu
