#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/limits.hpp"
#include "plan/graph/chain.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

inline constexpr Limit kNodeLimit{"ops in a plan", 200'000};

/// A position in a `Graph`.
enum class NodeId : std::uint32_t {};

/// Where an op was written.
struct Place {
  /// Null for code that is in no file.
  std::shared_ptr<const std::string> file;
  /// From 1; 0 for a tensor that the code was given.
  std::int64_t line = 0;
};

enum class Action : std::uint8_t {
  /// A tensor that is given, or that a factory such as `zeros` makes.
  Create,
  /// New values, in a new storage or in place. This is not a copy.
  Compute,
  // What a layout op does.
  NoChange,
  UpdateStrides,
  Recompute,
  /// It allows no copy but needs one. The node is what `reshape` would give.
  Refused,
};

/// The enumerator's name.
[[nodiscard]] std::string_view name_of(Action action);

/// Whose methods a tensor has.
enum class Library : std::uint8_t { Torch, NumPy };

/// Elements in row-major order.
using Values = std::vector<double>;

/// Code reads the values of small constants, such as `linspace(0, rate, depth)`, to build its
/// layers. 4,096 covers one number for each layer, head or position.
inline constexpr std::int64_t kMostKnownElements = 4096;

/// A tensor, or a Python number.
using ElementwiseOperand = std::variant<NodeId, bool, std::int64_t, double>;

/// A tensor, and the op that made it.
struct Node {
  /// Its name in the table, with no trailing underscore: "cat", "to", and "add" for `+` too.
  std::string_view op;
  /// `text` is set for every node; `kind` and `moves` only for a layout op.
  Step step;
  Place place;
  /// The tensors read. A layout op has one.
  std::vector<NodeId> inputs;
  /// For an elementwise op, `inputs` and the numbers among them, in order: `1 - x` is {1, x}.
  std::vector<ElementwiseOperand> operands;
  /// For `cat` and `stack`, the result's axis along which the inputs lie.
  std::size_t axis = 0;
  /// For a constant `F.pad`, its widths: before and after the last axis, then the one before it.
  std::vector<std::int64_t> pad_widths;

  Library library = Library::Torch;
  DType dtype = DType::Float32;
  Placement placement;
  /// The node that allocated the storage. Nodes that share it are views of each other.
  NodeId storage{};
  Action action = Action::Compute;
  /// For `Recompute` and `Refused`.
  std::vector<PlannedCopy> copies;
  /// For `Compute`, why the result has its order of axes: a phrase such as "is row-major".
  std::string_view stride_rule;

  [[nodiscard]] const Layout& layout() const { return placement.layout; }
  [[nodiscard]] const Shape& shape() const { return placement.layout.shape(); }
  [[nodiscard]] bool is_layout_op() const { return action >= Action::NoChange; }
};

/// The layout ops that lead to a node, from the nearest tensor that was created or computed.
struct Path {
  NodeId origin{};
  /// `nodes[i]` took `planned.chain.steps[i]`.
  std::vector<NodeId> nodes;
  PlannedChain planned;
};

/// Where each element lies, in row-major order. For small tensors.
[[nodiscard]] std::vector<std::size_t> positions_of(const Layout& layout);
/// The elements that `layout` reads from `stored`.
[[nodiscard]] Values gathered(const Values& stored, const Layout& layout);

/// Every op that the code runs, in that order. References to nodes stay valid.
class Graph {
 public:
  explicit Graph(Rules rules) : rules_(rules) {}

  [[nodiscard]] Rules rules() const { return rules_; }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] const Node& operator[](NodeId id) const {
    return nodes_[static_cast<std::size_t>(id)];
  }
  /// `nodes()[i]` is `NodeId(i)`.
  [[nodiscard]] const std::deque<Node>& nodes() const { return nodes_; }

  /// A tensor that the code is given. `text` is its name, and empty at the start of a bare chain.
  NodeId add_input(std::string text, Placement placement, DType dtype);
  /// Adds `node` with a storage of its own.
  NodeId add_result(Node node);
  /// Adds `node`, which writes into `target` and so takes its dtype, placement and storage.
  NodeId add_in_place(Node node, NodeId target);
  /// Plans `step` on `input`. Throws `Error` as `plan_step` does.
  NodeId add_layout_op(std::string_view op, NodeId input, Step step, Place place, Library library);
  /// Drops the nodes from `count` on, to which nothing may still refer.
  void truncate(std::size_t count);
  /// Says where the nodes from `count` on were written, and how.
  void relabel_from(std::size_t count, const std::string& text, const Place& place);

  /// Empty unless they are known. They follow views, copies and writes in place.
  [[nodiscard]] std::optional<Values> values_of(NodeId id) const;
  [[nodiscard]] bool has_values(NodeId id) const;
  /// Keeps them if the dtype and the limits allow, and otherwise forgets the storage's.
  void set_values(NodeId id, const Values& values);
  /// Of the whole storage.
  void forget_values(NodeId id);

  [[nodiscard]] Path path_to(NodeId id) const;

 private:
  NodeId add(Node node);

  Rules rules_;
  std::deque<Node> nodes_;
  /// By `Node::storage`, in the order stored.
  std::map<NodeId, Values> stored_values_;
  std::int64_t stored_value_count_ = 0;
};

}  // namespace tenspect
