#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_set>

#include "tenspect/file.hpp"

namespace tenspect {

/// Guards casts of tensors that were picked from a checkpoint. The scales of quantised codes may be
/// among those that were not: left out by a selection, or in another shard.
class UnpickedScales {
 public:
  /// `held` is all that the files hold; without it they are opened again. Both must outlive this.
  explicit UnpickedScales(std::span<const TensorFile> picked, const NamedTensors* held = nullptr)
      : picked_(picked), held_(held) {}

  /// Throws `Error` as `apply_casts` would on the whole checkpoint.
  void require_cast_keeps_codes(const std::string& name, const Tensor& source, DType to);

 private:
  std::span<const TensorFile> picked_;
  const NamedTensors* held_;
  /// Those that `held_` lacks. Read on first use.
  std::optional<std::unordered_set<std::string>> names_;
};

}  // namespace tenspect
