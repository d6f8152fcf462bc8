#include "plan/advice/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/advice/cures.hpp"
#include "plan/advice/suggestions.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kMostSeamsInWords = 4;

/// Completes "STEP ...", where "them" are the two axes of a seam.
std::string_view effect_on_seam(const Step& step, const Layout& layout, const Seam& seam) {
  switch (step.kind) {
    case OpKind::Reorder:
      return layout.rank() == 2 ? "swapped them" : "put them side by side";
    case OpKind::Slice:
    case OpKind::Reverse:
      return (layout.strides()[seam.outer] < 0) != (layout.strides()[seam.inner] < 0)
                 ? "reversed one of them"
                 : "left gaps between their elements";
    case OpKind::Broadcast:
      return "gave one of them a stride of 0";
    case OpKind::Contiguous:
    case OpKind::Copy:
      return "stored them in another order";
    case OpKind::Reshape:
    case OpKind::Restride:
      break;
  }
  return "gave them these strides";
}

const ReshapeMove* reshape_at(const Step& step, std::size_t move) {
  return move < step.moves.size() ? std::get_if<ReshapeMove>(&step.moves[move]) : nullptr;
}

class CopyExplainer {
 public:
  CopyExplainer(Lineage& lineage, NodeId id)
      : lineage_(lineage),
        graph_(lineage.graph()),
        id_(id),
        node_(graph_[id]),
        run_(lineage.run_to(id)),
        copy_(node_.copies.back()),
        move_(node_.step.moves[copy_.move]),
        reshape_(std::get_if<ReshapeMove>(&move_)) {
    result_.copied = copy_.before;
  }

  Explanation explain() && {
    if (const auto* always = std::get_if<CopyMove>(&move_)) {
      say(std::string(always->reason));
      offer_own_reshape();
    } else if (reshape_ != nullptr) {
      explain_reshape();
    } else {
      explain_dense();
    }
    result_.cures = cures_for(lineage_, id_, result_);
    return std::move(result_);
  }

 private:
  void say(std::string sentence) { result_.sentences.push_back(std::move(sentence)); }
  [[nodiscard]] Rules rules() const { return graph_.rules(); }

  [[nodiscard]] std::vector<Seam> seams_in(const Layout& layout) const {
    return reshape_ != nullptr ? blocking_seams(layout, reshape_->shape)
                               : seams_of(layout, std::get<DenseMove>(move_).order);
  }

  void explain_reshape() {
    introduce_copied();
    result_.blocking_axes = seams_in(copy_.before);
    result_.nearest_view = nearest_view(copy_.before, reshape_->shape, rules());
    if (!result_.blocking_axes.empty()) {
      explain_seams("cannot merge", "a view");
      return;
    }
    result_.missed_view_strides =
        std::get<UpdateStrides>(plan_reshape(copy_.before, reshape_->shape)).strides;
    say(fmt::format("Burn copies because the source is not strictly row-major and {}.",
                    burn_objection(copy_.before, reshape_->shape).value_or("")));
    blame_without_seam();
    say(fmt::format("A view exists, and PyTorch and NumPy find it: strides {}.",
                    list_text(*result_.missed_view_strides)));
  }

  void explain_dense() {
    const AxisOrder& order = std::get<DenseMove>(move_).order;
    // In `ravel()` and `contiguous().view(...)`, what matters is what blocks the reshape.
    const std::span<const NodeId> readers = lineage_.readers_of(id_);
    const bool serves_reader = copy_.move + 1 == node_.step.moves.size() && !readers.empty();
    const ReshapeMove* next = serves_reader ? reshape_at(graph_[readers.front()].step, 0)
                                            : reshape_at(node_.step, copy_.move + 1);
    if (next != nullptr && std::is_sorted(order.begin(), order.end()) &&
        !blocking_seams(copy_.before, next->shape).empty()) {
      if (serves_reader) {
        say(fmt::format("{} needs this copy.", lineage_.mention(readers.front(), id_)));
      }
      reshape_ = next;
      explain_reshape();
      return;
    }
    introduce_copied();
    result_.blocking_axes = seams_in(copy_.before);
    if (result_.blocking_axes.empty()) {
      const std::size_t axis = *std::find_if(order.rbegin(), order.rend(), [&](std::size_t each) {
        return copy_.before.shape()[each] > 1;
      });
      say(fmt::format("The innermost axis is not dense: stride[{}] is {}, and this layout needs 1.",
                      axis, copy_.before.strides()[axis]));
      blame_without_seam();
    } else {
      explain_seams("are not contiguous", "this layout");
    }
    offer_own_reshape();
  }

  /// Equations speak of the layout that is copied, which the table may not show.
  void introduce_copied() {
    if (copy_.before == graph_[node_.inputs.front()].layout()) {
      return;
    }
    const bool has_names = reshape_ != nullptr && !reshape_->axis_names.empty();
    say(fmt::format("Before the copy, {}the shape is {} and the strides are {}.",
                    has_names ? "the axes are " + joined(reshape_->axis_names, " ") + ", " : "",
                    list_text(copy_.before.shape()), list_text(copy_.before.strides())));
  }

  void offer_own_reshape() {
    const ReshapeMove* own = reshape_at(node_.step, copy_.move + 1);
    if (own != nullptr && copy_.move == 0 &&
        !std::holds_alternative<Recompute>(plan_reshape_under(rules(), copy_.before, own->shape))) {
      result_.nearest_view = own->shape;
      say(fmt::format("A plain reshape to {} would be a view.", list_text(own->shape)));
    }
  }

  /// With its place in the run, where two ops of one line read the same.
  [[nodiscard]] std::string step_text(NodeId step) const {
    const Node& named = graph_[step];
    const auto namesakes = std::count_if(run_.nodes.begin(), run_.nodes.end(), [&](NodeId each) {
      return graph_[each].step.text == named.step.text &&
             graph_[each].place.line == named.place.line;
    });
    const auto place = std::find(run_.nodes.begin(), run_.nodes.end(), step) - run_.nodes.begin();
    const std::string text = lineage_.mention(step, id_);
    return namesakes == 1 ? text
                          : fmt::format("{} (step {} of {})", text, place + 1, run_.nodes.size());
  }

  [[nodiscard]] std::string axis_text(std::size_t axis) const {
    return reshape_ == nullptr || reshape_->axis_names.empty()
               ? std::to_string(axis)
               : fmt::format("{} ({})", axis, reshape_->axis_names[axis]);
  }

  [[nodiscard]] std::string needed_stride_text(const Seam& seam) const {
    const std::int64_t extent = copy_.before.shape()[seam.inner];
    const std::int64_t stride = copy_.before.strides()[seam.inner];
    std::int64_t needed = 0;
    return __builtin_mul_overflow(extent, stride, &needed) ? fmt::format("{} * {}", extent, stride)
                                                           : std::to_string(needed);
  }

  void explain_seams(std::string_view fault, std::string_view goal) {
    const std::vector<Seam>& seams = result_.blocking_axes;
    const std::size_t shown = std::min(seams.size(), kMostSeamsInWords);
    std::vector<std::optional<NodeId>> causes;
    causes.reserve(shown);
    for (std::size_t index = 0; index < shown; ++index) {
      causes.push_back(cause_of(&seams[index]));
    }
    result_.cause = causes.front() ? causes.front() : lineage_.source_of_order(run_.origin);
    for (std::size_t index = 0; index < shown; ++index) {
      const Seam& seam = seams[index];
      say(fmt::format(
          "Axes {} and {} {}: stride[{}] is {}, and {} needs shape[{}] * stride[{}] = {}.",
          axis_text(seam.outer), axis_text(seam.inner), fault, seam.outer,
          copy_.before.strides()[seam.outer], goal, seam.inner, seam.inner,
          needed_stride_text(seam)));
      if (index + 1 == shown || causes[index + 1] != causes[index]) {
        blame(causes[index], seam);
      }
    }
    if (shown < seams.size()) {
      say(fmt::format("The same goes for {} more.",
                      count_text(static_cast<std::int64_t>(seams.size() - shown), "pair")));
    }
  }

  void blame(std::optional<NodeId> cause, const Seam& seam) {
    if (!cause) {
      blame_origin();
    } else if (*cause != id_) {
      const Node& origin = graph_[run_.origin];
      const bool is_news = origin.action == Action::Compute && origin.layout().is_contiguous();
      say(fmt::format("{}{} {}.",
                      is_news ? lineage_.mention(run_.origin, id_) + " is row-major, and " : "",
                      step_text(*cause), effect_on_seam(graph_[*cause].step, copy_.before, seam)));
    } else if (node_.step.kind == OpKind::Reorder) {
      say("The pattern itself puts them side by side.");
    } else {
      say("This step asks for another order than row-major.");
    }
  }

  void blame_without_seam() {
    result_.cause = cause_of(nullptr);
    if (result_.cause) {
      say(fmt::format("That comes from {}.", step_text(*result_.cause)));
    } else {
      result_.cause = lineage_.source_of_order(run_.origin);
      blame_origin();
    }
  }

  /// The fault was in the tensor that the layout ops started from.
  void blame_origin() {
    const Node& origin = graph_[run_.origin];
    const std::string name = lineage_.mention(run_.origin, id_);
    if (origin.action != Action::Compute || origin.stride_rule.empty()) {
      say(Lineage::is_given(origin) ? "That comes from the input's strides."
                                    : fmt::format("That comes from the strides of {}.", name));
      return;
    }
    const std::optional<NodeId> source = lineage_.source_of_order(run_.origin);
    if (source == run_.origin) {
      say(fmt::format("{} {}.", name, origin.stride_rule));
      return;
    }
    say(fmt::format("{} {}, and that order comes from {}.", name, origin.stride_rule,
                    source ? lineage_.mention(*source, id_) : "the input's strides"));
    if (source && graph_[*source].action == Action::Compute &&
        !graph_[*source].stride_rule.empty()) {
      say(fmt::format("That op {}.", graph_[*source].stride_rule));
    }
  }

  /// The last op of the run that brings about the fault even when its own input is row-major.
  [[nodiscard]] std::optional<NodeId> cause_of(const Seam* seam) const {
    for (auto first = run_.nodes.end(); first != run_.nodes.begin();) {
      const Node& suspect = graph_[*--first];
      const auto outcome = lineage_.replan_from_row_major({first, run_.nodes.end()});
      if (suspect.step.has_move<RestrideMove>() || (outcome && has_fault(*outcome, seam))) {
        return *first;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool has_fault(const PlannedStep& outcome, const Seam* seam) const {
    return std::any_of(outcome.copies.begin(), outcome.copies.end(), [&](const PlannedCopy& copy) {
      if (copy.move != copy_.move || seam == nullptr) {
        return copy.move == copy_.move;
      }
      const std::vector<Seam> seams = seams_in(copy.before);
      return std::find(seams.begin(), seams.end(), *seam) != seams.end();
    });
  }

  Lineage& lineage_;
  const Graph& graph_;
  NodeId id_;
  const Node& node_;
  const Run run_;
  const PlannedCopy& copy_;
  const Move& move_;
  /// The reshape that the copy serves, if any.
  const ReshapeMove* reshape_;
  Explanation result_;
};

}  // namespace

Explanation explain_copy(Lineage& lineage, NodeId node) {
  return CopyExplainer(lineage, node).explain();
}

}  // namespace tenspect
