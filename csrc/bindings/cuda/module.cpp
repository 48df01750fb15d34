// The compiled module of the CUDA kernels. Each takes a device and a stream, then its arguments.
#include "bindings/cuda/arrays.hpp"

namespace judder::bindings {
namespace {

template <class... Arguments>
void define(py::module_& module, const char* name, void (*kernel)(cuda::Stream, Arguments...),
            const char* shapes) {
  module.def(name, [=](int device, std::uintptr_t stream, Arguments... arguments) {
    Shapes wanted(name, shapes);
    (wanted.check(arguments), ...);
    py::gil_scoped_release released;
    kernel({device, stream}, arguments...);
  });
}

void bind_features(py::module_& m) {
  m.attr("fused_segment") = cuda::kSegment;
  m.attr("most_fused_frames") = cuda::kThreads;
  m.attr("max_fused_segment") = cuda::kThreads * cuda::kSegment;
  m.def("taper", &taper);
  m.def("framing", [](Index segment, Index hop, Index length) {
    const Framing framing{segment, hop};
    return py::make_tuple(framing.start(0), framing.frames(length));
  });
  define(m, "cut_frames", cuda::cut_frames, "n time, taper, n frames points");
  define(m, "store_magnitudes", cuda::store_magnitudes, "n frames points, n bins frames");
  define(m, "transform_power_of_two", cuda::transform_power_of_two, "n time, taper, n bins frames");
  define(m, "stft", cuda::stft, "n time, n 33 frames");
  define(m, "standardise", cuda::standardise, "n time, n time, n");
  define(m, "sort_rows", cuda::sort_rows, "n length, n length");
  define(m, "band_levels", cuda::band_levels, "n bins, bands 3, n bands");
  define(m, "quantiles", cuda::quantiles, "n bins frames, ranks, n, n ranks bins");
  define(m, "stft_quantiles", cuda::stft_quantiles, "n time, ranks, n, n ranks 33");
}

// The axes are n rows, f features, c candidates or nodes, and q outputs.
void bind_network(py::module_& m) {
  define(m, "uniform_weights", cuda::uniform_weights, "c f");
  define(m, "pair_weights", cuda::pair_weights, "n f, 2 c, c f");
  define(m, "bilinear_weights", cuda::bilinear_weights, "c height, c width, c height width");
  define(m, "centred_bias", cuda::centred_bias, "n f, 2 c, c f, c");
  define(m, "rescale", cuda::rescale<float>, "n f, f, f, n f, 1");
  define(m, "rescale", cuda::rescale<double>, "n f, f, f, n f, 1");
  define(m, "evaluate", cuda::evaluate, "n c, c, n, q n, parts q c, parts c");
  define(m, "activate", cuda::activate<float>, "n c, c, n c");
  define(m, "activate", cuda::activate<double>, "n c, c, n c");
  define(m, "compute_margins", cuda::compute_margins, "n f, n prototypes, prototypes, n");
  define(m, "apply_routes", cuda::apply_routes, "n f, experts, experts n, routes steps, n q, 1");
  define(m, "select", cuda::select, "q c, c, gram gram, 2 q, steps, c, q, quota c, quota");
  define(m, "gather", cuda::gather, "n c, some, some n");
  define(m, "cholesky", cuda::cholesky, "c c");
  define(m, "substitute", cuda::substitute, "c c, c n");
  define(m, "compute_squared_norms", cuda::compute_squared_norms, "c n, c");
  define(m, "measure", cuda::measure, "q n, q c, new c, q new, 2 q, q new");
  define(m, "descend", cuda::descend, "c c, q c, q, q c, q c, 2 q");
}

void bind_transformer(py::module_& m) {
  define(m, "normalise_tokens", cuda::normalise_tokens, "n 32, n 32");
  define(m, "attend", cuda::attend, "n tokens 96, n queries 32");
  define(m, "apply_gelu", cuda::apply_gelu, "n f");
  define(m, "score_supports", cuda::score_supports, "n 32, supports 32, boundaries, 33, n classes");
  define(m, "mean_dkld", cuda::mean_dkld<float>, "pairs, pairs, pairs, parts");
  define(m, "mean_dkld", cuda::mean_dkld<double>, "pairs, pairs, pairs, parts");
}

}  // namespace
}  // namespace judder::bindings

PYBIND11_MODULE(_cuda, m) {
  using namespace judder::bindings;
  bind_features(m);
  bind_network(m);
  bind_transformer(m);
}
