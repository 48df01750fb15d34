#include "cpu/rows.hpp"

#include <charconv>
#include <cmath>
#include <cstdlib>

namespace judder::cpu {
namespace {

using Text = std::string_view;

bool is_digit(char character) { return '0' <= character && character <= '9'; }

// The cell at `cursor`, without spaces or quotes. Advances `cursor` to the character after it.
Text read_cell(const char*& cursor, char delimiter) {
  const auto is_space = [&](char c) { return c == ' ' || (c == '\t' && delimiter != '\t'); };
  while (is_space(*cursor)) ++cursor;
  const bool is_quoted = *cursor == '"';
  const char* first = cursor += is_quoted;
  const char stop = is_quoted ? '"' : delimiter, alternate_stop = stop == ' ' ? '\t' : stop;
  while (*cursor != stop && *cursor != alternate_stop && *cursor != '\n') ++cursor;
  const char* last = cursor;
  if (is_quoted && *cursor != '"')
    return cursor = first - 1, Text();  // an unclosed quote fails the row
  cursor += is_quoted;
  while (first < last && is_space(last[-1])) --last;
  return {first, last};
}

// Returns the end of the number at `cursor`, or `cursor` if there is no number.
const char* scan_number(const char* cursor, [[maybe_unused]] const char* limit, double& value) {
  // Branchless, because the sign of a vibration sample is unpredictable.
  const bool is_negative = *cursor == '-';
  const char* digits = cursor + (is_negative | (*cursor == '+'));
  if (!is_digit(*digits) && *digits != '.') return cursor;
#ifdef __cpp_lib_to_chars
  const auto [end, error] = std::from_chars(digits, limit, value);
  if (error != std::errc()) return cursor;
#else  // libc++ has from_chars only for integers
  char* end;
  value = std::strtod(digits, &end);
  if (end == digits || digits[1] == 'x' || digits[1] == 'X') return cursor;
#endif
  value *= 1 - 2 * is_negative;
  return end;
}

// Converts [h:]mm:ss and an optional fraction, at any position in the cell, to seconds.
bool parse_clock(Text cell, double& value) {
  auto position = cell.find(':');
  if (position == Text::npos || position == 0) return false;
  position -= position > 1 && is_digit(cell[position - 2]) ? 2 : 1;
  Index seconds = 0;
  for (int field = 0; position < cell.size(); ++field) {
    const char *first = cell.data() + position, separator = field ? first[-1] : ':';
    const bool is_fraction = field == 3 || separator != ':';
    std::uint64_t digits;
    const auto [end, error] = std::from_chars(first, cell.data() + cell.size(), digits);
    if (error != std::errc() || (!is_fraction && digits > 99)) return false;
    if (is_fraction) {
      double scale = 1;
      while (first++ < end) scale *= 10;
      value = static_cast<double>(seconds) + static_cast<double>(digits) / scale;
      return field > 1;
    }
    value = static_cast<double>(seconds = 60 * seconds + static_cast<Index>(digits));
    if (Text(":.,").find(*end) == Text::npos || end == cell.data() + cell.size()) return field > 0;
    position = end + 1 - cell.data();
  }
  return false;
}

// Returns whether the line is a complete row. If it is, advances `cursor` to its newline.
bool parse_row(const char*& cursor, const char* limit, char delimiter, Text kinds,
               Matrix<double> values, Index row) {
  Index column = 0, filled_count = 0;
  for (std::size_t index = 0;; ++index) {
    const char kind = index < kinds.size() ? kinds[index] : 'e';
    const bool has_value = kind == 'n' || kind == 'c';
    double value = 0;
    const char* end = kind == 'n' && delimiter != '.' ? scan_number(cursor, limit, value) : cursor;
    if (end != cursor && (*end == delimiter || *end == '\n')) {  // nothing but a number
      cursor = end;
      ++filled_count;
    } else if (const Text cell = read_cell(cursor, delimiter); cell.empty()) {
      value = NAN;
    } else if (kind != 't') {
      end = cell.data() + cell.size();
      if (!has_value ||
          !(kind == 'c' ? parse_clock(cell, value) : scan_number(cell.data(), end, value) == end))
        return false;
      ++filled_count;
    }
    if (has_value) values(row, column++) = value;
    if (*cursor == '\n') return filled_count > 0 && column == values.shape[1];
    if (*cursor != delimiter && !(delimiter == ' ' && *cursor == '\t')) return false;
    ++cursor;
  }
}

}  // namespace

Parsed parse_rows(Text text, char delimiter, Text kinds, Matrix<double> values) {
  Parsed parsed;
  while (parsed.bytes < static_cast<Index>(text.size()) && parsed.rows < values.shape[0]) {
    const char* cursor = text.data() + parsed.bytes;
    if (*cursor == '\n')
      parsed.blanks.push_back(parsed.rows);
    else if (parse_row(cursor, text.data() + text.size(), delimiter, kinds, values, parsed.rows))
      ++parsed.rows;
    else
      break;
    parsed.bytes = cursor + 1 - text.data();
  }
  return parsed;
}

}  // namespace judder::cpu
