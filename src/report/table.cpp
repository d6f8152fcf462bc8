#include "report/table.hpp"

#include <algorithm>

namespace tenspect {
namespace {

constexpr std::size_t kColumnGap = 2;
/// A longer cell pushes only its own row out, so that it cannot pad every other row to its size.
constexpr std::size_t kWidestColumn = 200;

}  // namespace

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {
  for (const Column& column : columns_) {
    widths_.push_back(display_width(column.heading));
  }
}

void Table::add_row(std::vector<std::string> cells) {
  const std::size_t aligned =
      cells.size() < columns_.size() ? std::max<std::size_t>(cells.size(), 1) - 1 : columns_.size();
  for (std::size_t column = 0; column < aligned; ++column) {
    const std::size_t width = display_width(cells[column]);
    widths_[column] = std::max(widths_[column], width <= kWidestColumn ? width : 0);
  }
  rows_.push_back(std::move(cells));
}

std::size_t Table::width() const {
  std::size_t total = 0;
  for (const std::size_t width : widths_) {
    total += width + (total > 0 && width > 0 ? kColumnGap : 0);
  }
  return total;
}

void Table::write(const TextOutput& out) const {
  std::string line;
  const auto write_row = [&](const std::vector<std::string>& cells) {
    line.clear();
    for (std::size_t column = 0; column < std::min(cells.size(), columns_.size()); ++column) {
      if (widths_[column] == 0 && cells[column].empty()) {
        continue;
      }
      const std::size_t padding =
          widths_[column] - std::min(widths_[column], display_width(cells[column]));
      const std::size_t before = columns_[column].align == Align::Right ? padding : 0;
      line.append(before, ' ').append(cells[column]).append(padding - before + kColumnGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out.line(line);
  };
  std::vector<std::string> headings;
  for (const Column& column : columns_) {
    headings.push_back(out.style.painted(Tone::Faint, column.heading));
  }
  if (std::any_of(headings.begin(), headings.end(),
                  [](const auto& text) { return !text.empty(); })) {
    write_row(headings);
  }
  std::for_each(rows_.begin(), rows_.end(), write_row);
}

}  // namespace tenspect
