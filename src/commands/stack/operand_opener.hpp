#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "checkpoint/operand.hpp"

namespace tenspect {

struct OpenedOperand {
  TensorFile file;
  /// For each tensor of quantised codes, the name of its scales, which may not be picked.
  std::unordered_map<std::string, std::string> scales;
};

/// As `open_operand`, from any thread, but reads a file's header only once where many operands
/// pick from it: a list of every `FILE::NAME` would otherwise take quadratic time.
class OperandOpener {
 public:
  OperandOpener(std::span<const std::string> operands, OpenOptions options);

  [[nodiscard]] OpenedOperand opened(const Operand& operand) const;

 private:
  [[nodiscard]] OpenedOperand opened_whole(const std::string& path, ItemForm form) const;

  OpenOptions options_;
  /// By path, and without their metadata.
  std::unordered_map<std::string, OpenedOperand> shared_files_;
};

}  // namespace tenspect
