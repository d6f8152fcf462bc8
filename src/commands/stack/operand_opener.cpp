#include "commands/stack/operand_opener.hpp"

#include <utility>

namespace tenspect {
namespace {

/// For fewer, holding every such file's index would cost more than reading it again.
constexpr std::size_t kPicksToShareFile = 8;

}  // namespace

OperandOpener::OperandOpener(std::span<const std::string> operands, OpenOptions options)
    : options_(std::move(options)) {
  std::unordered_map<std::string, std::size_t> pick_counts;
  for (const std::string& text : operands) {
    const Operand operand = parse_operand(text);
    if (operand.selector && ++pick_counts[operand.path] == kPicksToShareFile) {
      TensorFile& file = shared_files_[operand.path] = open(operand.path, options_);
      for (FileInfo& info : file.files) {
        info.metadata.clear();
      }
    }
  }
}

TensorFile OperandOpener::opened(const Operand& operand) const {
  const auto shared = operand.selector ? shared_files_.find(operand.path) : shared_files_.end();
  if (shared == shared_files_.end()) {
    return open_operand(operand, options_);
  }
  const TensorFile& whole = shared->second;
  TensorFile part{whole.path, whole.files, {}, whole.naming, whole.item_count, whole.notes};
  if (const Tensor* tensor = whole.tensors.get(*operand.selector)) {
    part.tensors.register_tensor(*operand.selector, *tensor);
  } else {
    part.tensors = whole.tensors;
    apply_selector(*operand.selector, part);
  }
  return part;
}

}  // namespace tenspect
