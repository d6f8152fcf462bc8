#include <algorithm>
#include <numeric>
#include <span>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/prints/print_forms.hpp"
#include "layout/shape.hpp"

namespace tenspect {

std::optional<Index> IndexedElements::take_subscript(PrintCursor& cursor) {
  PrintCursor ahead = cursor;
  Index index;
  while (ahead.take("[") || (index.empty() && ahead.take("("))) {
    do {
      ahead.skip_blanks();
      const std::optional<std::int64_t> position = ahead.take_index();
      if (!position || std::ssize(index) == kRankLimit.maximum) {
        return std::nullopt;
      }
      index.push_back(*position);
      ahead.skip_blanks();
    } while (ahead.take(","));
    if (!ahead.take("]") && !ahead.take(")")) {
      return std::nullopt;
    }
  }
  const bool is_spaced = ahead.peek() == ' ' || ahead.peek() == '\t';
  ahead.skip_blanks();
  const bool has_sign = ahead.take("=") || ahead.take(":");
  ahead.skip_blanks();
  DigitTally digits;
  PrintCursor end = ahead;
  // Without a sign, "[3] 12 items" is a line of a log.
  if (index.empty() || !end.take_number(digits) ||
      !(has_sign || (is_spaced && end.is_at_line_end()))) {
    return std::nullopt;
  }
  cursor = ahead;
  return index;
}

void IndexedElements::add(const Index& index, PrintCursor& cursor) {
  if (values_.empty()) {
    shape_.resize(index.size());
  } else if (index.size() != shape_.size()) {
    cursor.refuse(fmt::format("the index {} has another length than those before it, which have {}",
                              list_text(index), shape_.size()));
  }
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    shape_[axis] = std::max(shape_[axis], checked_add(index[axis], 1));
  }
  require_within(kPrintedValueLimit, std::ssize(values_) + 1);
  indices_.insert(indices_.end(), index.begin(), index.end());
  values_.push_back(*cursor.take_number(digits_));
}

PrintedTensor IndexedElements::finish(const std::string& name) const {
  const auto index_at = [&](std::size_t i) {
    return std::span(indices_).subspan(i * shape_.size(), shape_.size());
  };
  const auto is_before = [&](std::size_t left, std::size_t right) {
    return std::ranges::lexicographical_compare(index_at(left), index_at(right));
  };
  // A GPU's threads print in any order.
  std::vector<std::size_t> order(values_.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(order, is_before)) {
    std::ranges::sort(order, is_before);
  }
  PrintedTensor tensor{name, shape_};
  const std::int64_t count = element_count_of(shape_);
  for (std::int64_t i = 0; i < std::max(count, std::ssize(order)); ++i) {
    if (i > 0 && i < std::ssize(order) && !is_before(order[i - 1], order[i])) {
      fail("{}{} is printed twice (keep one run, or give each its own name)", excerpt(name),
           list_text(index_at(order[i])));
    }
    const Index wanted = unravel(i, shape_);
    if (i == std::ssize(order) || !std::ranges::equal(index_at(order[i]), wanted)) {
      fail("{}{} is not printed, though the indices reach a shape of {} (print every element)",
           excerpt(name), list_text(wanted), list_text(shape_));
    }
    tensor.values.push_back(values_[order[i]]);
  }
  tensor.add_steps(digits_, Padding::Unknown);
  return tensor;
}

}  // namespace tenspect
