// The shift-invariant band features of windows.
#pragma once

#include "common/views.hpp"

namespace judder::cpu {

// out is (windows, features), contiguous along features. A window that is not finite gets NaN.
void views(Windows windows, const ViewLayout& layout, Matrix<float> out);

}  // namespace judder::cpu
