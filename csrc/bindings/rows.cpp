#include "cpu/rows.hpp"

#include <pybind11/stl.h>

#include <algorithm>

#include "bindings/arrays.hpp"

namespace judder::bindings {
namespace {

auto parse_rows(std::string_view text, char delimiter, std::string_view kinds, std::size_t start,
                const Doubles& values_array) {
  require(text.ends_with('\n') && start <= text.size(), "text must end with a newline");
  require(delimiter != '\n' && delimiter != '"', "the delimiter must not end a line or a quote");
  const Index columns = std::ranges::count(kinds, 'n') + std::ranges::count(kinds, 'c');
  const auto values = view<double>(values_array, "values", {-1, columns});
  auto parsed = without_gil(cpu::parse_rows, text.substr(start), delimiter, kinds, values);
  return std::tuple(parsed.rows, start + parsed.bytes, std::move(parsed.blanks));
}

}  // namespace

void bind_rows(py::module_& module) {
  module.def("parse_rows", parse_rows, "text"_a, "delimiter"_a, "kinds"_a, "start"_a,
             "values"_a.noconvert());
}

}  // namespace judder::bindings
