#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/compile.hpp"
#include "plan/graph/chain.hpp"
#include "plan/python/value.hpp"
#include "plan/torch/op_table.hpp"

namespace tenspect {

inline constexpr Limit kStepLimit{"ops in a chain", 256};

/// The tensors that code makes, each one step from another, and the names that they go by.
///
/// A statement acts on the last one's result, whatever it calls it, and names matter only to
/// questions such as `imgs.shape[0]`. Once the code branches, as `q, k, v = ...` does, a known name
/// means what it does in Python.
class Trail {
 public:
  Trail(Placement input, Rules rules);

  [[nodiscard]] const Layout& layout_of(TensorId tensor) const;
  /// Throws `Error` if `step` cannot be planned.
  [[nodiscard]] TensorId extend(TensorId tensor, Step step);
  /// `text` is the op that made them.
  [[nodiscard]] PartsId split(TensorId tensor, std::string text, Parts parts);
  [[nodiscard]] std::int64_t part_count(PartsId parts) const;
  /// A negative index counts from the end.
  [[nodiscard]] TensorId part(PartsId parts, std::int64_t index);
  /// A layer's output has a shape of its own, so a chain can only start or end with `call`.
  [[nodiscard]] TensorId through_layer(TensorId tensor, const std::string& call);

  /// Ends an error about a shape, if the input stands for a layer's output; else empty.
  [[nodiscard]] std::string advice_on_input() const;
  [[nodiscard]] bool has_steps() const { return nodes_.size() > 1; }
  [[nodiscard]] bool knows(std::string_view name) const;
  [[nodiscard]] bool is_input(std::string_view name) const;
  /// The tensor that a statement acts on when it calls it `name`, or nothing at all.
  [[nodiscard]] TensorId acted_on(const std::string& name);
  [[nodiscard]] TensorId acted_on();
  /// The tensor that has `name`. One that the code has not made can only be the input.
  [[nodiscard]] TensorId looked_at(const std::string& name);

  /// Ends a statement. With no names, the result takes the name of what was acted on.
  void set_result(TensorId tensor, const std::vector<std::string>& names);
  /// Ends a statement whose parts need an index before the chain can go on.
  void set_result(PartsId parts);
  /// From now on the code has several tensors in hand.
  void branch() { has_branches_ = true; }

  /// The steps that lead to the last result, or to an op beside them that is refused. Throws
  /// `Error` if the result is a tuple.
  [[nodiscard]] CompiledChain finish() &&;

  /// What was assumed in reading the code.
  void note(std::string text);

 private:
  struct Node {
    TensorId parent;
    Step step;
    Placement placement;
    bool copies = false;
    bool is_refused = false;
    /// The layer whose output this stands for, which ends the chain; else empty.
    std::string layer;
  };
  struct Split {
    TensorId tensor;
    std::string text;
    Parts parts;
  };

  void require_single_result() const;
  [[nodiscard]] TensorId end_of_plan();

  Rules rules_;
  std::vector<Node> nodes_;
  std::vector<Split> splits_;
  std::map<std::string, TensorId, std::less<>> names_;
  bool has_branches_ = false;
  TensorId result_;
  std::string result_name_ = "x";
  std::optional<PartsId> unindexed_parts_;
  /// The layer whose output the input stands for, or empty.
  std::string input_layer_;
  std::vector<std::string> notes_;
};

}  // namespace tenspect
