#include "report/inspect/tensor_table.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kTensorColumnGap = 2;
/// Off a terminal, one longer cell must not pad every other row of a long table.
constexpr std::size_t kWidestPaddedCell = 128;

struct TensorColumnPlan {
  TensorColumn id;
  Column column;
  std::size_t width = 0;
};

using TablePlan = std::vector<TensorColumnPlan>;

TablePlan columns_in_use(const TensorRows& rows, const Style& style) {
  TablePlan plan{{TensorColumn::Name, {style.is_terminal ? "name" : "# name"}},
                 {TensorColumn::DType, {"dtype"}},
                 {TensorColumn::Extents, {"shape"}},
                 {TensorColumn::Elements, {"elements", Align::Right}},
                 {TensorColumn::Size, {style.is_terminal ? "size" : "bytes", Align::Right}},
                 {TensorColumn::Count, {"count", Align::Right}},
                 {TensorColumn::Slice, {"slice"}},
                 {TensorColumn::Min, {"min", Align::Right}},
                 {TensorColumn::Max, {"max", Align::Right}},
                 {TensorColumn::Mean, {"mean", Align::Right}},
                 {TensorColumn::Std, {"std", Align::Right}},
                 {TensorColumn::Zeros, {"zeros", Align::Right}},
                 {TensorColumn::Sketch, {"histogram"}}};
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (TensorColumnPlan& each : plan) {
      const std::size_t width = display_width(rows.cell(row, each.id));
      each.width =
          std::max(each.width, style.is_terminal || width <= kWidestPaddedCell ? width : 1);
    }
  }
  std::erase_if(plan, [](const TensorColumnPlan& each) { return each.width == 0; });
  for (TensorColumnPlan& each : plan) {
    each.width = std::max(each.width, each.column.heading.size());
  }
  return plan;
}

std::size_t planned_width(const TablePlan& plan) {
  std::size_t width = 0;
  for (const TensorColumnPlan& each : plan) {
    width += (width > 0 ? kTensorColumnGap : 0) + each.width;
  }
  return width;
}

struct DispensableColumn {
  TensorColumn id;
  /// How many more lines for each row it is worth, to keep it.
  double worth_lines;
};

/// Statistics were asked for, so they outrank the rest; so does what the rows are sorted by.
std::vector<DispensableColumn> dispensable_columns(const TensorRows& rows,
                                                   const InspectDisplay& display) {
  std::vector<DispensableColumn> columns{{TensorColumn::Count, 0.06}};
  if (display.order != SortKey::Elements) {
    columns.push_back({TensorColumn::Elements, 0.01});
  }
  bool has_one_dtype = true;
  for (std::size_t row = 1; row < rows.size() && has_one_dtype; ++row) {
    has_one_dtype = rows.cell(row, TensorColumn::DType) == rows.cell(0, TensorColumn::DType);
  }
  if (has_one_dtype || display.statistics) {
    columns.push_back({TensorColumn::DType, has_one_dtype ? 0.1 : 0.2});
  }
  if (display.statistics) {
    columns.insert(columns.end(), {{TensorColumn::Extents, 0.45}, {TensorColumn::Slice, 0.2}});
  }
  if (display.order != SortKey::Size) {
    columns.push_back({TensorColumn::Size, display.statistics ? 0.03 : 0.2});
  }
  if (display.statistics && display.order != SortKey::Zeros) {
    columns.push_back({TensorColumn::Zeros, 0.02});
  }
  return columns;
}

struct RowWidths {
  std::size_t name;
  std::size_t notes;
};

bool do_notes_fit(std::size_t notes_width, std::size_t table_width, std::size_t columns) {
  return notes_width == 0 || table_width + kTensorColumnGap + notes_width <= columns;
}

/// Narrows the name column to the names that fit beside the other columns. Returns how many lines
/// the rows then need beyond one each.
std::size_t fit_names(TablePlan& plan, const std::vector<RowWidths>& rows, std::size_t columns) {
  std::size_t& name_width = plan.front().width;
  const std::size_t others = planned_width(plan) - name_width;
  name_width = plan.front().column.heading.size();
  for (const RowWidths& row : rows) {
    name_width = row.name + others <= columns ? std::max(name_width, row.name) : name_width;
  }
  // A line that the terminal wraps is worse than any that we arrange, and the longer the worse.
  std::size_t lines = (std::max(name_width + others, columns) - columns) * 2 * rows.size();
  for (const RowWidths& row : rows) {
    lines += row.name > name_width ? 1 : 0;
    lines += do_notes_fit(row.notes, name_width + others, columns) ? 0 : 1;
  }
  return lines;
}

/// Tries each set of columns to leave out, and weighs their worth against the lines saved.
TablePlan fitted_to_terminal(const TablePlan& plan, const TensorRows& rows,
                             const InspectDisplay& display, std::size_t columns) {
  std::vector<RowWidths> widths;
  widths.reserve(rows.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    widths.push_back({display_width(rows.cell(row, TensorColumn::Name)),
                      display_width(rows.cell(row, TensorColumn::Notes))});
  }
  const std::vector<DispensableColumn> dispensable = dispensable_columns(rows, display);
  TablePlan best;
  double least_cost = 0;
  for (unsigned left_out = 0; left_out < 1U << dispensable.size(); ++left_out) {
    TablePlan narrowed = plan;
    double cost = 0;
    for (std::size_t i = 0; i < dispensable.size(); ++i) {
      if ((left_out >> i & 1U) != 0) {
        std::erase_if(narrowed, [&](const auto& each) { return each.id == dispensable[i].id; });
        cost += dispensable[i].worth_lines * static_cast<double>(rows.size());
      }
    }
    cost += static_cast<double>(fit_names(narrowed, widths, columns));
    if (best.empty() || cost < least_cost) {
      best = std::move(narrowed);
      least_cost = cost;
    }
  }
  return best;
}

void append_padded_cell(std::string& line, std::string_view cell, const TensorColumnPlan& column) {
  const std::size_t padding = column.width - std::min(column.width, display_width(cell));
  const std::size_t before = column.column.align == Align::Right ? padding : 0;
  line.append(before, ' ').append(cell).append(padding - before + kTensorColumnGap, ' ');
}

/// Writes `line` without the spaces at its end, and empties it.
void end_table_line(const TextOutput& out, std::string& line) {
  out.line(line.erase(line.find_last_not_of(' ') + 1));
  line.clear();
}

}  // namespace

void write_tensor_table(const TextOutput& out, const TensorRows& rows,
                        const InspectDisplay& display) {
  const Style& style = out.style;
  TablePlan plan = columns_in_use(rows, style);
  if (style.is_terminal) {
    plan = fitted_to_terminal(plan, rows, display, style.columns);
  }
  std::string line;
  for (const TensorColumnPlan& each : plan) {
    append_padded_cell(line, style.painted(Tone::Faint, each.column.heading), each);
  }
  end_table_line(out, line);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (const TensorColumnPlan& each : plan) {
      std::string_view cell = rows.cell(row, each.id);
      if (style.is_terminal && display_width(cell) > each.width) {
        out.line(std::exchange(cell, {}));
      }
      append_padded_cell(line, cell, each);
    }
    const std::string_view notes = rows.cell(row, TensorColumn::Notes);
    if (style.is_terminal &&
        !do_notes_fit(display_width(notes), planned_width(plan), style.columns)) {
      end_table_line(out, line);
      line = "  └ ";
    }
    end_table_line(out, line.append(notes));
  }
}

}  // namespace tenspect
