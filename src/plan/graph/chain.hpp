#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "plan/graph/axis_order.hpp"
#include "plan/graph/rules.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

// Every op comes down to a few moves. A move's shapes are settled, but it works on any strides,
// so a chain can be planned again with another input, or with a step left out, to test advice.

/// Never copies.
struct ViewMove {
  std::function<Layout(const Layout&)> apply;
};

/// Reads the storage under strides of its own, so its values depend on how the input is stored.
struct RestrideMove {
  Shape shape;
  Strides strides;
  /// By default the input's.
  std::optional<std::int64_t> offset;
};

enum class OnCopy : std::uint8_t { Allow, Refuse };

/// Copies if no strides give `shape`.
struct ReshapeMove {
  /// Without -1.
  Shape shape;
  OnCopy on_copy = OnCopy::Allow;
  /// What a pattern calls the axes of this move's input; else empty.
  std::vector<std::string> axis_names;
};

/// Copies unless the axes are stored in `order` with no gaps.
struct DenseMove {
  AxisOrder order;
};

/// Always copies.
struct CopyMove {
  /// The copy's layout, which has no gaps.
  Layout (*layout_for)(const Layout&);
  /// A sentence.
  std::string_view reason;
};

/// Reads the same bytes as another dtype. If the sizes differ, the last axis takes up the change.
struct RetypeMove {
  DType from = DType::Float32;
  DType to = DType::Float32;
  /// NumPy does not look at the stride of a last axis that is never stepped along.
  bool ignores_unit_stride = false;
};

using Move = std::variant<ViewMove, RestrideMove, ReshapeMove, DenseMove, CopyMove, RetypeMove>;
using Moves = std::vector<Move>;

/// What an op does to the axes, which words the explanations.
enum class OpKind : std::uint8_t {
  Reshape,
  Reorder,
  Slice,
  Reverse,
  Broadcast,
  Restride,
  Contiguous,
  Copy,
};

struct Step {
  /// As it was written.
  std::string text;
  OpKind kind = OpKind::Reshape;
  Moves moves;

  template <class Kind>
  [[nodiscard]] bool has_move() const {
    for (const Move& move : moves) {
      if (std::holds_alternative<Kind>(move)) {
        return true;
      }
    }
    return false;
  }
};

/// "permute(1, 0)", or "reshape(())".
[[nodiscard]] std::string call_text(std::string_view op, const std::vector<std::int64_t>& integers);

/// A layout, and the size of the storage that it indexes.
struct Placement {
  Layout layout;
  std::int64_t storage_elements = 0;

  /// In a storage that ends where `layout` does.
  [[nodiscard]] static Placement of(const Layout& layout) { return {layout, layout.storage_end()}; }
};

struct Chain {
  Placement input;
  Rules rules = Rules::Torch;
  std::vector<Step> steps;
};

struct PlannedCopy {
  /// The index in `Step::moves` of the move that copies.
  std::size_t move = 0;
  /// That move's input.
  Layout before;
  /// `before`, permuted so that its elements in row-major order are the new storage.
  Layout source;
};

struct PlannedStep {
  ReshapeAction action;
  Placement result;
  std::vector<PlannedCopy> copies;
  /// The op allows no copy but needs one. `result` is what `reshape` would give.
  bool is_refused = false;
};

/// Throws `Error` if a move reaches outside the storage, or its positions overflow.
[[nodiscard]] PlannedStep plan_step(const Placement& input, const Step& step, Rules rules);
[[nodiscard]] std::vector<PlannedStep> plan_steps(Placement input, std::span<const Step> steps,
                                                  Rules rules);

/// Whether any of `steps` gives other values when its input is stored differently.
[[nodiscard]] bool reads_storage(std::span<const Step> steps);

/// A chain, with the outcome of each step.
struct PlannedChain {
  Chain chain;
  std::vector<PlannedStep> outcomes;

  /// The input of `step`; the chain's result for one past the last.
  [[nodiscard]] const Placement& before(std::size_t step) const {
    return step == 0 ? chain.input : outcomes[step - 1].result;
  }
  [[nodiscard]] const Layout& result() const { return before(outcomes.size()).layout; }
};

}  // namespace tenspect
