#include "cpu/nodes.hpp"

#include <bit>
#include <cmath>
#include <span>
#include <stdexcept>

#include "common/supervision.hpp"
#include "cpu/threads.hpp"
#include "cpu/tiles.hpp"

namespace judder::cpu {
namespace {

using Floats = Batch<float>;
constexpr Index kWidth = kLanes<float>, kStrip = kTileVectors * kWidth;
// Rows that share one pass over the weights. With a strip of weights they fit in 1 MB of cache at
// 1,600 features.
constexpr Index kBlockRows = 48;
constexpr double kSigmoidCost = 60;

// exp(-z) = 2ⁿ·exp(f) with |f| ≤ ln(2)/2, where exp(f) = (even + odd) / (even - odd) is the Padé
// approximant of order 3, accurate to 6e-9. It shares one division with the sigmoid.
Floats sigmoid(Floats z) {
  z = clip(z, Floats(-kSaturation), Floats(kSaturation));
  // Leaves the exponent field of 2ⁿ in the low bits.
  constexpr float kRoundingBias = 0x1.8p23f + 127;
  const Floats shifted = fnma(z, Floats(1.44269504f), Floats(kRoundingBias)),
               n = shifted - kRoundingBias;
  const Floats f = fnma(n, Floats(-2.12194440e-4f), fnms(n, Floats(0.693359375f), z));
  const auto power = xsimd::bitwise_cast<float>(xsimd::bitwise_cast<std::uint32_t>(shifted) << 23);
  const Floats square = f * f, even = fma(square, Floats(0.1f), Floats(1));
  const Floats odd = f * fma(square, Floats(1.0f / 120), Floats(0.5f));
  return (even - odd) / fma(power, even + odd, even - odd);
}

// out = sigmoid(unit · rows · weightsᵀ + bias) for the strip of nodes that starts at `node`.
template <class T>
void compute_activations(Matrix<const T> rows, float unit, Panels panels, Index node,
                         Matrix<float> out) {
  const Index vectors = out.shape[1] / kWidth;
  const auto load_weights = [from = &panels(node / kPanel, 0, node % kPanel),
                             panel_stride = panels.stride[0]](Index feature, int v) {
    return Floats::load_unaligned(from + v * kWidth / kPanel * panel_stride + feature * kPanel +
                                  v * kWidth % kPanel);
  };
  multiply_strip(
      rows, vectors,
      [load_weights](Index k, int v) { return xsimd::bitwise_cast<T>(load_weights(k, v)); },
      [out](Index i, int v, Batch<T> sum) {
        xsimd::batch_cast<float>(sum).store_unaligned(&out(i) + v * kWidth);
      });
  for (int v = 0; v < vectors; ++v) {
    const Floats bias = load_weights(rows.shape[1], v);
    float* z = out.data + v * kWidth;
    for (Index i = 0; i < rows.shape[0]; ++i, z += out.stride[0])
      sigmoid(fma(Floats::load_unaligned(z), Floats(unit), bias)).store_unaligned(z);
  }
}

template <class T>
void rescale_block(Matrix<const T> rows, Scaling scaling, Matrix<float> out) {
  const double *centre = scaling.centre.data, *gain = scaling.gain.data;
  int has_non_finite = 0;
  const auto rescale_row = [&](const T* from, auto stride, float* to) {
    for (Index k = 0; k < rows.shape[1]; ++k) {
      const T value = from[k * stride];
      has_non_finite |= value - value != 0;
      const auto scaled = static_cast<float>((value - centre[k]) * gain[k]);
      const float lower_clipped = scaled < -kLargestFeature ? -kLargestFeature : scaled;
      to[k] = lower_clipped > kLargestFeature ? kLargestFeature : lower_clipped;
    }
  };
  for (Index i = 0; i < rows.shape[0]; ++i) {
    if (rows.stride[1] == 1) {
      rescale_row(&rows(i), std::integral_constant<Index, 1>{}, &out(i));
    } else {
      rescale_row(&rows(i), rows.stride[1], &out(i));
    }
  }
  if (has_non_finite) throw std::invalid_argument("The input holds NaN or infinity.");
}

}  // namespace

void pack(Matrix<const float> weights, Vector<const float> bias, View<float, 3> panels) {
  const Index nodes = weights.shape[0], features = weights.shape[1];
  parallel_for(panels.shape[0], 20.0 * nodes * features, [&](Index panel) {
    for (Index lane = 0; lane < kPanel; lane += kWidth) {
      const Index first = panel * kPanel + lane;
      Index k = 0;
      for (; k + kWidth <= features; k += kWidth) {
        Floats square[kWidth];
        for (Index i = 0; i < kWidth; ++i)
          square[i] =
              first + i < nodes ? Floats::load_unaligned(&weights(first + i, k)) : Floats(0);
        xsimd::transpose(square, square + kWidth);
        for (Index i = 0; i < kWidth; ++i) square[i].store_unaligned(&panels(panel, k + i, lane));
      }
      for (; k <= features; ++k)
        for (Index node = first; node < first + kWidth; ++node)
          panels(panel, k, node % kPanel) =
              node >= nodes ? 0 : (k < features ? weights(node, k) : bias(node));
    }
  });
}

template <class T>
float coarsen(Matrix<const float> values, Matrix<T> int16_pairs) {
  const Index count = values.shape[0], features = values.shape[1];
  std::int32_t peak_bits = 0;  // non-negative floats have the order of their bit patterns
  for (Index i = 0; i < count; ++i)
    for (const float value : std::span(&values(i), features))
      peak_bits = std::max(peak_bits, std::bit_cast<std::int32_t>(value) & 0x7fffffff);
  const float max_level = std::floor(std::sqrt(0x1p31f / static_cast<float>(features + 2))) - 1;
  const float unit = std::max(std::bit_cast<float>(peak_bits), 1e-15f) / max_level;

  parallel_for(count, 10.0 * count * features, [&, gain = 1 / unit](Index i) {
    const auto quantize_int16 = [gain, from = &values(i)](Index k) {
      return std::bit_cast<std::uint32_t>(from[k] * gain + 0x1.8p23f) & 0xffff;
    };
    T* to = &int16_pairs(i);
    for (Index k = 0; k < features / 2; ++k)
      to[k] = std::bit_cast<T>(quantize_int16(2 * k) | quantize_int16(2 * k + 1) << 16);
    if (features % 2) to[features / 2] = std::bit_cast<T>(quantize_int16(features - 1));
  });
  return unit;
}

template <class T>
void rescale(Matrix<const T> rows, Scaling scaling, Matrix<float> out) {
  const Index count = rows.shape[0];
  parallel_for(ceil_div(count, kBlockRows), 20.0 * count * rows.shape[1], [&](Index block) {
    const Index first = block * kBlockRows, height = std::min(kBlockRows, count - first);
    rescale_block(rows.slice(0, first, height), scaling, out.slice(0, first, height));
  });
}

template <class T>
void evaluate(Matrix<const T> rows, float unit, Vector<const float> row_factors, Panels panels,
              Matrix<const double> residual, Matrix<float> hidden, Matrix<double> cross,
              Vector<double> norms) {
  const Index count = rows.shape[0], outputs = residual.shape[0],
              nodes = round_up(hidden.shape[1], kWidth);
  // Each task has its own partial sums, which are added in a fixed order. They use a few MB.
  const Index size = (outputs + 1) * nodes, block_count = ceil_div(count, kBlockRows);
  const Index task_count =
      std::min(block_count, std::clamp<Index>((1 << 19) / (size + 1), 16, 256));
  Aligned<float> storage(task_count * size);

  const double cost = (2.0 * (rows.shape[1] + outputs) + kSigmoidCost) * count * nodes;
  parallel_for(task_count, cost, [&](Index task) {
    const Matrix<float> sums{storage.data() + task * size, {outputs + 1, nodes}, {nodes, 1}};
    std::vector<float> errors(outputs * kBlockRows);
    for (Index block = block_count * task / task_count;
         block < block_count * (task + 1) / task_count; ++block) {
      const Index first = block * kBlockRows, height = std::min(kBlockRows, count - first);
      for (Index q = 0; q < outputs; ++q)
        for (Index i = 0; i < height; ++i)
          errors[q * kBlockRows + i] = static_cast<float>((&residual(q, first))[i]);

      for (Index node = 0; node < nodes; node += kStrip) {
        const Index vectors = std::min(kStrip, nodes - node) / kWidth;
        const auto strip = hidden.slice(0, first, height).slice(1, node, vectors * kWidth);
        const auto accumulate = [sums, node](Index q, int v, Floats sum) {
          float* to = &sums(q) + node + v * kWidth;
          (Floats::load_aligned(to) + sum).store_aligned(to);
        };
        compute_activations(rows.slice(0, first, height), unit, panels, node, strip);
        for (int v = 0; v < vectors; ++v) {
          Floats norm(0);
          float* cursor = strip.data + v * kWidth;
          for (Index i = 0; i < height; ++i, cursor += strip.stride[0]) {
            const Floats output = Floats::load_unaligned(cursor) * row_factors(first + i);
            output.store_unaligned(cursor);
            norm = fma(output, output, norm);
          }
          accumulate(outputs, v, norm);
        }
        multiply_strip(
            Matrix<const float>{errors.data(), {outputs, height}, {kBlockRows, 1}}, vectors,
            [strip](Index i, int v) { return Floats::load_unaligned(&strip(i) + v * kWidth); },
            accumulate);
      }
    }
  });

  for (Index q = 0; q <= outputs; ++q) {
    double* total = q < outputs ? &cross(q) : norms.data;
    std::fill_n(total, norms.shape[0], 0.0);
    for (Index task = 0; task < task_count; ++task)
      for (Index node = 0; node < norms.shape[0]; ++node)
        total[node] += storage[task * size + q * nodes + node];
  }
}

template <class T>
void predict(Matrix<const T> rows, Scaling scaling, Panels panels, Matrix<const double> output,
             Matrix<double> scores) {
  const Index count = rows.shape[0], features = rows.shape[1], nodes = output.shape[1];
  // The output layer is float64, as its weights can be large and cancel. It takes this many nodes
  // at a time, a multiple of every strip.
  constexpr Index kNodesPerSpan = 256;
  const double cost =
      ((2.0 * features + 4.0 * output.shape[0] + kSigmoidCost) * nodes + 20.0 * features) * count;
  parallel_for(ceil_div(count, kBlockRows), cost, [&](Index block) {
    const Index first = block * kBlockRows, height = std::min(kBlockRows, count - first);
    thread_local Aligned<float> scaled_storage, strip(kBlockRows * kStrip);
    thread_local Aligned<double> span(kBlockRows * kNodesPerSpan);
    scaled_storage.resize(std::max<Index>(scaled_storage.size(), height * features));
    const Matrix<float> scaled{scaled_storage.data(), {height, features}, {features, 1}};
    rescale_block(rows.slice(0, first, height), scaling, scaled);

    for (Index begin = 0; begin < nodes; begin += kNodesPerSpan) {
      const Index width = std::min(kNodesPerSpan, nodes - begin);
      const Matrix<double> hidden{span.data(), {height, width}, {width, 1}};
      for (Index node = 0; node < width; node += kStrip) {
        const Matrix<float> float_strip{
            strip.data(), {height, std::min(kStrip, width - node)}, {kStrip, 1}};
        compute_activations<float>(scaled, 1, panels, begin + node, float_strip);
        for (Index i = 0; i < height; ++i)
          std::copy_n(&float_strip(i), float_strip.shape[1], &hidden(i, node));
      }
      add_dots(hidden, output.slice(1, begin, width), scores.slice(0, first, height));
    }
  });
}

template float coarsen(Matrix<const float>, Matrix<Twin>);
template float coarsen(Matrix<const float>, Matrix<float>);
template void evaluate(Matrix<const float>, float, Vector<const float>, Panels,
                       Matrix<const double>, Matrix<float>, Matrix<double>, Vector<double>);
template void evaluate(Matrix<const Twin>, float, Vector<const float>, Panels, Matrix<const double>,
                       Matrix<float>, Matrix<double>, Vector<double>);
template void rescale(Matrix<const float>, Scaling, Matrix<float>);
template void rescale(Matrix<const double>, Scaling, Matrix<float>);
template void predict(Matrix<const float>, Scaling, Panels, Matrix<const double>, Matrix<double>);
template void predict(Matrix<const double>, Scaling, Panels, Matrix<const double>, Matrix<double>);

}  // namespace judder::cpu
