#include "checkpoint/operand.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/digits.hpp"
#include "base/fail.hpp"
#include "base/glob_choices.hpp"
#include "base/glob_index.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/text/decimal.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"
#include "io/url.hpp"
#include "tensor/item_column.hpp"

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

/// As `Selection::keeps` decides, without trying each glob on each name.
void keep_selected(NamedTensors& tensors, const Selection& selection) {
  const std::vector<std::string> names = tensors.ids();
  const auto picked_by = [&](const std::vector<std::string>& globs) {
    std::unordered_set<std::string_view> picked(globs.begin(), globs.end());
    for (const std::vector<std::size_t>& places : match_globs(globs, names)) {
      for (const std::size_t place : places) {
        picked.insert(names[place]);
      }
    }
    return picked;
  };
  const auto wanted = picked_by(selection.only);
  const auto unwanted = picked_by(selection.exclude);
  for (const std::string& name : names) {
    if ((!selection.only.empty() && !wanted.contains(name)) || unwanted.contains(name)) {
      tensors.remove(name);
    }
  }
}

void reject_single_colon(const std::string& path) {
  const Store& store = store_for(path);
  const std::size_t colon = path.rfind(':');
  if (colon != std::string::npos && colon >= selector_search_start(path) && !store.exists(path) &&
      store.is_file(path.substr(0, colon))) {
    throw Error(fmt::format("no such file (for a tensor write two colons: {}:{})",
                            path.substr(0, colon), path.substr(colon)),
                path);
  }
}

/// The rest of a remote folder, such as the copies of its model, takes thousands of requests to
/// account for. Empty unless the operand names one tensor of the model at its top, and nothing
/// else in the folder could bear that name.
std::optional<TensorFile> open_from_top_of_folder(const Operand& operand, OpenOptions options) {
  if (!operand.selector || !is_url(operand.path) || options.folder_scope == FolderScope::Top ||
      !store_for(operand.path).is_folder(operand.path)) {
    return std::nullopt;
  }
  options.folder_scope = FolderScope::Top;
  try {
    TensorFile file = open(operand.path, options);
    if (file.tensors.get(*operand.selector) == nullptr) {
      return std::nullopt;
    }
    apply_selector(*operand.selector, file);
    std::erase_if(file.notes, [&](const std::string& note) {
      return note.starts_with(operand.path + ": skipped ");
    });
    const bool is_all_read =
        std::ranges::count(file.skipped, SkippedContent::Numbers, &Skipped::content) == 0;
    return is_all_read ? std::optional(std::move(file)) : std::nullopt;
  } catch (const Error& error) {
    if (is_interruption(error)) {
      throw;
    }
    return std::nullopt;
  }
}

}  // namespace

Error no_match_error(const std::string& glob, const std::vector<std::string>& names,
                     const std::string& path) {
  return {ErrorKind::NotFound,
          fmt::format("'{}' matches no tensor ({})", glob,
                      names.empty() ? "there are no tensors"
                                    : "nearest: " + joined(nearest_names(glob, names), ", ")),
          {},
          path};
}

std::vector<std::string> ids_in(std::span<const TensorFile> files) {
  std::vector<std::string> names;
  for (const TensorFile& file : files) {
    for (const NamedTensors* set : {&file.tensors, &file.numbers}) {
      for (const NamedTensors::Entry& entry : *set) {
        names.push_back(entry.id);
      }
    }
  }
  return names;
}

void require_every_choice(std::span<const std::string> globs, const std::vector<std::string>& names,
                          const std::string& path) {
  for (const std::string& glob : globs) {
    GlobChoices choices(glob);
    bool picks_any = false;
    for (const std::string& name : names) {
      picks_any |= choices.add(name);
    }
    if (const std::optional<std::string> choice = choices.first_unmatched()) {
      throw no_match_error(picks_any ? *choice : glob, names, path);
    }
  }
}

Operand parse_operand(const std::string& text) {
  constexpr std::string_view kSeparator = "::";
  if (is_url(text)) {
    const std::string key = key_of_operand(text);
    const std::size_t split = key.find(kSeparator, selector_search_start(key));
    return {key.substr(0, split), split == std::string::npos
                                      ? std::nullopt
                                      : std::optional(key.substr(split + kSeparator.size()))};
  }
  const std::size_t first = text.find(kSeparator);
  if (first == std::string::npos || store_for(text).exists(text)) {
    return {text, std::nullopt};
  }
  std::size_t split = first;
  while (split != std::string::npos && !store_for(text).exists(text.substr(0, split))) {
    split = text.find(kSeparator, split + 1);
  }
  split = split == std::string::npos ? first : split;
  return {text.substr(0, split), text.substr(split + kSeparator.size())};
}

void list_picked_items(const std::string& selector, TensorFile& file) {
  // A whole column wins over the items, whose names start with their numbers.
  const auto is_picked_column = [&](const NamedTensors::Entry& entry) {
    return picks_name(selector, entry.id) && !is_decimal_digit(*entry.id.c_str());
  };
  if (file.tables.empty() || std::ranges::any_of(file.tensors, is_picked_column)) {
    return;
  }
  for (const std::shared_ptr<ItemTable>& table : file.tables) {
    for (const ItemTable::Field& field : table->fields) {
      for (const ItemBlock& block : field.blocks) {
        for (std::size_t row = 0; row < block.size(); ++row) {
          std::string name = table->name_of(block.item(row), field.name);
          if (picks_name(selector, name) && file.tensors.get(name) == nullptr) {
            file.tensors.register_tensor(std::move(name), listed_item(block.tensor(row)));
            require_within(kTensorCountLimit, std::ssize(file.tensors));
          }
        }
      }
    }
  }
}

void apply_selector(const std::string& selector, TensorFile& file) {
  list_picked_items(selector, file);
  file.tables.clear();
  const bool is_exact = file.tensors.get(selector) != nullptr;
  const auto keeps = [&](const std::string& name) {
    return is_exact ? name == selector : glob_matches(selector, name);
  };
  if (std::none_of(file.tensors.begin(), file.tensors.end(),
                   [&](const NamedTensors::Entry& entry) { return keeps(entry.id); })) {
    throw no_match_error(selector, file.tensors.ids(), file.path);
  }
  file.skipped = Selection{{selector}, {}}.skipped_in(file);
  keep_tensors(file.tensors, keeps);
  keep_tensors(file.numbers, keeps);
}

TensorFile selected_part(const std::string& selector, const TensorFile& file) {
  const Tensor* const tensor = file.tensors.get(selector);
  if (tensor == nullptr || !file.tables.empty()) {
    TensorFile part = file;
    apply_selector(selector, part);
    return part;
  }
  TensorFile part{.path = file.path,
                  .files = file.files,
                  .naming = file.naming,
                  .item_count = file.item_count,
                  .notes = file.notes,
                  .skipped = Selection{{selector}, {}}.skipped_in(file),
                  .related_files = file.related_files};
  part.tensors.register_tensor(selector, *tensor);
  return part;
}

TensorFile open_to_pick(const Operand& operand, const OpenOptions& options) {
  try {
    return open(operand.path, options);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::PastLimit || !operand.selector || is_glob(*operand.selector) ||
        !extension_of(operand.path).starts_with(".jsonl")) {
      throw;
    }
  }
  OpenOptions as_table = options;
  as_table.item_form = ItemForm::Tabled;
  TensorFile file = open(operand.path, as_table);
  for (const std::shared_ptr<ItemTable>& table : file.tables) {
    for (const ItemTable::Field& field : table->fields) {
      file.files.front().tensor_count += ItemColumn(field.blocks).size();
    }
  }
  return file;
}

TensorFile open_operand(const Operand& operand, const OpenOptions& options) {
  reject_single_colon(operand.path);
  if (std::optional<TensorFile> file = open_from_top_of_folder(operand, options)) {
    return std::move(*file);
  }
  TensorFile file = open_to_pick(operand, options);
  if (operand.selector) {
    apply_selector(*operand.selector, file);
  }
  return file;
}

TensorFile open_operand_to_judge(const Operand& operand, const OpenOptions& options) {
  TensorFile file = open_operand(operand, options);
  if (operand.selector) {
    require_every_choice({&*operand.selector, 1}, ids_in({&file, 1}), file.path);
  }
  return file;
}

void apply_selection(const Selection& selection, std::span<TensorFile> files) {
  if (selection.keeps_all() || files.empty()) {
    return;
  }
  selection.require_matches(files);
  for (TensorFile& file : files) {
    file.skipped = selection.skipped_in(file);
    keep_selected(file.tensors, selection);
    keep_selected(file.numbers, selection);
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

}  // namespace tenspect
