// The numbers in the rows of a text table.
#pragma once

#include <string_view>
#include <vector>

#include "common/view.hpp"

namespace judder::cpu {

struct Parsed {
  Index rows = 0, bytes = 0;
  std::vector<Index> blanks;  // for each empty line, the index of the next row
};

// A space as `delimiter` stands for any run of spaces and tabs. `kinds` has a letter for each
// column: n(umber, with a decimal point), c(lock), t(ext) or e(mpty).
//
// Fills `values`, a row for each line and a column for each number and clock. An empty number is
// NaN, and a clock is in seconds. Stops before the first line that is neither empty nor a complete
// row, which the caller must handle. `text` must end with a newline.
Parsed parse_rows(std::string_view text, char delimiter, std::string_view kinds,
                  Matrix<double> values);

}  // namespace judder::cpu
