// The Siamese Vision Transformer's loss, attention and forward pass.
#include "bindings/arrays.hpp"
#include "cpu/attention.hpp"
#include "cpu/dkld.hpp"
#include "cpu/encoder.hpp"

namespace judder::bindings {
namespace {

template <class T>
auto compute_mean_dkld(const Array<T>& logits, const Array<T>& targets, const Array<T>& gradient) {
  const auto z = dense_view<const T>(logits, "logits", {-1});
  return without_gil(cpu::mean_dkld<T>, z, dense_view<const T>(targets, "targets", z.shape),
                     dense_view<T>(gradient, "gradient", z.shape));
}

template <class T>
void bind_for_input(py::module_& module) {
  module.def("mean_dkld", &compute_mean_dkld<T>, "logits"_a.noconvert(), "targets"_a.noconvert(),
             "gradient"_a.noconvert());
}

View<const float, 3> view_projections(const Floats& projected, Index query_count) {
  const auto in = dense_view<const float>(projected, "projected", {-1, -1, -1});
  require(in.shape[2] % (3 * cpu::kHeadSize) == 0, "the width must be whole heads");
  require(query_count > 0 && query_count <= in.shape[1], "wanted must count some of the tokens");
  return in;
}

Floats compute_attention(const Floats& projected, Index query_count) {
  const auto in = view_projections(projected, query_count);
  const auto mixed = allocate<float>({in.shape[0], query_count, in.shape[2] / 3});
  without_gil(cpu::attend, in, mixed.view);
  return mixed.array;
}

void compute_attention_gradient(const Floats& projected, const Floats& upstream,
                                const Floats& gradient) {
  const auto in = view_projections(projected, upstream.shape(1));
  const auto output_gradient =
      dense_view<const float>(upstream, "upstream", {in.shape[0], -1, in.shape[2] / 3});
  const auto out = dense_view<float>(gradient, "gradient", in.shape);
  without_gil(cpu::attend_backward, in, output_gradient, out);
}

Floats encode_patches(const Floats& patches, const Floats& embed, const Floats& positions,
                      const Floats& attention, const Floats& merge, const Floats& expand,
                      const Floats& contract) {
  const auto in = view<const float>(patches, "patches", {-1, -1, -1});
  const auto position_embeddings = view<const float>(positions, "positions", {1 + in.shape[1], -1});
  const Index width = position_embeddings.shape[1];
  require(width > 0 && width % cpu::kHeadSize == 0, "the width must be whole heads");
  const auto expansion = view<const float>(expand, "expand", {-1, -1, width + 1});
  const Index depth = expansion.shape[0], hidden = expansion.shape[1];
  const cpu::Encoder encoder{
      view<const float>(embed, "embed", {width, in.shape[2]}),
      position_embeddings,
      view<const float>(attention, "attention", {depth, 3 * width, width + 1}),
      view<const float>(merge, "merge", {depth, width, width + 1}),
      expansion,
      view<const float>(contract, "contract", {depth, width, hidden + 1})};
  const auto embeddings = allocate<float>({in.shape[0], width});
  without_gil(cpu::encode, encoder, in, embeddings.view);
  return embeddings.array;
}

}  // namespace

void bind_svit(py::module_& module) {
  bind_for_input<float>(module);
  bind_for_input<double>(module);
  module.def("attend", &compute_attention, "projected"_a.noconvert(), "wanted"_a);
  module.def("attend_backward", &compute_attention_gradient, "projected"_a.noconvert(),
             "upstream"_a.noconvert(), "gradient"_a.noconvert());
  module.def("encode", &encode_patches, "patches"_a.noconvert(), "embed"_a.noconvert(),
             "positions"_a.noconvert(), "attention"_a.noconvert(), "merge"_a.noconvert(),
             "expand"_a.noconvert(), "contract"_a.noconvert());
}

}  // namespace judder::bindings
