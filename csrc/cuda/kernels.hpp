// What the CUDA kernels compute. The headers in csrc/cpu give the formulas that they mirror.
//
// Each function queues its work and returns. Arrays are on the device and may have any strides.
// Nothing here allocates, and every sum has a fixed order, so a result is the same on every run.
#pragma once

#include <cstdint>

#include "common/spectra.hpp"

namespace judder::cuda {

struct Stream {
  int device;
  std::uintptr_t handle;
};

struct alignas(8) Complex {
  float re, im;
};

constexpr int kThreads = 128;  // in a block of every kernel
constexpr int kSegment = 64;   // the frames that a thread transforms in its registers
constexpr int kTokenWidth = 32;

// spectra.cu. Frame j of a window begins at sample start + j·hop, and is zero beyond its ends.

// An empty `taper` is none. Magnitudes are (windows, bins, frames), with segment / 2 + 1 bins or
// without the last.

// The magnitudes of Hann-tapered frames of kSegment samples.
void stft(Stream, Windows windows, Index start, Index hop, View<float, 3> out);
// The magnitudes for a `segment` that is a power of two from 2·kSegment to kThreads·kSegment.
void transform_power_of_two(Stream, Windows windows, Index segment, Index start, Index hop,
                            Vector<const float> taper, View<float, 3> out);
// The tapered frames for cuFFT, (windows, frames, points). With points = segment / 2, each point
// packs two samples. Otherwise points = segment.
void cut_frames(Stream, Windows windows, Index segment, Index start, Index hop,
                Vector<const float> taper, View<Complex, 3> out);
// The magnitudes, from cuFFT's transform of those frames.
void store_magnitudes(Stream, View<const Complex, 3> spectra, Index segment, View<float, 3> out);

// views.cu

// Each window with mean 0 and RMS 1, and the logarithm of its RMS.
void standardise(Stream, Windows windows, Matrix<float> standard, Vector<float> log_rms);
void band_levels(Stream, Matrix<const float> magnitudes, Matrix<const Index> bands,
                 Matrix<float> out);
// In time quadratic in a row's length, and so for short rows.
void sort_rows(Stream, Matrix<const float> rows, Matrix<float> out);
// `images` is as `stft` leaves it, and `out` is (windows, ranks, bins).
void quantiles(Stream, View<const float, 3> images, Vector<const Index> ranks,
               Vector<const float> log_rms, View<float, 3> out);
// Both at once, for 1 to kThreads frames a window: the image stays in shared memory.
void stft_quantiles(Stream, Windows standard, Index hop, Index frames, Vector<const Index> ranks,
                    Vector<const float> log_rms, View<float, 3> out);

// candidates.cu

void uniform_weights(Stream, std::uint64_t seed, float scale, Matrix<float> weights);
void pair_weights(Stream, Matrix<const float> rows, Matrix<const Index> pairs, float scale,
                  float floor, Matrix<float> weights);
void bilinear_weights(Stream, Matrix<const float> left, Matrix<const float> right,
                      View<float, 3> weights);
void centred_bias(Stream, Matrix<const float> rows, Matrix<const Index> pairs,
                  Matrix<const float> weights, Vector<float> bias);

// nodes.cu

// Sets `broken` to 1 on NaN or infinity.
template <class T>
void rescale(Stream, Matrix<const T> rows, Vector<const double> centre, Vector<const double> gain,
             Matrix<float> out, Vector<Index> broken);
// `hidden` arrives as rows · weightsᵀ. `cross`, (parts, outputs, candidates), and `norms` get the
// sums over each of any number of parts of the rows.
void evaluate(Stream, Matrix<float> hidden, Vector<const float> bias,
              Vector<const float> row_factors, Matrix<const double> residual, View<float, 3> cross,
              Matrix<float> norms);
// hidden = sigmoid(products + bias), in place or not.
template <class T>
void activate(Stream, Matrix<const float> products, Vector<const float> bias, Matrix<T> hidden);

// experts.cu

// margins = max over prototypes of -(‖axes‖² + products + bias), which is 0 or more in reach.
void compute_margins(Stream, Matrix<const float> axes, Matrix<const float> products,
                     Vector<const float> bias, Vector<float> margins);
// A row of `logits` starts with the gate's, and has expert e's from offsets(e) on. `margins` is
// (experts, rows). A short route repeats its last expert. Sets `non_finite` to 1 on NaN or
// infinity.
void apply_routes(Stream, Matrix<const float> logits, Vector<const Index> offsets,
                  Matrix<const float> margins, Matrix<const Index> routes,
                  Matrix<double> probabilities, Vector<Index> non_finite);

// selection.cu

// `chosen` has the length of the quota, and ends in -1 if that is not met. An empty `gram` is
// none. `cross` is overwritten; `pivots`, `left` and `columns` are scratch.
void select(Stream, Matrix<double> cross, Vector<const double> norms, Matrix<const double> gram,
            Matrix<const double> energy, Vector<const double> contractions, bool every_output,
            Index nodes, double goal, Vector<double> pivots, Vector<double> left,
            Matrix<double> columns, Vector<Index> chosen);

// least_squares.cu

void gather(Stream, Matrix<const float> hidden, Vector<const Index> columns, Matrix<double> out);
// The lower triangle becomes its Cholesky factor, with no squared pivot under `floor`.
void cholesky(Stream, Matrix<double> gram, double floor);
// rows = L⁻¹ · rows, where L is the lower triangle of `factor`.
void substitute(Stream, Matrix<const double> factor, Matrix<double> rows);
void compute_squared_norms(Stream, Matrix<const double> rows, Vector<double> out);
// The end of cpu::extend. `residual` is split into its entries for the rows and for the nodes, and
// `tails` is the new basis vectors' entries for the nodes. `errors` is (outputs, new nodes).
void measure(Stream, Matrix<const double> residual, Matrix<const double> penalised,
             Matrix<const double> tails, Matrix<const double> along, Matrix<double> energy,
             Matrix<double> errors);

// lasso.cu

// `slopes` is cross - weights · gram, before and after.
void descend(Stream, Matrix<const double> gram, Matrix<const double> cross,
             Vector<const double> energy, double alpha, Index sweeps, Matrix<double> weights,
             Matrix<double> slopes, Matrix<double> report);

// encoder.cu

// Layer normalisation without gain or bias.
void normalise_tokens(Stream, Matrix<const float> tokens, Matrix<float> out);
// From (windows, tokens, 3·kTokenWidth), for as many leading tokens as `mixed` has.
void attend(Stream, View<const float, 3> projected, View<float, 3> mixed);
void apply_gelu(Stream, Matrix<float> values);
// The largest head · [|embedding - support|, 1] among the supports of class c, which are rows
// boundaries(c) to boundaries(c + 1) - 1.
void score_supports(Stream, Matrix<const float> embeddings, Matrix<const float> supports,
                    Vector<const Index> boundaries, Vector<const float> head, Matrix<float> scores);

// dkld.cu

// `shares`, of any length, add up to the mean loss. A target outside [0, 1] gives NaN.
template <class T>
void mean_dkld(Stream, Vector<const T> logits, Vector<const T> targets, Vector<T> gradient,
               Vector<double> shares);

}  // namespace judder::cuda
