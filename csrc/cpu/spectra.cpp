#include "cpu/spectra.hpp"

#include "cpu/fft.hpp"
#include "cpu/threads.hpp"

namespace judder::cpu {
namespace {

constexpr Index kTaskSamples = 1 << 15;  // about 20 µs of work
constexpr Index kCostPerSample = 40;
constexpr Index kReadAhead = 2048;       // samples; 256 is too few to hide the memory latency
constexpr Index kMaxLaneSegment = 2048;  // a longer one in every lane overflows the L2 cache

// `count` contiguous samples from `start`, zero outside the window: in place, or else in `scratch`.
XSIMD_INLINE const float* get_samples(Vector<const float> window, Index start, Index count,
                                      float* scratch) {
  const Index length = window.shape[0];
  const bool is_contiguous = window.stride[0] == 1;
  if (is_contiguous && start >= 0 && start + count <= length) return &window(start);
  const Index from = std::clamp<Index>(-start, 0, count);
  const Index to = std::clamp<Index>(length - start, from, count);
  std::fill(scratch, scratch + from, 0.f);
  if (is_contiguous && from < to) {
    std::copy_n(&window(start + from), to - from, scratch + from);
  } else {
    for (Index i = from; i < to; ++i) scratch[i] = window(start + i);
  }
  std::fill(scratch + to, scratch + count, 0.f);
  return scratch;
}

std::vector<float> make_taper(Index segment) {
  std::vector<float> weights(round_up(segment, kWidth));
  for (Index i = 0; i < segment; ++i) weights[i] = taper(i, segment);
  return weights;
}

struct SpectrumPlan {
  RealFft fft;
  Aligned<float> scratch;

  explicit SpectrumPlan(Index length) : fft(length), scratch(length) {}
};

// Any segment, a frame at a time.
struct FramePlan : SpectrumPlan {
  std::vector<float> weights;

  explicit FramePlan(Index segment) : SpectrumPlan(segment), weights(make_taper(segment)) {}

  void run(Vector<const float> window, Framing framing, Index start, float* out, Index stride) {
    const Index segment = framing.segment;
    const float* samples = get_samples(window, start, segment, scratch.data());
    for (Index i = 0; i < segment; ++i) scratch[i] = samples[i] * weights[i];
    fft.magnitudes(scratch.data(), framing.bins(), scratch.data(), samples);
    for (Index k = 0; k < framing.bins(); ++k) out[k * stride] = scratch[k];
  }
};

// A frame in each lane, so a vector of results is a part of one row of the image.
struct LanePlan {
  Index half, padded;
  LaneFft fft;
  std::vector<float> weights;
  ComplexArray twiddles;
  Aligned<float> scratch;
  Aligned<Floats> magnitudes;

  static bool supports(Index segment) {
    return segment % 2 == 0 && segment <= kMaxLaneSegment && LaneFft::supports(segment);
  }

  explicit LanePlan(Index segment)
      : half(segment / 2),
        padded(round_up(segment, kWidth)),
        fft(half),
        weights(make_taper(segment)),
        twiddles(roots_of_unity(segment, half / 2 + 1, 0.5)),
        scratch(kWidth * padded),
        magnitudes(half + 1) {}

  JUDDER_FLATTEN void run(const float* const (&frames)[kWidth]) {
    const Index pairs = half;
    Complex* in = fft.input();
    for (Index t = 0; t < padded; t += kWidth) {
      const Floats weight = Floats::load_unaligned(&weights[t]);
      transpose([&](int lane) { return Floats::load_unaligned(frames[lane] + t) * weight; },
                [&](int j, Floats samples) {
                  const Index pair = t / 2 + j / 2;
                  if (pair < pairs) (j % 2 ? in[pair].im : in[pair].re) = samples;
                });
    }
    const Complex* packed = fft.forward(in);
    Floats* out = magnitudes.data();
    for (Index k = 0; k <= pairs / 2; ++k) {
      const auto [low, high] =
          untangle(packed[k], packed[k ? pairs - k : 0], Complex{twiddles.re[k], twiddles.im[k]});
      out[k] = magnitude(low);
      out[pairs - k] = magnitude(high);
    }
  }
};

void stft_in_lanes(Windows windows, Framing framing, Index first, Index start, View<float, 3> out) {
  const auto plan = cached<LanePlan>(framing.segment);
  const Index bins = out.shape[1], frames = out.shape[2], pitch = out.stride[1];
  // Prefetch several windows ahead, or further along a long window.
  const Index windows_ahead = kReadAhead / windows.length();
  const Index prefetch_offset = windows_ahead ? windows_ahead * windows.step() : kReadAhead;
  // The frames of one window that share a vector with those of its neighbours.
  struct Run {
    Index lane, count;
    float* out;
  };
  for (Index i = 0, frame = 0; i < out.shape[0];) {
    const float* samples[kWidth] = {};
    Run runs[kWidth];
    Index lane = 0, run_count = 0;
    while (lane < kWidth && i < out.shape[0]) {
      const auto window = windows[first + i];
      const Index count = std::min(kWidth - lane, frames - frame);
      prefetch(window.data + prefetch_offset + start + frame * framing.hop,
               count * std::min(framing.hop, framing.segment));
      runs[run_count++] = {lane, count, &out(i, 0, frame)};
      for (const Index end = lane + count; lane < end; ++lane, ++frame)
        samples[lane] = get_samples(window, start + frame * framing.hop, plan->padded,
                                    &plan->scratch[lane * plan->padded]);
      if (frame == frames) frame = 0, ++i;
    }
    std::fill(samples + lane, samples + kWidth, samples[0]);
    plan->run(samples);
    const Floats* magnitudes = plan->magnitudes.data();
    for (Index r = 0; r < run_count; ++r) {
      const Run run = runs[r];
      for (Index k = 0; k < bins; ++k)
        store_lanes(magnitudes[k], run.lane, run.count, run.out + k * pitch);
    }
  }
}

}  // namespace

void spectrum_part(Windows windows, Index first, Matrix<float> out) {
  const Index length = windows.length();
  const auto plan = cached<SpectrumPlan>(length);
  for (Index i = 0; i < out.shape[0]; ++i) {
    const auto window = windows[first + i];
    plan->fft.magnitudes(get_samples(window, 0, length, plan->scratch.data()), out.shape[1],
                         &out(i), window.data + windows.step());
  }
}

void stft_part(Windows windows, Framing framing, Index first, Index start, View<float, 3> out) {
  if (LanePlan::supports(framing.segment))
    return stft_in_lanes(windows, framing, first, start, out);
  const auto plan = cached<FramePlan>(framing.segment);
  for (Index i = 0; i < out.shape[0]; ++i)
    for (Index frame = 0; frame < out.shape[2]; ++frame)
      plan->run(windows[first + i], framing, start + frame * framing.hop, &out(i, 0, frame),
                out.stride[1]);
}

void spectrum(Windows windows, Matrix<float> out) {
  const Index count = windows.count(), length = windows.length();
  const Index step = ceil_div(kTaskSamples, length);
  const auto cost = static_cast<double>(count * length * kCostPerSample);
  parallel_for(ceil_div(count, step), cost, [&](Index task) {
    const Index first = task * step;
    spectrum_part(windows, first, out.slice(0, first, std::min(step, count - first)));
  });
}

void stft(Windows windows, Framing framing, View<float, 3> out) {
  // A task is several short windows, or some frames of a long one.
  const Index count = windows.count(), frames = out.shape[2];
  const Index task_frames = round_up(ceil_div(kTaskSamples, framing.segment), kWidth);
  const Index tasks_per_window = ceil_div(frames, task_frames),
              step = ceil_div(task_frames, frames);
  const auto cost = static_cast<double>(count * frames * framing.segment * kCostPerSample);
  parallel_for(ceil_div(count, step) * tasks_per_window, cost, [&](Index task) {
    const Index first = task / tasks_per_window * step,
                frame = task % tasks_per_window * task_frames;
    stft_part(windows, framing, first, framing.start(frame),
              out.slice(0, first, std::min(step, count - first))
                  .slice(2, frame, std::min(task_frames, frames - frame)));
  });
}

}  // namespace judder::cpu
