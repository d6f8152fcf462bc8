#include "tenspect/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/advice/suggestions.hpp"
#include "plan/detail.hpp"
#include "plan/python/evaluate.hpp"
#include "plan/python/syntax/source.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

std::vector<python::Let> lets_of(const std::vector<Definition>& definitions) {
  std::vector<python::Let> lets;
  lets.reserve(definitions.size());
  for (const Definition& definition : definitions) {
    lets.push_back({definition.name, definition.value, !definition.json_file.empty()});
  }
  return lets;
}

python::Program program_of(const PlanRequest& request, SourceFiles& files) {
  python::Program program;
  program.ops = request.ops;
  program.lets = lets_of(request.definitions);
  for (const std::string& path : request.code_files) {
    program.files.push_back(files.read_given(path));
  }
  program.read_file = [&files](const std::string& path) { return files.read_imported(path); };
  if (!request.input) {
    return program;
  }
  const Tensor& input = *request.input;
  if (input.dtype() == DType::Opaque) {
    fail(ErrorKind::Unsupported, Hint{"plan the layout alone with {}", {{"shape", ""}}},
         "elements of dtype {} have no known size", input.dtype_name());
  }
  Placement placement = Placement::of(input.layout());
  if (input.handle().is_existing()) {
    placement.storage_elements = input.handle().get()->element_count();
  }
  program.add_input = [placement, dtype = input.dtype()](Graph& graph, std::string_view name) {
    return graph.add_input(std::string(name), placement, dtype);
  };
  return program;
}

/// For each node, whether one of `roots` is it or is made from it.
std::vector<bool> ancestry_of(const Graph& graph, std::span<const NodeId> roots) {
  std::vector<bool> is_ancestor(graph.size());
  for (const NodeId root : roots) {
    is_ancestor[position_of(root)] = true;
  }
  for (std::size_t position = graph.size(); position-- > 0;) {
    for (const NodeId input : graph.nodes()[position].inputs) {
      is_ancestor[position_of(input)] = is_ancestor[position_of(input)] || is_ancestor[position];
    }
  }
  return is_ancestor;
}

/// Such as `chunk(2)[0]`: the code need not have asked for this one.
bool is_part_of_split(const Node& node) {
  return node.copies.empty() && node.step.text.ends_with(']') && !node.step.text.starts_with('[');
}

/// Such as `weight.data.normal_()`: it writes into a created tensor, and reads no other.
bool is_initialisation(const Graph& graph, const Node& node) {
  const Node& owner = graph[node.storage];
  return (node.action == Action::Compute || node.step.text == "data") &&
         owner.action == Action::Create && !Lineage::is_given(owner) &&
         std::all_of(node.inputs.begin(), node.inputs.end(),
                     [&](NodeId input) { return graph[input].storage == node.storage; });
}

std::optional<NodeId> last_op(const Graph& graph) {
  for (std::size_t position = graph.size(); position-- > 0;) {
    if (!Lineage::is_given(graph.nodes()[position])) {
      return static_cast<NodeId>(position);
    }
  }
  return std::nullopt;
}

void add_steps(Plan::Detail& plan, Lineage& lineage, std::vector<NodeId> roots) {
  const Graph& graph = plan.graph;
  for (std::size_t position = 0; position < graph.size(); ++position) {
    const Node& node = graph.nodes()[position];
    if (node.is_layout_op() && !is_part_of_split(node)) {
      roots.push_back(static_cast<NodeId>(position));
    }
  }
  const std::vector<bool> is_step = ancestry_of(graph, roots);
  const std::vector<bool> leads_to_outcome = ancestry_of(graph, {&plan.outcome, 1});
  std::int64_t copy_count = 0;
  for (std::size_t position = 0; position < graph.size(); ++position) {
    const Node& node = graph.nodes()[position];
    if (!is_step[position] || node.action == Action::Create ||
        (position != position_of(plan.outcome) && is_initialisation(graph, node))) {
      continue;
    }
    PlanStep& step =
        plan.steps.emplace_back(PlanStep{static_cast<NodeId>(position), bytes_copied_by(node)});
    if (!node.copies.empty()) {
      require_within(kCopyLimit, ++copy_count);
      step.explanation = std::make_unique<Explanation>(explain_copy(lineage, step.node));
      plan.bytes_copied = checked_add(plan.bytes_copied, step.bytes_copied);
      plan.action = Action::Recompute;
      if (!leads_to_outcome[position] && !plan.side_copy) {
        plan.side_copy = step.node;
      }
    }
    if (node.is_layout_op()) {
      add_warnings(lineage, step.node, plan.warnings);
    }
  }
}

/// Of a plan that copies nothing.
Action action_of_whole(const Plan::Detail& plan) {
  const Graph& graph = plan.graph;
  // Steps that undo each other change nothing, but Burn's verdict on an unchanged layout stands.
  const bool ends_elsewhere = graph[plan.outcome].layout() != graph[plan.start].layout();
  bool updates = false;
  for (NodeId id = plan.outcome; id != plan.start; id = graph[id].inputs.front()) {
    const Node& node = graph[id];
    if (!node.is_layout_op()) {
      return Action::Compute;
    }
    updates = updates || (node.action == Action::UpdateStrides &&
                          (ends_elsewhere || node.layout() == graph[node.inputs.front()].layout()));
  }
  return updates ? Action::UpdateStrides : Action::NoChange;
}

/// Whether no step would copy if every given tensor had `strides`. That is known only where no
/// layout op follows a computation.
bool is_free_under(const Plan::Detail& plan, const Strides& strides) {
  const Graph& graph = plan.graph;
  std::vector<std::optional<Placement>> placements(graph.size());
  for (const PlanStep& step : plan.steps) {
    const Node& node = graph[step.node];
    if (!node.is_layout_op()) {
      continue;
    }
    const Node& input = graph[node.inputs.front()];
    const std::optional<Placement> before = Lineage::is_given(input)
                                                ? Placement::of(Layout(input.shape(), strides, 0))
                                                : placements[position_of(node.inputs.front())];
    if (!before || are_tied_to_strides({&node.step, 1})) {
      return false;
    }
    PlannedStep planned = plan_step(*before, node.step, graph.rules());
    if (!planned.copies.empty()) {
      return false;
    }
    placements[position_of(step.node)] = std::move(planned.result);
  }
  return true;
}

std::optional<Strides> copy_free_input_strides(const Plan::Detail& plan) {
  const Path path = plan.graph.path_to(plan.side_copy.value_or(plan.outcome));
  if (!Lineage::is_given(plan.graph[path.origin]) || path.nodes.size() > 8 * kLongestRun) {
    return std::nullopt;
  }
  std::optional<Strides> strides = copy_free_input_strides(path.planned.chain);
  return strides && is_free_under(plan, *strides) ? strides : std::nullopt;
}

void advise(Plan::Detail& plan, const python::Evaluation& evaluation) {
  const Graph& graph = plan.graph;
  plan.start = plan.outcome;
  while (graph[plan.start].action != Action::Create && !graph[plan.start].inputs.empty()) {
    const std::vector<NodeId>& inputs = graph[plan.start].inputs;
    plan.start = *std::max_element(inputs.begin(), inputs.end());
  }
  std::vector<NodeId> roots{plan.outcome};
  for (const std::optional<NodeId>& result : evaluation.results) {
    roots.push_back(result.value_or(plan.outcome));
  }
  Lineage lineage(graph);
  add_steps(plan, lineage, std::move(roots));
  if (plan.action == Action::Recompute) {
    plan.copy_free_input_strides = copy_free_input_strides(plan);
  } else {
    plan.action = action_of_whole(plan);
  }
}

std::vector<Plan::Remark> remarks_of(const std::vector<python::Remark>& remarks,
                                     const SourceFiles& files) {
  std::vector<Plan::Remark> shown;
  shown.reserve(remarks.size());
  for (const python::Remark& remark : remarks) {
    shown.push_back({files.as_given(remark.file), remark.line, remark.message, remark.hint});
  }
  return shown;
}

Plan summary_of(Plan::Detail& detail, const python::Evaluation& evaluation) {
  const Graph& graph = detail.graph;
  Plan plan;
  for (const std::optional<NodeId>& result : evaluation.results) {
    plan.results.emplace_back();
    if (result) {
      plan.results.back() = {graph[*result].dtype, graph[*result].layout()};
    }
  }
  for (const PlanStep& step : detail.steps) {
    if (const Node& node = graph[step.node]; step.explanation) {
      const auto copy =
          explained_copy(graph, step.node, *step.explanation,
                         node.place.file ? detail.files.as_given(*node.place.file) : "");
      plan.copies.push_back(static_cast<const Plan::Copy&>(*copy));
      detail.copy_sites.add(copy);
    }
  }
  plan.assumed = remarks_of(evaluation.assumed, detail.files);
  plan.unknowns = remarks_of(evaluation.unknowns, detail.files);
  plan.notes = evaluation.notes;
  if (const auto& error = evaluation.error) {
    plan.unknowns.push_back({"", 0, detail.files.as_given(error->message()), error->hint()});
  }
  return plan;
}

/// A shape that was given for the input may not suit the unknown call that it stands in for.
Error with_stand_in(const Error& error, const Graph& graph) {
  const auto stand_in = std::find_if(
      graph.nodes().rbegin(), graph.nodes().rend(),
      [](const Node& node) { return Lineage::is_given(node) && node.step.text.ends_with(')'); });
  if (stand_in == graph.nodes().rend() || !error.hint().pattern.empty()) {
    return error;
  }
  return with_message(error,
                      fmt::format("{}; the input, {}, stands for the output of {}", error.message(),
                                  list_text(stand_in->shape()), stand_in->step.text));
}

[[noreturn]] void fail_without_ops(const PlanRequest& request, const python::Evaluation& evaluation,
                                   const SourceFiles& files) {
  if (evaluation.unknowns.empty()) {
    fail(ErrorKind::BadUsage,
         request.code_files.empty()
             ? Hint{"write one, as in {}", {{"ops", "x.transpose(0, 1).reshape(-1)"}}}
             : Hint{"call a definition, as in {}", {{"ops", "Model()(torch.randn(2, 3, 32, 32))"}}},
         "the code runs no op on a tensor");
  }
  const python::Remark& first = evaluation.unknowns.front();
  fail(ErrorKind::BadUsage, first.hint, "{}{}: {}",
       first.file.empty() ? "line " : files.as_given(first.file) + ":", first.line, first.message);
}

}  // namespace

std::optional<std::size_t> Plan::Detail::index_of(NodeId node) const {
  const auto found = std::partition_point(steps.begin(), steps.end(),
                                          [&](const PlanStep& step) { return step.node < node; });
  return found != steps.end() && found->node == node
             ? std::optional(static_cast<std::size_t>(found - steps.begin()))
             : std::nullopt;
}

bool Plan::is_refused() const {
  return std::any_of(copies.begin(), copies.end(),
                     [](const Copy& copy) { return copy.is_refused; });
}

std::vector<Definition> parse_definitions(std::string_view text) {
  const syntax::Source source(std::string(text), "", syntax::Grammar::Definitions);
  std::vector<Definition> definitions;
  for (const syntax::Node& assignment : source.statements()) {
    Definition& made = definitions.emplace_back(Definition{std::string(assignment[0].text)});
    const syntax::Node& value = assignment[1];
    if (value.kind == syntax::Kind::Unary && value.op == syntax::Operator::MatMultiply) {
      made.json_file = value[0].text;
      made.value = read_source_text(made.json_file);
    } else {
      const std::string_view written = source.text_of(assignment);
      made.value = trimmed(written.substr(written.find('=') + 1));
    }
  }
  return definitions;
}

std::vector<std::int64_t> evaluate_integers(std::string_view text,
                                            const std::vector<Definition>& definitions) {
  // The forms that are not Python, such as "2x3", "B 3 224" and "", come first: Python reads
  // "4 -1" as 3.
  std::vector<std::string> entries;
  try {
    entries = split_shape(text);
  } catch (const Error&) {
    // Python would read "1,000" as two numbers.
    if (text.find_first_not_of("0123456789, ()[]") == std::string_view::npos) {
      throw;
    }
    return python::evaluate_integers(text, lets_of(definitions));
  }
  const auto is_defined = [&](const std::string& entry) {
    return std::any_of(definitions.begin(), definitions.end(),
                       [&](const Definition& each) { return each.name == entry; });
  };
  std::vector<std::int64_t> integers;
  for (const std::string& entry : entries) {
    if (const auto integer = to_integer(entry)) {
      integers.push_back(*integer);
    } else if (is_defined(entry)) {
      const auto named = python::evaluate_integers(entry, lets_of(definitions));
      integers.insert(integers.end(), named.begin(), named.end());
    } else {
      return python::evaluate_integers(text, lets_of(definitions));
    }
  }
  return integers;
}

Plan make_plan(const PlanRequest& request) {
  const auto detail =
      std::make_shared<Plan::Detail>(Plan::Detail{Graph(request.rules), request.input});
  const Graph& graph = detail->graph;
  const auto as_given = [&](const Error& error) {
    return with_message(error, detail->files.as_given(error.message()));
  };
  python::Evaluation evaluation;
  try {
    evaluation = python::evaluate(program_of(request, detail->files), detail->graph);
  } catch (const syntax::CodeError& error) {
    throw as_given(error);
  }
  // PyTorch would have stopped at a refused view, so a later error does not hide it.
  if (evaluation.error &&
      std::none_of(graph.nodes().begin(), graph.nodes().end(),
                   [](const Node& node) { return node.action == Action::Refused; })) {
    throw as_given(with_stand_in(*evaluation.error, graph));
  }
  detail->is_outcome_known = !evaluation.results.empty() && evaluation.results.front();
  const std::optional<NodeId> last = last_op(graph);
  if (!last && !detail->is_outcome_known) {
    fail_without_ops(request, evaluation, detail->files);
  }
  detail->outcome = detail->is_outcome_known ? *evaluation.results.front() : *last;
  advise(*detail, evaluation);
  Plan plan = summary_of(*detail, evaluation);
  plan.detail = detail;
  return plan;
}

}  // namespace tenspect
