#include "cpu/encoder.hpp"

#include <cmath>

#include "cpu/attention.hpp"
#include "cpu/threads.hpp"
#include "cpu/tokens.hpp"

namespace judder::cpu {
namespace {

constexpr Index kWindowsPerTask = 8;

void add_linear(View<const float, 3> layers, Index layer, const Floats* in, Floats* out) {
  const auto weights = matrix_at(layers, layer);
  const Index inputs = weights.shape[1] - 1;
  for (Index r = 0; r < weights.shape[0]; ++r) out[r] += weights(r, inputs);
  add_product(weights.slice(1, 0, inputs), in, out);
}

// The working memory for one window at a time. Each step takes the group of tokens from `first` on.
class EncoderWorkspace {
 public:
  explicit EncoderWorkspace(const Encoder& encoder) : encoder_(encoder) {}

  JUDDER_FLATTEN void encode_window(Matrix<const float> patches, Matrix<float> embedding) {
    for (Index first = 0; first < tokens_; first += kWidth) embed_tokens(patches, first);
    const Index depth = encoder_.attention.shape[0];
    for (Index layer = 0; layer < depth; ++layer) {
      // Only the class token's output is needed from the last layer.
      const Index query_count = layer + 1 < depth ? tokens_ : 1;
      const View<float, 3> projected{
          projected_.data(), {1, tokens_, 3 * width_}, {0, 3 * width_, 1}};
      const View<float, 3> mixed{mixed_.data(), {1, query_count, width_}, {0, width_, 1}};
      for (Index first = 0; first < tokens_; first += kWidth) {
        add_linear(encoder_.attention, layer, apply_layer_norm(first), zeroed(outputs_));
        store_tokens(outputs_.data(), first, matrix_at(projected, 0));
      }
      attend(projected, mixed);
      for (Index first = 0; first < query_count; first += kWidth) {
        load_tokens(matrix_at(mixed, 0), first, inputs_.data());
        add_linear(encoder_.merge, layer, inputs_.data(), get_state(first));
        apply_feed_forward(layer, first);
      }
    }
    store_tokens(apply_layer_norm(0), 0, embedding);
  }

 private:
  Floats* get_state(Index first) { return &state_[first / kWidth * width_]; }

  void embed_tokens(Matrix<const float> patches, Index first) {
    load_tokens(encoder_.positions, first, get_state(first));
    load_tokens(patches, first - 1, values_.data());  // the class token has no patch
    add_product(encoder_.embed, values_.data(), get_state(first));
  }

  const Floats* apply_layer_norm(Index first) {
    const Floats* in = get_state(first);
    const float inverse_width = 1.0f / width_;
    Floats mean(0), variance(1e-5f);  // torch's epsilon
    for (Index f = 0; f < width_; ++f) mean += in[f] * inverse_width;
    for (Index f = 0; f < width_; ++f) variance += (in[f] - mean) * (in[f] - mean) * inverse_width;
    const Floats scale = 1.0f / sqrt(variance);
    for (Index f = 0; f < width_; ++f) inputs_[f] = (in[f] - mean) * scale;
    return inputs_.data();
  }

  void apply_feed_forward(Index layer, Index first) {
    add_linear(encoder_.expand, layer, apply_layer_norm(first), zeroed(hidden_));
    for (Floats& x : hidden_) x *= 0.5f + 0.5f * erf(x * std::sqrt(0.5f));
    add_linear(encoder_.contract, layer, hidden_.data(), get_state(first));
  }

  const Encoder& encoder_;
  const Index tokens_ = encoder_.positions.shape[0], width_ = encoder_.positions.shape[1];
  Features values_ = Features(encoder_.embed.shape[1]),
           hidden_ = Features(encoder_.expand.shape[1]), inputs_ = Features(width_),
           outputs_ = Features(3 * width_), state_ = Features(ceil_div(tokens_, kWidth) * width_);
  Aligned<float> projected_ = Aligned<float>(tokens_ * 3 * width_),
                 mixed_ = Aligned<float>(tokens_ * width_);
};

}  // namespace

void encode(const Encoder& encoder, View<const float, 3> patches, Matrix<float> embeddings) {
  const Index count = patches.shape[0], width = embeddings.shape[1];
  const double cost = 2.0 * count * patches.shape[1] * width * (patches.shape[2] + 8 * width);
  parallel_for(ceil_div(count, kWindowsPerTask), cost, [&](Index task) {
    EncoderWorkspace workspace(encoder);
    const Index end = std::min(count, (task + 1) * kWindowsPerTask);
    for (Index i = task * kWindowsPerTask; i < end; ++i)
      workspace.encode_window(matrix_at(patches, i), embeddings.slice(0, i, 1));
  });
}

}  // namespace judder::cpu
