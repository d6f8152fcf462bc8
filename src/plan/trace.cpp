#include "plan/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "plan/detail.hpp"
#include "plan/python/evaluate.hpp"
#include "plan/python/native.hpp"
#include "plan/python/syntax/source.hpp"
#include "plan/torch/op_table.hpp"
#include "plan/torch/stride_rules.hpp"

namespace tenspect {
namespace {

/// For a dtype that we lack, such as quint8, only the width matters.
DType dtype_like(const SeenTensor& seen) {
  try {
    if (const DType dtype = parse_dtype(seen.dtype); packed_bytes(dtype, 8) >= 8) {
      return dtype;
    }
  } catch (const Error&) {
  }
  return parse_dtype(fmt::format("uint{}", 8 * seen.element_bytes));
}

/// PyTorch has checked that every view fits, so the storage has room for any.
Placement placement_of(const SeenTensor& seen) {
  return {Layout(seen.shape, seen.strides, 0), std::numeric_limits<std::int64_t>::max() / 16};
}

/// But for the strides of axes along which nothing steps.
bool has_seen_layout(const Node& node, const SeenTensor& seen) {
  bool agrees = node.shape() == seen.shape;
  for (std::size_t axis = 0; agrees && axis < seen.shape.size(); ++axis) {
    agrees = seen.shape[axis] <= 1 || node.layout().strides()[axis] == seen.strides[axis];
  }
  return agrees;
}

/// As `Site::text`, which leaves out the tensor whose method, attribute or index it is.
std::string text_of_call(const SeenCall& call) {
  try {
    const syntax::Source source("(" + call.written + "\n)", "", syntax::Grammar::Module);
    const syntax::Node& node = source.statements().front()[0];
    const syntax::Node& callee = node.kind == syntax::Kind::Call ? node[0] : node;
    const bool is_on_tensor =
        call.code.starts_with("t0.") &&
        (node.kind == syntax::Kind::Subscript ||
         (callee.kind == syntax::Kind::Attribute &&
          std::string_view(call.code).substr(3, call.code.find('(') - 3) == callee.text &&
          callee[0].text != "self"));
    if (!call.written.empty()) {
      return source.one_line(is_on_tensor ? node.mark : node.begin, node.end);
    }
  } catch (const syntax::CodeError&) {
    // A statement such as `for row in x` ran it, or the file has changed since.
  }
  return call.op + "(...)";
}

/// Builds the graph of some calls. The table of ops gives each its moves, or the reason for its
/// strides. Where the table is silent or disagrees with what was seen, as it may on a GPU, the call
/// is a computation whose strides are known and unexplained.
class SeenGraph {
 public:
  [[nodiscard]] const Graph& graph() const { return graph_; }

  /// Returns the node of its first result, or of the view that it refused.
  std::optional<NodeId> add(const SeenCall& call) {
    const std::size_t older_nodes = graph_.size();
    std::vector<NodeId> made = is_plain(call) ? std::vector<NodeId>() : evaluated(call);
    if (agrees(call, made, older_nodes)) {
      graph_.relabel_from(older_nodes, text_of(call), place_of(call));
    } else {
      graph_.truncate(older_nodes);
      made.clear();
      for (const SeenTensor& result : call.results) {
        made.push_back(add_as_seen(call, result));
      }
    }
    tensors_.insert(tensors_.end(), made.begin(), made.begin() + std::ssize(call.results));
    return made.empty() ? std::nullopt : std::optional(made.front());
  }

 private:
  /// No explanation asks why a computed tensor is row-major.
  [[nodiscard]] static bool is_plain(const SeenCall& call) {
    return call.inputs.empty() ||
           (call.outcome == CallOutcome::Computed &&
            std::all_of(call.results.begin(), call.results.end(), [](const SeenTensor& result) {
              return placement_of(result).layout.is_contiguous();
            }));
  }

  /// Empty unless the table knows every result.
  std::vector<NodeId> evaluated(const SeenCall& call) {
    python::Program program;
    program.ops = call.code;
    for (const std::size_t input : call.inputs) {
      program.lets.push_back(
          {fmt::format("t{}", program.lets.size()), "None", false, {tensors_.at(input)}});
    }
    std::vector<NodeId> made;
    for (const std::optional<NodeId>& result : python::evaluate(program, graph_).results) {
      if (!result) {
        return {};
      }
      made.push_back(*result);
    }
    return made;
  }

  [[nodiscard]] bool agrees(const SeenCall& call, const std::vector<NodeId>& made,
                            std::size_t older_nodes) const {
    if (call.outcome == CallOutcome::Raised) {
      return made.size() == 1 && graph_[made.front()].action == Action::Refused;
    }
    return std::equal(made.begin(), made.end(), call.results.begin(), call.results.end(),
                      [&](NodeId id, const SeenTensor& seen) {
                        const Node& node = graph_[id];
                        const bool is_view = position_of(node.storage) < older_nodes;
                        return has_seen_layout(node, seen) &&
                               is_view == (call.outcome == CallOutcome::Viewed) &&
                               node.action != Action::Refused;
                      });
  }

  NodeId add_as_seen(const SeenCall& call, const SeenTensor& result) {
    Node node;
    node.op = call.op;
    node.step.text = text_of(call);
    node.place = place_of(call);
    for (const std::size_t input : call.inputs) {
      node.inputs.push_back(tensors_.at(input));
    }
    node.dtype = dtype_like(result);
    node.placement = placement_of(result);
    node.action = node.inputs.empty() ? Action::Create : Action::Compute;
    if (call.outcome == CallOutcome::Copied && !node.inputs.empty()) {
      const Layout& before = graph_[node.inputs.front()].layout();
      node.inputs.resize(1);
      node.step.kind = OpKind::Copy;
      node.step.moves = {
          CopyMove{op::row_major_like, "PyTorch made a copy that our rules do not."}};
      node.copies = {{0, before, before}};
      node.action = Action::Recompute;
    }
    return graph_.add_result(std::move(node));
  }

  const std::string& text_of(const SeenCall& call) {
    const auto [text, is_new] = texts_.try_emplace({call.written, call.op});
    if (is_new) {
      text->second = text_of_call(call);
    }
    return text->second;
  }

  [[nodiscard]] static Place place_of(const SeenCall& call) {
    return {call.file.empty() ? nullptr : std::make_shared<const std::string>(call.file),
            call.line};
  }

  Graph graph_{Rules::Torch};
  /// The results of the calls, in order.
  std::vector<NodeId> tensors_;
  /// By what was written, and the op.
  std::map<std::pair<std::string_view, std::string_view>, std::string> texts_;
};

}  // namespace

bool is_layout_function(std::string_view path) {
  const std::optional<python::Native> function = python::find_function(path);
  return function && op::is_layout_op(*static_cast<const op::Spelling*>(function->row)->op);
}

void Trace::add(std::span<const SeenCall> calls, std::span<const std::size_t> suspects) {
  SeenGraph seen;
  std::vector<std::optional<NodeId>> nodes;
  nodes.reserve(calls.size());
  for (const SeenCall& call : calls) {
    nodes.push_back(seen.add(call));
  }
  const Graph& graph = seen.graph();
  Lineage lineage(graph);
  std::vector<std::shared_ptr<const ExplainedCopy>> explained(calls.size());
  for (const std::size_t suspect : suspects) {
    // In `rot90`, a view follows the op that copies.
    const std::optional<NodeId> result = nodes.at(suspect);
    const NodeId id = result ? graph[*result].storage : NodeId{};
    if (!result || bytes_copied_by(graph[id]) == 0) {
      continue;
    }
    std::shared_ptr<const ExplainedCopy>& copy = explained[suspect];
    if (!copy) {
      copy = explained_copy(graph, id, explain_copy(lineage, id), calls[suspect].file);
    }
    if (sites_.add(copy) || std::ssize(copies_) < kCopyLimit.maximum) {
      copies_.push_back(copy);
    }
  }
}

}  // namespace tenspect
