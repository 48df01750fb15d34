// Output weights: selecting nodes, the least-squares update and the Lasso.
#include <pybind11/stl.h>

#include <optional>

#include "bindings/arrays.hpp"
#include "cpu/lasso.hpp"
#include "cpu/least_squares.hpp"
#include "cpu/products.hpp"
#include "cpu/selection.hpp"

namespace judder::bindings {
namespace {

Doubles compute_dot_products(const Doubles& left, const Doubles& right) {
  const auto a = dense_view<const double>(left, "left", {-1, -1});
  const auto b = dense_view<const double>(right, "right", {-1, a.shape[1]});
  const auto out = allocate_lines<double>(a.shape[0], b.shape[0]);
  without_gil(cpu::dots, a, b, out.view);
  return out.array;
}

void subtract_product(const Doubles& out, const Doubles& factors, const Doubles& rows) {
  const auto to = dense_view<double>(out, "out", {-1, -1});
  const auto from = dense_view<const double>(rows, "rows", {-1, to.shape[1]});
  without_gil(cpu::subtract_product, to,
              view<const double>(factors, "factors", {to.shape[0], from.shape[0]}), from);
}

void gather_columns(const Floats& hidden, const Array<Index>& columns, const Doubles& out) {
  const auto from = view<const float>(hidden, "hidden", {-1, -1});
  const auto column_indices = indices(columns, "columns", {-1}, from.shape[1]);
  without_gil(cpu::gather, from, column_indices,
              dense_view<double>(out, "out", {column_indices.shape[0], from.shape[0]}));
}

Array<Index> select_candidates(const Doubles& cross, const Doubles& norms,
                               const std::optional<Doubles>& gram, const Doubles& energy,
                               const Doubles& contractions, bool every_output, Index nodes,
                               double target_error, Index max_count) {
  const auto products = dense_view<const double>(cross, "cross", {-1, -1});
  const Index outputs = products.shape[0], count = products.shape[1];
  const cpu::Supervision rule{view<const double>(contractions, "contractions", {-1}), every_output,
                              nodes, target_error};
  const auto selected = without_gil(
      cpu::select, products, view<const double>(norms, "norms", {count}),
      gram ? dense_view<const double>(*gram, "gram", {count, count}) : Matrix<const double>{},
      view<const double>(energy, "energy", {2, outputs}), rule, max_count);
  return Array<Index>(std::ssize(selected), selected.data());
}

void extend_basis(const Doubles& basis, const Doubles& overlap, double ridge,
                  const Doubles& residual, const Doubles& energy, const Doubles& errors) {
  const auto overlaps = view<const double>(overlap, "overlap", {-1, -1});
  const auto vectors =
      dense_view<double>(basis, "basis", {overlaps.shape[0] + overlaps.shape[1], -1});
  const auto residuals = dense_view<double>(residual, "residual", {-1, vectors.shape[1]});
  require(overlaps.shape[0] > 0 && vectors.shape[1] > vectors.shape[0] && ridge > 0,
          "extend needs a new node, a training row and a positive ridge");
  without_gil(cpu::extend, vectors, overlaps, ridge, residuals,
              view<double>(energy, "energy", {2, residuals.shape[0]}),
              dense_view<double>(errors, "errors", {overlaps.shape[0]}));
}

Doubles run_coordinate_descent(const Doubles& gram, const Doubles& cross, const Doubles& energy,
                               double alpha, Index sweeps, const Doubles& weights) {
  const auto beta = view<double>(weights, "weights", {-1, -1});
  const Index outputs = beta.shape[0], nodes = beta.shape[1];
  const auto report = allocate_lines<double>(2, outputs);
  without_gil(cpu::descend, dense_view<const double>(gram, "gram", {nodes, nodes}),
              dense_view<const double>(cross, "cross", {outputs, nodes}),
              view<const double>(energy, "energy", {outputs}), alpha, sweeps, beta, report.view);
  return report.array;
}

}  // namespace

void bind_fitting(py::module_& module) {
  const auto make_noconvert_arg = [](const char* name) { return py::arg(name).noconvert(); };
  module.def("empty",
             [](Index rows, Index columns) { return allocate_lines<double>(rows, columns).array; });
  module.def("dots", &compute_dot_products);
  module.def("subtract_product", &subtract_product, make_noconvert_arg("out"), "factors"_a,
             "rows"_a);
  module.def("gather", &gather_columns, "hidden"_a, "columns"_a, make_noconvert_arg("out"));
  module.def("select", &select_candidates);
  module.def("extend", &extend_basis, make_noconvert_arg("basis"), "overlap"_a, "ridge"_a,
             make_noconvert_arg("residual"), make_noconvert_arg("energy"),
             make_noconvert_arg("errors"));
  module.def("descend", &run_coordinate_descent, "gram"_a, "cross"_a, "energy"_a, "alpha"_a,
             "sweeps"_a, make_noconvert_arg("weights"));
}

}  // namespace judder::bindings
