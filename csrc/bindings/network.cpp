// Hidden nodes: drawing candidates, evaluating them, and predicting with them.
#include "bindings/arrays.hpp"
#include "cpu/candidates.hpp"
#include "cpu/nodes.hpp"

namespace judder::bindings {
namespace {

using cpu::kPanel;

Floats draw_uniform_weights(std::uint64_t seed, float scale, Index count, Index features) {
  const auto weights = allocate_lines<float>(count, features);
  without_gil(cpu::uniform_weights, seed, scale, weights.view);
  return weights.array;
}

Floats compute_pair_weights(const Floats& rows, const Array<Index>& pairs, float scale,
                            float floor) {
  const auto x = dense_view<const float>(rows, "rows", {-1, -1});
  const auto endpoints = indices(pairs, "pairs", {2, -1}, x.shape[0]);
  const auto weights = allocate_lines<float>(endpoints.shape[1], x.shape[1]);
  without_gil(cpu::pair_weights, x, endpoints, scale, floor, weights.view);
  return weights.array;
}

Floats compute_bilinear_weights(const Floats& left, const Floats& right) {
  const auto u = view<const float>(left, "left", {-1, -1});
  const auto v = dense_view<const float>(right, "right", {u.shape[0], -1});
  const auto weights = allocate_lines<float>(u.shape[0], u.shape[1] * v.shape[1]);
  without_gil(cpu::bilinear_weights, u, v, weights.view);
  return weights.array;
}

Floats compute_centred_bias(const Floats& rows, const Array<Index>& pairs, const Floats& weights) {
  const auto x = dense_view<const float>(rows, "rows", {-1, -1});
  const auto w = dense_view<const float>(weights, "weights", {-1, x.shape[1]});
  const auto bias = allocate<float>({w.shape[0]});
  without_gil(cpu::centred_bias, x, indices(pairs, "pairs", {2, w.shape[0]}, x.shape[0]), w,
              bias.view);
  return bias.array;
}

template <class T>
View<T, 3> as_panels(Matrix<T> lines) {
  return {
      lines.data, {lines.shape[0], lines.shape[1] / kPanel, kPanel}, {lines.stride[0], kPanel, 1}};
}

Output<float, 2> pack_weights(const Floats& weights, const Floats& bias, Index features) {
  const auto w = dense_view<const float>(weights, "weights", {-1, features});
  const auto lines = allocate_lines<float>(ceil_div(w.shape[0], kPanel), (w.shape[1] + 1) * kPanel);
  without_gil(cpu::pack, w, view<const float>(bias, "bias", {w.shape[0]}), as_panels(lines.view));
  return lines;
}

cpu::Scaling view_scaling(const Doubles& centre, const Doubles& gain, Index features) {
  return {dense_view<const double>(centre, "centre", {features}),
          dense_view<const double>(gain, "gain", {features})};
}

template <class T>
Floats rescale_rows(const Array<T>& rows, const Doubles& centre, const Doubles& gain) {
  const auto x = view<const T>(rows, "rows", {-1, -1});
  const auto scaled = allocate<float>(x.shape);
  without_gil(cpu::rescale<T>, x, view_scaling(centre, gain, x.shape[1]), scaled.view);
  return scaled.array;
}

template <class T>
std::pair<Array<T>, float> quantize_int16(const Floats& values) {
  const auto x = dense_view<const float>(values, "values", {-1, -1});
  const auto int16_pairs = allocate_lines<T>(x.shape[0], ceil_div(x.shape[1], 2));
  return {int16_pairs.array, without_gil(cpu::coarsen<T>, x, int16_pairs.view)};
}

template <class T>
py::tuple evaluate_candidates(const Array<T>& rows, float unit, const Floats& row_factors,
                              const Floats& weights, const Floats& bias, const Doubles& residual) {
  const auto x = dense_view<const T>(rows, "rows", {-1, -1});
  const auto errors = dense_view<const double>(residual, "residual", {-1, x.shape[0]});
  const auto lines = pack_weights(weights, bias, x.shape[1]);
  const Index count = weights.shape(0);
  const auto hidden = allocate_lines<float>(x.shape[0], count);
  const auto cross = allocate_lines<double>(errors.shape[0], count);
  const auto norms = allocate<double>({count});
  without_gil(cpu::evaluate<T>, x, unit,
              view<const float>(row_factors, "row_factors", {x.shape[0]}), as_panels(lines.view),
              errors, hidden.view, cross.view, norms.view);
  return py::make_tuple(hidden.array, cross.array, norms.array);
}

py::tuple evaluate_float32(const Floats& rows, const Floats& row_factors, const Floats& weights,
                           const Floats& bias, const Doubles& residual) {
  return evaluate_candidates(rows, 1, row_factors, weights, bias, residual);
}

// As `evaluate_float32`, to about three digits, on rows from `quantize_int16`.
py::tuple evaluate_quantized(const std::pair<Array<cpu::Twin>, float>& rows,
                             const Floats& row_factors, const Floats& weights, const Floats& bias,
                             const Doubles& residual) {
  const auto [int16_pairs, unit] = quantize_int16<float>(weights);
  return evaluate_candidates(rows.first, rows.second * unit, row_factors, int16_pairs, bias,
                             residual);
}

// A trained network laid out as the arguments of `predict_scores` that follow the rows.
py::tuple prepare_network(const Doubles& centre, const Doubles& gain, const Floats& weights,
                          const Floats& bias, const Doubles& output, const Doubles& intercept) {
  const auto lines = pack_weights(weights, bias, centre.size());
  const auto beta = view<const double>(output, "output", {weights.shape(0), -1});
  const auto padded = allocate_lines<double>(beta.shape[1], lines.view.shape[0] * kPanel);
  for (Index q = 0; q < beta.shape[1]; ++q)
    for (Index node = 0; node < padded.view.shape[1]; ++node)
      padded.view(q, node) = node < beta.shape[0] ? beta(node, q) : 0;
  return py::make_tuple(centre, gain, lines.array, padded.array, intercept);
}

template <class T>
Doubles predict_scores(const Array<T>& rows, const Doubles& centre, const Doubles& gain,
                       const Floats& lines, const Doubles& output, const Doubles& intercept) {
  const auto x = view<const T>(rows, "rows", {-1, centre.size()});
  const auto panels =
      as_panels(dense_view<const float>(lines, "lines", {-1, (x.shape[1] + 1) * kPanel}));
  const auto beta = dense_view<const double>(output, "output", {-1, panels.shape[0] * kPanel});
  const auto start = dense_view<const double>(intercept, "intercept", {beta.shape[0]});
  const auto [scores, out] = allocate<double>({x.shape[0], beta.shape[0]});
  for (Index i = 0; i < x.shape[0]; ++i) std::copy_n(start.data, beta.shape[0], &out(i));
  without_gil(cpu::predict<T>, x, view_scaling(centre, gain, x.shape[1]), panels, beta, out);
  return scores;
}

template <class T>
void bind_for_input(py::module_& module) {
  module.def("rescale", &rescale_rows<T>, "rows"_a.noconvert(), "centre"_a, "gain"_a);
  module.def("predict", &predict_scores<T>, "rows"_a.noconvert(), "centre"_a, "gain"_a, "lines"_a,
             "output"_a, "intercept"_a);
}

}  // namespace

void bind_network(py::module_& module) {
  module.def("uniform_weights", &draw_uniform_weights);
  module.def("pair_weights", &compute_pair_weights);
  module.def("bilinear_weights", &compute_bilinear_weights);
  module.def("centred_bias", &compute_centred_bias);
  module.def("evaluate", &evaluate_float32);
  module.def("coarsen", &quantize_int16<cpu::Twin>);
  module.def("estimate", &evaluate_quantized);
  module.def("prepare", &prepare_network);
  bind_for_input<float>(module);
  bind_for_input<double>(module);
}

}  // namespace judder::bindings
