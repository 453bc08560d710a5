#include "base/table/cells.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace hone::impl {

std::string plain_number(const Word& cell, bool is_real) {
  std::string text = cell.value;
  const size_t mark = text.find_first_of(".,");
  if (mark != std::string::npos) {
    const bool may_group = text.size() - mark == 4 && to_integer(text.substr(mark + 1)) &&
                           to_integer(text.substr(0, mark)).value_or(0) != 0;
    if (may_group && (!is_real || text[mark] == ','))
      cell.refuse("the mark may set off thousands or decimals; write the number without grouping");
    text[mark] = '.';
  }
  if (is_real) return text;
  const std::optional<double> number = to_real(text);
  const bool is_whole = number && *number == std::trunc(*number) && std::abs(*number) < 0x1p53;
  return is_whole ? std::to_string(static_cast<int64_t>(*number)) : cell.value;
}

void refuse_totals(std::span<const std::string> cells) {
  const auto first = std::ranges::find_if_not(cells, &std::string::empty);
  if (first != cells.end() && (*first == "Total" || *first == "TOTAL" || *first == "Grand Total"))
    invalid("'{}' looks like a row of sums: remove it, or give it another name", *first);
}

}  // namespace hone::impl
