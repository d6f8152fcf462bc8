#include "checkpoint/operand.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

template <class Keeps>
void keep_tensors(NamedTensors& tensors, const Keeps& keeps) {
  for (const std::string& name : tensors.ids()) {
    if (!keeps(name)) {
      tensors.remove(name);
    }
  }
}

std::string nearest_hint(const std::string& wanted, const std::vector<std::string>& names) {
  return names.empty() ? "there are no tensors"
                       : "nearest: " + joined(nearest_names(wanted, names), ", ");
}

void reject_single_colon(const std::string& path) {
  const std::size_t colon = path.rfind(':');
  if (colon != std::string::npos && !path_exists(path) && is_regular_file(path.substr(0, colon))) {
    throw Error(fmt::format("no such file (for a tensor write two colons: {}:{})",
                            path.substr(0, colon), path.substr(colon)),
                path);
  }
}

}  // namespace

bool Selection::keeps(const std::string& name) const {
  const auto picks = [&](const std::string& glob) { return picks_name(glob, name); };
  return (only.empty() || std::any_of(only.begin(), only.end(), picks)) &&
         std::none_of(exclude.begin(), exclude.end(), picks);
}

void Selection::require_matches(const std::vector<std::string>& names,
                                const std::string& path) const {
  for (const std::string& glob : only) {
    if (std::none_of(names.begin(), names.end(),
                     [&](const std::string& name) { return picks_name(glob, name); })) {
      throw Error(
          fmt::format("--only '{}' matches no tensor ({})", glob, nearest_hint(glob, names)), path);
    }
  }
}

void Selection::require_matches(std::span<const TensorFile> files) const {
  if (only.empty()) {
    return;
  }
  std::vector<std::string> names;
  for (const TensorFile& file : files) {
    for (const NamedTensors::Entry& entry : file.tensors) {
      names.push_back(entry.id);
    }
  }
  require_matches(names, files.size() == 1 ? files[0].path : "");
}

Operand parse_operand(const std::string& text) {
  constexpr std::string_view kSeparator = "::";
  const std::size_t first = text.find(kSeparator);
  if (first == std::string::npos || path_exists(text)) {
    return {text, std::nullopt};
  }
  std::size_t split = first;
  while (split != std::string::npos && !path_exists(text.substr(0, split))) {
    split = text.find(kSeparator, split + 1);
  }
  split = split == std::string::npos ? first : split;
  return {text.substr(0, split), text.substr(split + kSeparator.size())};
}

void apply_selector(const std::string& selector, TensorFile& file) {
  const bool is_exact = file.tensors.get(selector) != nullptr;
  const auto keeps = [&](const std::string& name) {
    return is_exact ? name == selector : glob_matches(selector, name);
  };
  if (std::none_of(file.tensors.begin(), file.tensors.end(),
                   [&](const NamedTensors::Entry& entry) { return keeps(entry.id); })) {
    throw Error(fmt::format("no tensor matches '{}' ({})", selector,
                            nearest_hint(selector, file.tensors.ids())),
                file.path);
  }
  keep_tensors(file.tensors, keeps);
}

TensorFile open_operand(const Operand& operand, const OpenOptions& options) {
  reject_single_colon(operand.path);
  TensorFile file = open(operand.path, options);
  if (operand.selector) {
    apply_selector(*operand.selector, file);
  }
  return file;
}

void apply_selection(const Selection& selection, std::span<TensorFile> files) {
  if (selection.keeps_all() || files.empty()) {
    return;
  }
  selection.require_matches(files);
  for (TensorFile& file : files) {
    keep_tensors(file.tensors, [&](const std::string& name) { return selection.keeps(name); });
  }
}

std::vector<const NamedTensors::Entry*> in_natural_order(const NamedTensors& tensors) {
  std::vector<const NamedTensors::Entry*> entries;
  entries.reserve(tensors.size());
  for (const NamedTensors::Entry& entry : tensors) {
    entries.push_back(&entry);
  }
  std::sort(entries.begin(), entries.end(),
            [](const auto* left, const auto* right) { return natural_less(left->id, right->id); });
  return entries;
}

const NamedTensors::Entry& single_tensor(const TensorFile& file) {
  if (file.tensors.empty()) {
    throw Error("there is no tensor to work on", file.path);
  }
  if (file.tensors.size() > 1) {
    throw Error(fmt::format("there are {}; pick one, as in {}::{}",
                            count_text(std::ssize(file.tensors), "tensor"), file.path,
                            file.tensors.begin()->id),
                file.path);
  }
  return *file.tensors.begin();
}

void require_nothing_dropped(const std::string& output_path, const TensorFile& input) {
  for (const FileInfo& file : input.files) {
    if (!is_same_file(output_path, file.path)) {
      continue;
    }
    if (file.has_unread_content) {
      throw Error(
          "replacing this input would drop the part of it that is not read (write to another file)",
          output_path);
    }
    const auto kept = std::count_if(
        input.tensors.begin(), input.tensors.end(),
        [&](const auto& entry) { return entry.tensor.provenance().file == file.path; });
    const auto held = static_cast<std::int64_t>(file.tensor_count);
    if (kept < held) {
      throw Error(
          fmt::format("replacing this input would drop {} of its {} (write to another file)",
                      count_text(held - kept), count_text(held, "tensor")),
          output_path);
    }
  }
}

}  // namespace tenspect
