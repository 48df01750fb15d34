// The default model's training kernels: noise augmentation, means by label, and the log partition.
#include "cpu/reductions.hpp"

#include "bindings/arrays.hpp"
#include "cpu/noise.hpp"

namespace judder::bindings {
namespace {

Floats add_noise(const Floats& windows, std::uint64_t seed, const Floats& amounts,
                 const Floats& shapes, const Doubles& ratio) {
  const auto x = dense_view<const float>(windows, "windows", {-1, -1, -1});
  const auto a = view<const float>(amounts, "amounts", {x.shape[0], -1});
  const auto s = dense_view<const float>(shapes, "shapes", {a.shape[1], -1});
  require(0 < x.shape[2] && x.shape[2] <= s.shape[1] && s.shape[1] % cpu::kNoiseMultiple == 0,
          "the period must hold a window, and be a multiple of 32");
  const auto result = allocate<float>(x.shape);
  without_gil(cpu::add_noise, x, seed, a, s, view<const double>(ratio, "ratio", {x.shape[0]}),
              result.view);
  return result.array;
}

template <class T>
Array<T> compute_label_means(const Array<T>& rows, const Array<Index>& labels,
                             const Floats& weights, Index count) {
  const auto x = dense_view<const T>(rows, "rows", {-1, -1});
  const auto result = allocate<T>({count, x.shape[1]});
  without_gil(cpu::means<T>, x, indices(labels, "labels", {x.shape[0]}, count),
              view<const float>(weights, "weights", {x.shape[0]}), result.view);
  return result.array;
}

py::tuple compute_log_partition(const Floats& scores, const Doubles& prior,
                                const Floats& row_weights, const Doubles& weights) {
  const auto x = dense_view<const float>(scores, "scores", {-1, -1, -1});
  require(x.shape[2] % cpu::kRowMultiple == 0, "the rows must be a multiple of 16");
  const auto gradient = allocate<double>({x.shape[0]});
  const double total =
      without_gil(cpu::log_partition, x, view<const double>(prior, "prior", {x.shape[1]}),
                  dense_view<const float>(row_weights, "share", {x.shape[2]}),
                  view<const double>(weights, "weights", {x.shape[0]}), gradient.view);
  return py::make_tuple(total, gradient.array);
}

template <class T>
void bind_for_input(py::module_& module) {
  module.def("means", &compute_label_means<T>, "rows"_a.noconvert(), "labels"_a.noconvert(),
             "weights"_a.noconvert(), "count"_a);
}

}  // namespace

void bind_reductions(py::module_& module) {
  module.def("add_noise", &add_noise, "windows"_a.noconvert(), "seed"_a, "amounts"_a.noconvert(),
             "shapes"_a.noconvert(), "ratio"_a.noconvert());
  module.def("log_partition", &compute_log_partition, "scores"_a.noconvert(), "prior"_a.noconvert(),
             "share"_a.noconvert(), "weights"_a.noconvert());
  bind_for_input<float>(module);
  bind_for_input<double>(module);
}

}  // namespace judder::bindings
