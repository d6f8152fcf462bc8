#include "report/inspect/tensor_table.hpp"

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kTensorColumnGap = 2;
/// One longer name must not pad every other row of a long table.
constexpr std::size_t kWidestPaddedName = 128;

struct TensorColumnPlan {
  TensorColumn id;
  Column column;
  std::size_t width = 0;
};

using TablePlan = std::vector<TensorColumnPlan>;

TablePlan columns_in_use(const std::vector<TensorRow>& rows, const Style& style) {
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
  std::erase_if(plan, [&](const TensorColumnPlan& each) {
    return std::all_of(rows.begin(), rows.end(),
                       [&](const TensorRow& row) { return row[each.id].empty(); });
  });
  for (TensorColumnPlan& each : plan) {
    each.width = each.column.heading.size();
    for (const TensorRow& row : rows) {
      each.width = std::max(each.width, display_width(row[each.id]));
    }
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
std::vector<DispensableColumn> dispensable_columns(const std::vector<TensorRow>& rows,
                                                   const InspectDisplay& display) {
  std::vector<DispensableColumn> columns{{TensorColumn::Count, 0.06}};
  if (display.order != SortKey::Elements) {
    columns.push_back({TensorColumn::Elements, 0.01});
  }
  const bool has_one_dtype = std::all_of(rows.begin(), rows.end(), [&](const TensorRow& row) {
    return row[TensorColumn::DType] == rows.front()[TensorColumn::DType];
  });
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
  // A line that the terminal wraps is worse than two that we arrange.
  std::size_t lines = name_width + others > columns ? 2 * rows.size() : 0;
  for (const RowWidths& row : rows) {
    lines += row.name > name_width ? 1 : 0;
    lines += do_notes_fit(row.notes, name_width + others, columns) ? 0 : 1;
  }
  return lines;
}

/// Tries each set of columns to leave out, and weighs their worth against the lines saved.
TablePlan fitted_to_terminal(const TablePlan& plan, const std::vector<TensorRow>& rows,
                             const InspectDisplay& display, std::size_t columns) {
  std::vector<RowWidths> widths;
  widths.reserve(rows.size());
  for (const TensorRow& row : rows) {
    widths.push_back({display_width(row[TensorColumn::Name]), display_width(row.notes)});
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

void add_table_row(Table& table, TensorRow& row, const TablePlan& plan, const Style& style) {
  std::vector<std::string> cells;
  cells.reserve(plan.size() + 1);
  for (const TensorColumnPlan& each : plan) {
    cells.push_back(std::move(row[each.id]));
  }
  const std::size_t name_width = display_width(cells.front());
  if (style.is_terminal && name_width > plan.front().width) {
    table.add_row({std::exchange(cells.front(), {})});
  }
  const bool notes_fit = !style.is_terminal ||
                         do_notes_fit(display_width(row.notes), planned_width(plan), style.columns);
  cells.push_back(notes_fit ? row.notes : "");
  if (!style.is_terminal && name_width > kWidestPaddedName) {
    cells = {joined(cells, "  ")};
  }
  table.add_row(std::move(cells));
  if (!notes_fit) {
    table.add_row({"  └ " + row.notes});
  }
}

}  // namespace

void write_tensor_table(const TextOutput& out, std::vector<TensorRow> rows,
                        const InspectDisplay& display) {
  if (rows.empty()) {
    return;
  }
  TablePlan plan = columns_in_use(rows, out.style);
  if (out.style.is_terminal) {
    plan = fitted_to_terminal(plan, rows, display, out.style.columns);
  }
  std::vector<Column> columns;
  for (const TensorColumnPlan& each : plan) {
    columns.push_back(each.column);
  }
  columns.push_back({""});
  Table table(std::move(columns));
  for (TensorRow& row : rows) {
    add_table_row(table, row, plan, out.style);
  }
  table.write(out);
}

}  // namespace tenspect
