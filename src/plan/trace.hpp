#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/copy_sites.hpp"

namespace tenspect {

/// A tensor of a running PyTorch program.
struct SeenTensor {
  Shape shape;
  Strides strides;
  /// As PyTorch names it.
  std::string dtype;
  std::int64_t element_bytes = 0;
};

/// What became of a call.
enum class CallOutcome : std::uint8_t {
  /// Its results are views of its first tensor.
  Viewed,
  Computed,
  /// An op that only moves elements gave a new storage, on the same device.
  Copied,
  /// Such an op raised.
  Raised,
};

/// A call that a running PyTorch program made.
struct SeenCall {
  /// As `Node::op`: "input" for a tensor that no call was seen to make.
  std::string op;
  /// A Python expression for the call, in which `t0`, `t1`, ... are `inputs`.
  std::string code;
  /// The user's expression that led to it, or empty if the source is not at hand.
  std::string written;
  std::string file;
  std::int64_t line = 0;
  /// Positions among the results of all the calls before it.
  std::vector<std::size_t> inputs;
  std::vector<SeenTensor> results;
  CallOutcome outcome = CallOutcome::Computed;
};

/// Whether the function, such as "torch.Tensor.reshape", only moves elements.
[[nodiscard]] bool is_layout_function(std::string_view path);

/// The copies and refused views of a running program. It grows with the number of ops in the source
/// that copy, and not with the length of the run.
class Trace {
 public:
  /// Adds a stretch of the run. `suspects` are the positions in `calls` of those that copied or
  /// raised, in the order run and with repeats. The other calls explain them.
  void add(std::span<const SeenCall> calls, std::span<const std::size_t> suspects);

  /// In the order run: the first `kCopyLimit`, and after those the first of each new site.
  [[nodiscard]] const std::vector<std::shared_ptr<const ExplainedCopy>>& copies() const {
    return copies_;
  }
  /// Of all the copies.
  [[nodiscard]] std::vector<CopySite> sites() const { return sites_.ranked(); }

 private:
  std::vector<std::shared_ptr<const ExplainedCopy>> copies_;
  CopySites sites_;
};

}  // namespace tenspect
