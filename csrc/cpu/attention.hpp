// Multi-head self-attention and its gradient, for heads so small that general products are slow.
#pragma once

#include "common/view.hpp"

namespace judder::cpu {

constexpr Index kHeadSize = 8;

// `projected` is (n, tokens, 3 × width): queries, keys, then values. `mixed` is (n, query_count,
// width), for the first `query_count` tokens. Every array is contiguous along its last axis.
void attend(View<const float, 3> projected, View<float, 3> mixed);

// Adds to `gradient`, which must be zeroed, the gradient with respect to `projected`. `upstream` is
// the gradient with respect to `mixed`.
void attend_backward(View<const float, 3> projected, View<const float, 3> upstream,
                     View<float, 3> gradient);

}  // namespace judder::cpu
