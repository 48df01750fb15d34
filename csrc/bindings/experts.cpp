// The default model's prediction, as a function that owns a packed copy of the model.
#include "cpu/experts.hpp"

#include <pybind11/stl.h>

#include <array>

#include "bindings/arrays.hpp"

namespace judder::bindings {
namespace {

using ExpertMatrices = std::array<Floats, 4>;

cpu::Layer parse_layer(const Floats& matrix, const char* name, Index rows, Index columns) {
  const auto lines = view<const float>(matrix, name, {rows, columns});
  require(lines.shape[0] > 0, "a layer needs a row of biases");
  return cpu::Layer(lines);
}

cpu::Expert parse_expert(const ExpertMatrices& matrices, Index feature_count, Index output_count) {
  const auto hidden = parse_layer(matrices[1], "hidden", -1, -1);
  const auto reach = parse_layer(matrices[3], "reach", -1, -1);
  require(output_count > 0 && reach.inputs <= hidden.inputs,
          "an expert's layers must fit each other");
  return {parse_layer(matrices[0], "projection", feature_count + 1, output_count + hidden.inputs),
          hidden, parse_layer(matrices[2], "output", hidden.outputs + 1, output_count), reach};
}

py::cpp_function make_mixture_predictor(const ExpertMatrices& gate,
                                        const std::vector<ExpertMatrices>& experts,
                                        const std::vector<std::vector<Index>>& routes) {
  require(!experts.empty(), "a mixture needs an expert");
  const Index feature_count = view<const float>(gate[0], "projection", {-1, -1}).shape[0] - 1;
  const Index class_count = view<const float>(experts[0][2], "output", {-1, -1}).shape[1];
  cpu::Mixture mixture{parse_expert(gate, feature_count, std::ssize(routes)), {}, routes};
  for (const auto& matrices : experts)
    mixture.experts.push_back(parse_expert(matrices, feature_count, class_count));
  for (const auto& route : routes) {
    require(!route.empty(), "a route needs an expert");
    for (const Index i : route) require(0 <= i && i < std::ssize(experts), "no such expert");
  }
  const auto predict = [=, mixture = std::move(mixture)](const Floats& rows) {
    const auto x = dense_view<const float>(rows, "rows", {-1, feature_count});
    const auto probabilities = allocate<double>({x.shape[0], class_count});
    without_gil(cpu::consult, mixture, x, probabilities.view);
    return probabilities.array;
  };
  return py::cpp_function(predict, "rows"_a.noconvert());
}

}  // namespace

void bind_experts(py::module_& module) { module.def("consultant", &make_mixture_predictor); }

}  // namespace judder::bindings
