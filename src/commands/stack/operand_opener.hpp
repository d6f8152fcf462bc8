#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "checkpoint/operand.hpp"

namespace tenspect {

/// As `open_operand`, from any thread, but reads a file's header only once where many operands
/// pick from it: a list of every `FILE::NAME` would otherwise take quadratic time.
class OperandOpener {
 public:
  OperandOpener(std::span<const std::string> operands, OpenOptions options);

  [[nodiscard]] TensorFile opened(const Operand& operand) const;

 private:
  OpenOptions options_;
  /// By path, and without their metadata.
  std::unordered_map<std::string, TensorFile> shared_files_;
};

}  // namespace tenspect
