#include "plan/advice/cures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <span>
#include <string_view>

#include "base/text.hpp"
#include "layout/byte_strides.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// Between the two products of an attention lie a scale, masks, a softmax, casts and a dropout.
constexpr int kMostOpsOnScores = 16;

/// Another way to write an op, which gives the same values in another layout.
struct Rewrite {
  Layout layout;
  /// Completes "No copy here if", with "{}" for the op.
  std::string_view advice;
};

Layout laid_out_as(const Shape& shape, std::span<const Strides> operands) {
  return dense_layout(shape, torch_operand_order(shape, operands));
}

/// In PyTorch the first operand decides the order of axes.
std::optional<Rewrite> with_operands_swapped(const Graph& graph, const Node& node) {
  if ((node.op != "add" && node.op != "mul") || node.inputs.size() != 2 ||
      node.step.text.find("alpha") != std::string::npos) {
    return std::nullopt;
  }
  std::vector<Strides> operands;
  for (const NodeId input : {node.inputs[1], node.inputs[0]}) {
    const Layout& layout = graph[input].layout();
    Strides& strides = operands.emplace_back(node.shape().size());
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      const std::size_t to = strides.size() - layout.rank() + axis;
      strides[to] = layout.shape()[axis] == node.shape()[to] ? layout.strides()[axis] : 0;
    }
  }
  return Rewrite{laid_out_as(node.shape(), operands), "you swap the operands of {}"};
}

/// `softmax(q @ k.mT) @ v` is row-major, and the fused op is laid out as `q`.
std::optional<Rewrite> with_fused_attention(const Graph& graph, const Node& node) {
  const auto is_product = [](const Node& each) {
    return each.op == "matmul" && each.inputs.size() == 2 && each.shape().size() == 4;
  };
  if (!is_product(node)) {
    return std::nullopt;
  }
  const Node* scores = &graph[node.inputs.front()];
  bool has_softmax = false;
  for (int ops = 0; ops < kMostOpsOnScores && !is_product(*scores) && !scores->inputs.empty();
       ++ops) {
    has_softmax = has_softmax || scores->op == "softmax";
    scores = &graph[scores->inputs.front()];
  }
  if (!has_softmax || !is_product(*scores)) {
    return std::nullopt;
  }
  const Layout& query = graph[scores->inputs[0]].layout();
  const Layout& keys = graph[scores->inputs[1]].layout();
  const Layout& values = graph[node.inputs[1]].layout();
  if (query.shape() != node.shape() || keys.rank() != 4 || values.rank() != 4 ||
      query.strides()[3] != 1 || keys.strides()[2] != 1 || values.strides()[3] != 1) {
    return std::nullopt;
  }
  return Rewrite{laid_out_as(node.shape(), {&query.strides(), 1}),
                 "F.scaled_dot_product_attention, with no dropout or learned mask, replaces {}"};
}

/// The copy is made anyway.
std::optional<Rewrite> with_row_major_clone(const Graph& /*graph*/, const Node& node) {
  if (node.op != "clone") {
    return std::nullopt;
  }
  return Rewrite{Layout::contiguous(node.shape()),
                 "{} is given memory_format=torch.contiguous_format"};
}

constexpr std::array kRewrites{with_operands_swapped, with_fused_attention, with_row_major_clone};

std::optional<std::string> rewrite_for(const Lineage& lineage, NodeId id, const Run& run) {
  const Graph& graph = lineage.graph();
  const Node& origin = graph[run.origin];
  if (origin.library != Library::Torch || graph.rules() != Rules::Torch) {
    return std::nullopt;
  }
  for (const auto rewritten : kRewrites) {
    const std::optional<Rewrite> rewrite = rewritten(graph, origin);
    if (rewrite && lineage.is_free_from(rewrite->layout, run.nodes)) {
      return fmt::format(fmt::runtime(rewrite->advice), lineage.mention(run.origin, id));
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> cures_for(Lineage& lineage, NodeId id, const Explanation& explanation) {
  const Graph& graph = lineage.graph();
  const Node& node = graph[id];
  std::vector<std::string> cures;
  if (node.action == Action::Refused) {
    const std::string& text = node.step.text;
    const bool is_view = text.starts_with("view(") || text.starts_with("view_as(");
    cures.push_back(fmt::format(
        "{} works instead, and copies {}.",
        is_view ? excerpt("reshape" + text.substr(4)) : call_text("reshape", node.shape()),
        bytes_text(packed_bytes(node.dtype, node.layout().element_count()))));
  }
  const std::optional<Shape>& nearest = explanation.nearest_view;
  if (nearest && (*nearest != node.shape() || !explanation.blocking_axes.empty())) {
    cures.push_back(fmt::format("Nearest view: {}.", list_text(*nearest)));
  }
  const Run run = lineage.copy_free_run_to(id);
  if (const auto rewrite = rewrite_for(lineage, id, run)) {
    cures.push_back(fmt::format("No copy here if {}.", *rewrite));
  } else if (const auto strides = lineage.copy_free_strides(run)) {
    const Node& origin = graph[run.origin];
    const bool is_whole_plan = run.nodes.size() + 1 == graph.size();
    cures.push_back(
        fmt::format("No copy {}if {} has {}.", is_whole_plan ? "" : "here ",
                    Lineage::is_given(origin) ? "the input" : lineage.mention(run.origin, id),
                    strides_phrase(graph.rules(), origin.dtype, origin.shape(), *strides)));
  }
  return cures;
}

std::string strides_phrase(Rules rules, DType dtype, const Shape& shape, const Strides& strides) {
  std::string aside;
  if (const auto bytes = shown_byte_strides(rules, dtype, strides)) {
    aside = fmt::format(" ({} in bytes)", list_text(*bytes));
  } else if (Layout(shape, strides, 0).is_contiguous()) {
    aside = " (row-major)";
  } else if (shape.size() == 4 &&
             Layout(shape, strides, 0).permuted(channels_last_order(4)).is_contiguous()) {
    aside = " (channels-last)";
  }
  return "strides " + list_text(strides) + aside;
}

std::optional<Strides> shown_byte_strides(Rules rules, DType dtype, const Strides& strides) {
  if (rules != Rules::NumPy || is_packed(dtype)) {
    return std::nullopt;
  }
  const std::int64_t most = std::numeric_limits<std::int64_t>::max() / element_bytes_of(dtype);
  const bool fits = std::all_of(strides.begin(), strides.end(),
                                [&](std::int64_t stride) { return std::abs(stride) <= most; });
  return fits ? std::optional(strides_in_bytes(strides, dtype)) : std::nullopt;
}

}  // namespace tenspect
