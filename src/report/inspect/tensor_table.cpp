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
constexpr std::size_t kNarrowestNameColumn = 8;

struct TensorColumnPlan {
  TensorColumn id;
  Column column;
  std::size_t width = 0;
};

using TablePlan = std::vector<TensorColumnPlan>;

TablePlan columns_in_use(std::vector<TensorRow>& rows, const Style& style) {
  TablePlan plan{{TensorColumn::Name, {style.is_terminal ? "name" : "# name"}},
                 {TensorColumn::DType, {"dtype"}},
                 {TensorColumn::Extents, {"shape"}},
                 {TensorColumn::Elements, {"elements", Align::Right}},
                 {TensorColumn::Size, {style.is_terminal ? "size" : "bytes", Align::Right}},
                 {TensorColumn::Slice, {"slice"}},
                 {TensorColumn::Min, {"min", Align::Right}},
                 {TensorColumn::Max, {"max", Align::Right}},
                 {TensorColumn::Mean, {"mean", Align::Right}},
                 {TensorColumn::Std, {"std", Align::Right}},
                 {TensorColumn::Sketch, {"histogram"}}};
  std::erase_if(plan, [&](const TensorColumnPlan& each) {
    return each.id != TensorColumn::Name && rows.front()[each.id].empty();
  });
  for (TensorColumnPlan& each : plan) {
    each.width = each.column.heading.size();
    for (TensorRow& row : rows) {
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

/// The least telling first. Statistics were asked for, so they outrank the rest.
std::vector<TensorColumn> dispensable_columns(std::vector<TensorRow>& rows,
                                              const InspectDisplay& display) {
  std::vector<TensorColumn> columns;
  if (display.order != SortKey::Elements) {
    columns.push_back(TensorColumn::Elements);
  }
  if (display.statistics && display.order != SortKey::Size) {
    columns.push_back(TensorColumn::Size);
  }
  const bool has_one_dtype = std::all_of(rows.begin(), rows.end(), [&](TensorRow& row) {
    return row[TensorColumn::DType] == rows.front()[TensorColumn::DType];
  });
  if (has_one_dtype) {
    columns.push_back(TensorColumn::DType);
  }
  if (display.statistics) {
    columns.insert(columns.end(),
                   {TensorColumn::Extents, TensorColumn::DType, TensorColumn::Slice});
  }
  return columns;
}

/// Dropping columns is worth it only if most rows then fit. Otherwise names get lines of their
/// own, which leaves room for more columns.
void fit_to_terminal(TablePlan& plan, std::vector<TensorRow>& rows, const InspectDisplay& display,
                     std::size_t columns) {
  const std::vector<TensorColumn> dispensable = dispensable_columns(rows, display);
  const std::size_t widest_name = plan.front().width;
  const auto narrowed_for = [&](std::size_t name_width) {
    TablePlan narrowed = plan;
    narrowed.front().width = name_width;
    for (const TensorColumn id : dispensable) {
      if (planned_width(narrowed) > columns) {
        std::erase_if(narrowed, [&](const TensorColumnPlan& each) { return each.id == id; });
      }
    }
    const std::size_t others = std::min(columns, planned_width(narrowed) - name_width);
    narrowed.front().width =
        std::min(widest_name, std::max(kNarrowestNameColumn, columns - others));
    return narrowed;
  };
  const TablePlan one_line = narrowed_for(widest_name);
  const auto fitting = std::count_if(rows.begin(), rows.end(), [&](TensorRow& row) {
    return display_width(row[TensorColumn::Name]) <= one_line.front().width;
  });
  plan = 2 * fitting >= std::ssize(rows) ? one_line : narrowed_for(kNarrowestNameColumn);
}

void add_table_row(Table& table, TensorRow& row, const TablePlan& plan, const Style& style) {
  std::vector<std::string> cells;
  for (const TensorColumnPlan& each : plan) {
    cells.push_back(std::move(row[each.id]));
  }
  const std::size_t name_width = display_width(cells.front());
  if (style.is_terminal && name_width > plan.front().width) {
    table.add_row({std::exchange(cells.front(), {})});
  }
  const bool notes_fit =
      !style.is_terminal || row.notes.empty() ||
      planned_width(plan) + kTensorColumnGap + display_width(row.notes) <= style.columns;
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
    fit_to_terminal(plan, rows, display, out.style.columns);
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
