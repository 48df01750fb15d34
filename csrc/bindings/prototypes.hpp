// A model's prototypes and rules, read from Python objects by the names of their fields.
#pragma once

#include <cmath>

#include "bindings/arrays.hpp"
#include "cpu/verdicts.hpp"

namespace judder::bindings {

// `object` must outlive the result.
inline cpu::Prototypes parse_prototypes(py::handle object, Index class_count) {
  const auto axes = dense_view<const float>(get_array<float>(object, "axes"), "axes", {-1, -1, -1});
  const auto class_indices =
      view<const Index>(get_array<Index>(object, "class_indices"), "class_indices", {-1});
  require(axes.shape[2] > 1 && axes.shape[2] % cpu::kShapeMultiple == 1,
          "the last dimension of axes must be 16 k + 1");
  for (Index p = 0; p < class_indices.shape[0]; ++p)
    require(-1 <= class_indices(p) && class_indices(p) < class_count,
            "class_indices must be in [-1, class count)");
  const Index shape[] = {class_indices.shape[0], axes.shape[0], axes.shape[2]};
  const auto get_view = [&](const char* name) {
    return dense_view<const float>(get_array<float>(object, name), name, shape);
  };
  return {.axes = axes,
          .centre = get_view("centres"),
          .tolerance = get_view("tolerance"),
          .scatter = get_view("scatter"),
          .width = view<const float>(get_array<float>(object, "widths"), "widths", {shape[0]}),
          .class_index = class_indices};
}

inline cpu::Rules parse_rules(py::handle object) {
  const auto get_number = [&](const char* name) {
    const auto value = object.attr(name).cast<double>();
    require(std::isfinite(value), "rules must be finite");
    return value;
  };
  return {
      .effective_sample_size = get_number("effective_sample_size"),
      .min_confidence = get_number("min_confidence"),
      .min_live_fraction = get_number("min_live_fraction"),
      .competitor_factor = get_number("competitor_factor"),
      .competitor_margin = get_number("competitor_margin"),
      .gain_error_db = get_number("gain_error_db"),
      .gain_error_margin = get_number("gain_error_margin"),
      .max_distance = get_number("max_distance"),
      .min_support_fraction = get_number("min_support_fraction"),
      .gain_error_penalty = get_number("gain_error_penalty"),
      .disagreement_weight = get_number("disagreement_weight"),
      .competitor_exponent = get_number("competitor_exponent"),
  };
}

}  // namespace judder::bindings
