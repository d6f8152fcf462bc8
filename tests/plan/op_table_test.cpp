#include "plan/torch/op_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/python/evaluate.hpp"
#include "plan/torch/layers.hpp"
#include "support/files.hpp"
#include "support/plans.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

using nlohmann::json;

std::string disagreement_with_tensor(const Graph& graph, NodeId id, NodeId first,
                                     const json& recorded) {
  const Node& node = graph[id];
  if (node.shape() != recorded.at("shape").get<Shape>()) {
    return "shape " + list_text(node.shape());
  }
  if (name_of(node.dtype) != recorded.at("dtype").get<std::string>()) {
    return fmt::format("dtype {}", name_of(node.dtype));
  }
  if (node.layout().element_count() == 0) {
    return {};
  }
  // PyTorch's later choices depend on the strides of unit axes too; NumPy's do not.
  const auto compared = [&](const Strides& strides) {
    return node.library == Library::Torch ? strides : strides_that_matter(node.shape(), strides);
  };
  if (compared(node.layout().strides()) != compared(recorded.at("strides").get<Strides>())) {
    return "strides " + list_text(node.layout().strides());
  }
  const bool is_view = node.storage == graph[first].storage;
  if (is_view != recorded.value("is_view", is_view)) {
    return is_view ? "a view" : "no view";
  }
  const Values expected = recorded.value("values", Values{});
  const Values values = graph.values_of(id).value_or(expected);
  const auto is_close = [](double left, double right) {
    return std::abs(left - right) <= 1e-4 * (1 + std::abs(left));
  };
  return std::equal(expected.begin(), expected.end(), values.begin(), is_close)
             ? ""
             : fmt::format("values {}", fmt::join(values, " "));
}

bool may_be_unknown(const json& recorded, const std::string& cause) {
  // A computing op's row may lack an overload, so arguments that fit none are not refused.
  const bool fits_no_overload =
      recorded.contains("error") && cause.find("; it takes") != std::string::npos;
  return fits_no_overload || cause.find("depends on") != std::string::npos;
}

/// What the plan of a line that data/ops/make.py wrote gets wrong, or "".
std::string disagreement_with_trial(const json& recorded) {
  const std::string code = recorded.at("code");
  const std::string inputs = data_path("ops/inputs.py");
  Graph graph(Rules::Torch);
  const python::Evaluation run =
      python::evaluate({.files = {{inputs, read_text(inputs)}}, .ops = code}, graph);
  const bool is_refused =
      run.error || std::any_of(graph.nodes().begin(), graph.nodes().end(),
                               [](const Node& node) { return node.action == Action::Refused; });
  if (!run.unknowns.empty() && !is_refused) {
    return may_be_unknown(recorded, run.unknowns.front().message) ? ""
                                                                  : run.unknowns.front().message;
  }
  if (recorded.contains("error")) {
    return is_refused ? "" : "accepted";
  }
  if (is_refused) {
    return run.error ? run.error->what() : "refused";
  }
  const json& results = recorded.at("results");
  if (run.results.size() != results.size()) {
    return fmt::format("{} results", run.results.size());
  }
  for (std::size_t place = 0; place < results.size(); ++place) {
    const std::string fault = disagreement_with_tensor(graph, run.results[place].value(),
                                                       run.results.front().value(), results[place]);
    if (!fault.empty()) {
      return fmt::format("result {}: {}", place, fault);
    }
  }
  std::set<std::int64_t> lines;
  if (recorded.contains("copies")) {
    for (const Plan::Copy& copy : make_plan({.ops = code, .code_files = {inputs}}).copies) {
      lines.insert(copy.line);
    }
  }
  return lines == recorded.value("copies", lines)
             ? ""
             : fmt::format("copies at {}", fmt::join(lines, " "));
}

/// Gives each line's "of", which is a home and a name.
std::set<std::string> replay_trials(const std::string& path) {
  std::set<std::string> tried;
  for (const std::string& line : lines_of(read_text(path))) {
    const json recorded = json::parse(line);
    const std::string fault = disagreement_with_trial(recorded);
    INFO(line);
    CHECK(fault == "");  // NOLINT(readability-container-size-empty): a failure shows the text.
    tried.insert(recorded.value("of", ""));
  }
  return tried;
}

std::string phrase_of(const op::Op& row) {
  if (const auto* rule = std::get_if<op::ComputeRule>(&row.rule)) {
    return std::string(row.names.starts_with("x_:") ? "is written in place"
                                                    : rule->strides->phrase);
  }
  if (const auto* rule = std::get_if<op::Procedure>(&row.rule)) {
    return std::string(rule->phrase);
  }
  if (const auto* rule = std::get_if<op::Composite>(&row.rule)) {
    return std::string(rule->phrase);
  }
  if (std::holds_alternative<op::Shorthand>(row.rule)) {
    return "is that of the layout ops that it stands for";
  }
  const auto* rule = std::get_if<op::LayoutRule>(&row.rule);
  switch (rule == nullptr ? OpKind::Slice : rule->kind) {
    case OpKind::Reshape:
      return "is a view if strides can give it; see the [rules](reshape-plan.md#rules)";
    case OpKind::Reverse:
      return "is a copy in PyTorch, and a view in NumPy";
    case OpKind::Contiguous:
      return "is a copy, unless its input has that format and no gaps";
    case OpKind::Copy:
      return "is a copy";
    default:
      return "is a view";
  }
}

/// A map that keeps its keys in the order first used.
template <class Mapped>
Mapped& entry(std::vector<std::pair<std::string, Mapped>>& entries, const std::string& key) {
  const auto found = std::find_if(entries.begin(), entries.end(),
                                  [&](const auto& each) { return each.first == key; });
  return found != entries.end() ? found->second : entries.emplace_back(key, Mapped{}).second;
}

/// Such as "`add` `mul` (torch, x); `mod` (np)".
std::string names_cell(const std::vector<op::Spelling>& spellings) {
  std::vector<std::pair<std::string, std::set<op::Home>>> homes_by_name;
  for (const op::Spelling& spelling : spellings) {
    entry(homes_by_name, std::string(spelling.name)).insert(spelling.home);
  }
  std::vector<std::pair<std::string, std::string>> names_by_homes;
  for (const auto& [name, homes] : homes_by_name) {
    std::vector<std::string> words;
    for (const op::Home home : homes) {
      words.emplace_back(op::word_for(home));
    }
    entry(names_by_homes, joined(words, ", ")) += fmt::format("`{}` ", name);
  }
  std::vector<std::string> parts;
  parts.reserve(names_by_homes.size());
  for (const auto& [homes, names] : names_by_homes) {
    parts.push_back(fmt::format("{}({})", names, homes));
  }
  return joined(parts, "; ");
}

std::vector<std::string_view> public_layer_names() {
  std::vector<std::string_view> names;
  for (const op::Layer& layer : op::layers()) {
    const std::vector<std::string_view> own = words_of(layer.names);
    std::copy_if(own.begin(), own.end(), std::back_inserter(names),
                 [](std::string_view name) { return !name.starts_with('_'); });
  }
  return names;
}

std::string tables_of_ops() {
  std::string text;
  for (const op::OpGroup& group : op::op_groups()) {
    std::vector<std::pair<std::string, std::vector<op::Spelling>>> by_phrase;
    for (const op::Op& row : group.ops) {
      const std::vector<op::Spelling> own = op::spellings_of(row);
      std::vector<op::Spelling>& all = entry(by_phrase, phrase_of(row));
      all.insert(all.end(), own.begin(), own.end());
    }
    text += fmt::format("## {}\n\n| Ops | The result |\n| --- | --- |\n", group.title);
    for (const auto& [phrase, spellings] : by_phrase) {
      text += fmt::format("| {} | {} |\n", names_cell(spellings), phrase);
    }
    text += '\n';
  }
  return text + fmt::format(
                    "## Layers\n\nEach gives what the ops in its `forward` give.\n\n`{}` (nn); "
                    "`Rearrange` `Reduce` (einops)\n",
                    fmt::join(public_layer_names(), "` `"));
}

TEST_CASE("every op and layer, and random programs, agree with recorded runs", "[plan]") {
  const std::set<std::string> tried = replay_trials(data_path("ops/recorded.jsonl"));
  for (const op::OpGroup& group : op::op_groups()) {
    for (const op::Op& row : group.ops) {
      for (const op::Spelling& spelling : op::spellings_of(row)) {
        const std::string key = fmt::format("{} {}", op::word_for(spelling.home), spelling.name);
        INFO(key);
        CHECK((tried.contains(key) || spelling.name == "cuda"));
        // A second row of the same spelling would never be found.
        CHECK(op::find_op(spelling.home, spelling.name)->op == &row);
      }
    }
  }
  for (const std::string_view name : public_layer_names()) {
    INFO(name);
    CHECK(tried.contains(fmt::format("nn {}", name)));
  }
}

TEST_CASE("a shape error names both shapes", "[plan]") {
  const auto [code, other] = GENERATE(table<std::string, std::string>({
      {"x.relu() + torch.ones(5, 4)", "[5, 4]"},
      {"x @ torch.ones(5, 6)", "[5, 6]"},
      {"x.add_(torch.ones(7, 2, 3, 4))", "[7, 2, 3, 4]"},
      {"torch.cat([x, torch.ones(2, 5, 5)], 1)", "[2, 5, 5]"},
      {"torch.stack([x, x[0]])", "[3, 4]"},
      {"torch.einsum('abc,cd->abd', x, torch.ones(5, 6))", "[5, 6]"},
      {"x[torch.ones(2, 5).bool()]", "[2, 5]"},
      {"x[0] = torch.ones(5)", "[5]"},
      {"nn.Linear(5, 6)(x)", "[6, 5]"},
      {"nn.Conv1d(5, 6, 1)(x)", "[6, 5, 1]"},
      {"nn.LayerNorm(5)(x)", "[5]"},
      {"nn.BatchNorm1d(5)(x)", "[5]"},
      {"nn.GRU(5, 2)(x)", "[6, 5]"},
      {"nn.MultiheadAttention(6, 2)(x, x, x)", "[6, 6]"},
  }));
  INFO(code);
  std::string message;
  try {
    static_cast<void>(plan_code({2, 3, 4}, code));
  } catch (const Error& error) {
    message = error.what();
  }
  CHECK(message == Containing{"[2, 3, 4]"});
  CHECK(message == Containing{other});
}

TEST_CASE("a fresh run of data/ops/make.py agrees", "[.trials]") {
  const char* path = std::getenv("TENSPECT_OP_TRIALS");  // NOLINT(concurrency-mt-unsafe)
  REQUIRE(path != nullptr);
  CHECK_FALSE(replay_trials(path).empty());
}

TEST_CASE("the page of ops shows the code's table", "[plan]") {
  const std::string path = project_path("docs/ops.md");
  const std::string page = read_text(path);
  const std::string current = page.substr(0, page.find("## Reshaping")) + tables_of_ops();
  if (std::getenv("TENSPECT_UPDATE_SNAPSHOTS") != nullptr) {  // NOLINT(concurrency-mt-unsafe)
    std::ofstream(path) << current;
  }
  INFO("to rewrite the page, run this test with TENSPECT_UPDATE_SNAPSHOTS=1");
  CHECK((read_text(path) == current));
}

}  // namespace
}  // namespace tenspect::test
