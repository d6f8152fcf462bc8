#include "commands/stack/operand_opener.hpp"

#include <utility>

#include "tensor/scaled_codes.hpp"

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
      OpenedOperand& shared = shared_files_[operand.path] =
          opened_whole(operand.path, ItemForm::Named);
      for (FileInfo& info : shared.file.files) {
        info.metadata.clear();
      }
    }
  }
}

OpenedOperand OperandOpener::opened_whole(const std::string& path, ItemForm form) const {
  OpenOptions options = options_;
  options.item_form = form;
  OpenedOperand whole{open_operand({path, {}}, options), {}};
  if (form == ItemForm::Tabled && !whole.file.tables.empty() && !whole.file.item_count) {
    return opened_whole(path, ItemForm::Named);  // A model's folder is one item.
  }
  const NamedTensors& tensors = whole.file.tensors;
  if (tensors.size() > 1 && !whole.file.item_count) {
    const HasName has_name = [&](const std::string& name) { return tensors.get(name) != nullptr; };
    for (const auto& [name, tensor] : tensors) {
      if (auto scales = scales_of(name, tensor, has_name)) {
        whole.scales.emplace(name, std::move(*scales));
      }
    }
  }
  return whole;
}

OpenedOperand OperandOpener::opened(const Operand& operand) const {
  if (!operand.selector) {
    return opened_whole(operand.path, ItemForm::Tabled);
  }
  const std::string& selector = *operand.selector;
  const auto shared = shared_files_.find(operand.path);
  if (shared == shared_files_.end()) {
    OpenedOperand part = opened_whole(operand.path, ItemForm::Named);
    apply_selector(selector, part.file);
    return part;
  }
  const auto& [whole, scales] = shared->second;
  OpenedOperand part{selected_part(selector, whole), {}};
  for (const NamedTensors::Entry& entry : part.file.tensors) {
    if (const auto found = scales.find(entry.id); found != scales.end()) {
      part.scales.insert(*found);
    }
  }
  return part;
}

}  // namespace tenspect
