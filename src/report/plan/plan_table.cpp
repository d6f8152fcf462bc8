#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "base/text.hpp"
#include "io/paths.hpp"
#include "layout/shape.hpp"
#include "report/plan/plan_report.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

/// With its explanations, a longer table no longer fits a screen.
constexpr std::size_t kMostStepRows = 40;

struct StepRow {
  NodeId node{};
  std::int64_t bytes_copied = 0;
  std::int64_t times = 1;
};

/// The steps, each after the tensor that it starts from if that was given or created.
std::vector<StepRow> step_rows(const Plan::Detail& plan) {
  const Graph& graph = plan.graph;
  std::vector<StepRow> rows;
  std::set<NodeId> started;
  const auto start_from = [&](NodeId id) {
    // What is no step was created, and at most initialised since.
    if (!plan.index_of(id) && started.insert(graph[id].storage).second) {
      rows.push_back({graph[id].storage});
    }
  };
  const auto is_step = [&](NodeId id) { return plan.index_of(id).has_value(); };
  for (const PlanStep& step : plan.steps) {
    const std::vector<NodeId>& inputs = graph[step.node].inputs;
    if (!inputs.empty() && std::none_of(inputs.begin(), inputs.end(), is_step)) {
      start_from(inputs.front());
    }
    rows.push_back({step.node, step.bytes_copied});
  }
  start_from(plan.outcome);
  return rows;
}

/// Once for each op of the source and layout that it gives, as the layers of a model repeat them.
std::vector<StepRow> folded_rows(const Graph& graph, const std::vector<StepRow>& rows) {
  std::vector<StepRow> folded;
  std::map<std::string, std::size_t> places;
  for (auto row = rows.begin(); row != rows.end() && folded.size() <= kMostStepRows; ++row) {
    const Node& node = graph[row->node];
    const auto [place, is_new] = places.try_emplace(
        fmt::format("{}:{} {} {} {} {} {} {}", node.place.file ? *node.place.file : "",
                    node.place.line, op_text(node, node.step.text.size()), list_text(node.shape()),
                    list_text(node.layout().strides()), node.layout().offset(), name_of(node.dtype),
                    name_of(node.action)),
        folded.size());
    if (is_new) {
      folded.push_back(*row);
    } else {
      ++folded[place->second].times;
    }
  }
  return folded;
}

/// A column appears only where it says something.
class StepTable {
 public:
  StepTable(const Graph& graph, const std::vector<StepRow>& rows) : graph_(graph), rows_(rows) {
    const Node& first = graph[rows.front().node];
    std::set<std::int64_t> lines;
    for (const StepRow& row : rows) {
      const Node& node = graph[row.node];
      if (node.place.file) {
        files_.insert(*node.place.file);
      } else if (node.place.line != 0) {
        lines.insert(node.place.line);
      }
      given_count_ += Lineage::is_given(node) ? 1 : 0;
      has_dtype_ = has_dtype_ || node.dtype != first.dtype;
      has_offset_ = has_offset_ || node.layout().offset() != 0;
      has_times_ = has_times_ || row.times > 1;
    }
    has_line_ = !files_.empty() || lines.size() > 1;
    has_byte_strides_ = shown_byte_strides(graph.rules(), first.dtype, {}).has_value();
  }

  void write(const TextOutput& out) const {
    std::vector<Column> columns;
    for_each_cell(rows_.front(), [&](Column column, const std::string& /*cell*/) {
      columns.push_back(std::move(column));
    });
    columns.insert(columns.end(), {{"action"}, {""}});
    Table table(columns);
    for (const StepRow& row : rows_) {
      std::vector<std::string> cells;
      for_each_cell(row, [&](const Column& /*column*/, std::string cell) {
        cells.push_back(std::move(cell));
      });
      // A short row, so that the size follows "Recompute" and not the widest action.
      cells.push_back(action_text(row, out.style));
      table.add_row(std::move(cells));
    }
    table.write(out);
  }

 private:
  template <class Add>
  void for_each_cell(const StepRow& row, const Add& add) const {
    const Node& node = graph_[row.node];
    const Layout& layout = node.layout();
    if (has_line_) {
      add({"line"}, line_text(node.place));
    }
    if (has_times_) {
      add({"times", Align::Right}, row.times > 1 ? count_text(row.times) : "");
    }
    const bool is_only_input =
        Lineage::is_given(node) && (given_count_ == 1 || node.step.text.empty());
    add({"step"}, is_only_input ? "input" : printable(op_text(node, kWidestOpInTable)));
    if (has_dtype_) {
      add({"dtype"}, std::string(name_of(node.dtype)));
    }
    add({"shape"}, list_text(layout.shape()));
    add({"strides"}, list_text(layout.strides()));
    if (has_byte_strides_) {
      const auto bytes = shown_byte_strides(graph_.rules(), node.dtype, layout.strides());
      add({"byte strides"}, bytes ? list_text(*bytes) : "over 64 bits");
    }
    if (has_offset_) {
      add({"offset", Align::Right}, std::to_string(layout.offset()));
    }
  }

  [[nodiscard]] std::string line_text(const Place& place) const {
    if (place.line == 0 || (!place.file && !files_.empty())) {
      return {};
    }
    return files_.size() > 1
               ? fmt::format("{}:{}", printable(file_name_of(*place.file)), place.line)
               : std::to_string(place.line);
  }

  [[nodiscard]] std::string action_text(const StepRow& row, const Style& style) const {
    const Action action = graph_[row.node].action;
    const std::string_view name = step_action_name(action);
    switch (action) {
      case Action::Create:
        return {};
      case Action::Compute:
        return style.painted(Tone::Faint, name);
      case Action::Recompute:
        return style.painted(Tone::Warning, name) + "  " + bytes_text(row.bytes_copied);
      case Action::Refused:
        return style.painted(Tone::Bad, name) + "  " + bytes_text(row.bytes_copied) + "  refused";
      default:
        return style.painted(Tone::Good, name);
    }
  }

  const Graph& graph_;
  const std::vector<StepRow>& rows_;
  std::set<std::string> files_;
  std::int64_t given_count_ = 0;
  bool has_line_ = false;
  bool has_times_ = false;
  bool has_dtype_ = false;
  bool has_byte_strides_ = false;
  bool has_offset_ = false;
};

}  // namespace

std::string_view step_action_name(Action action) {
  return name_of(action == Action::Refused ? Action::Recompute : action);
}

bool write_step_table(const Plan::Detail& plan, PlanExtent extent, const TextOutput& out) {
  std::vector<StepRow> rows = step_rows(plan);
  if (extent == PlanExtent::Fitting && rows.size() > kMostStepRows) {
    rows = folded_rows(plan.graph, rows);
    if (rows.size() > kMostStepRows) {
      return false;
    }
  }
  StepTable(plan.graph, rows).write(out);
  return true;
}

}  // namespace tenspect
