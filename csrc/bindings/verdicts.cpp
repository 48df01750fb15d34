// From the views of windows to evidence, and from evidence to verdicts.
#include "cpu/verdicts.hpp"

#include "bindings/arrays.hpp"
#include "bindings/prototypes.hpp"

namespace judder::bindings {
namespace {

py::tuple compute_evidence(const Floats& views, const Array<Index>& groups,
                           const Doubles& probabilities, const Doubles& variance,
                           const Doubles& silence) {
  const auto x = dense_view<const float>(views, "views", {-1, -1, -1});
  const auto [n, channels, features] = x.shape;
  const auto table = view<const Index>(groups, "groups", {-1, 3});
  const auto probability_view = dense_view<const double>(probabilities, "probabilities", {n, -1});
  const auto variance_view = view<const double>(variance, "variance", {n, channels});
  const auto min_variance = view<const double>(silence, "silence", {channels});
  const Index group_count = table.shape[0];
  for (Index group = 0; group < group_count; ++group)
    require(
        0 <= table(group, 0) && table(group, 0) < table(group, 1) && table(group, 1) <= features,
        "each group must be a range of the features");

  const auto rows =
      allocate<double>({n, cpu::kCounts + probability_view.shape[1] + channels * group_count});
  const auto live = allocate<bool>({n});
  without_gil(cpu::compute_evidence, x, table, probability_view, variance_view, min_variance,
              rows.view, live.view);
  return py::make_tuple(rows.array, live.array);
}

py::tuple compute_verdicts(const Doubles& evidence, py::handle prototype_arrays, py::handle rules) {
  const auto sums = dense_view<const double>(evidence, "evidence", {-1, -1});
  const auto [channels, groups, size] =
      dense_view<const float>(get_array<float>(prototype_arrays, "axes"), "axes", {-1, -1, -1})
          .shape;
  const Index n = sums.shape[0], classes = sums.shape[1] - cpu::kCounts - channels * groups;
  require(classes > 0, "evidence must hold a probability, and the summaries of each channel");
  const auto prototypes = parse_prototypes(prototype_arrays, classes);

  const auto status = allocate<Index>({n}), closest = allocate<Index>({n});
  const auto confidence = allocate<double>({n}), novelty = allocate<double>({n}),
             shape_novelty = allocate<double>({n});
  const auto probabilities = allocate<double>({n, classes});
  without_gil(cpu::judge, sums, prototypes, parse_rules(rules),
              cpu::Verdicts{status.view, closest.view, confidence.view, novelty.view,
                            probabilities.view, shape_novelty.view});
  return py::make_tuple(status.array, closest.array, confidence.array, novelty.array,
                        probabilities.array, shape_novelty.array);
}

}  // namespace

void bind_verdicts(py::module_& module) {
  module.def("evidence", &compute_evidence, "views"_a.noconvert(), "groups"_a.noconvert(),
             "probabilities"_a.noconvert(), "variance"_a.noconvert(), "silence"_a.noconvert());
  module.def("judge", &compute_verdicts, "evidence"_a.noconvert(), "prototypes"_a, "rules"_a);
}

}  // namespace judder::bindings
