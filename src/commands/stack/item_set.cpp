#include "commands/stack/item_set.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "checkpoint/checkpoint_folder.hpp"
#include "checkpoint/folder.hpp"
#include "commands/stack/operand_opener.hpp"
#include "commands/stack/text_fields.hpp"
#include "io/paths.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kFilesOpenedAtOnce = 1024;
constexpr std::size_t kMostItemNotes = 5;
constexpr std::size_t kMostFieldsInNote = 8;
constexpr std::size_t kMostNamesToSuggestFrom = 10'000;

/// A checkpoint's folder stays one operand.
void append_folder_files(const std::string& folder, const ItemRules& rules,
                         std::vector<std::string>& operands, std::vector<std::string>& notes) {
  const FolderListing listing = list_folder(folder);
  if (has_checkpoint(listing.files)) {
    operands.push_back(folder);
    return;
  }
  FolderFiles files = tensor_files_among(folder, listing, rules.open);
  std::move(files.notes.begin(), files.notes.end(), std::back_inserter(notes));
  const auto set_aside = std::erase_if(files.paths, [&](const std::string& path) {
    return rules.output && rules.output->is_earlier_output(path);
  });
  if (files.paths.empty()) {
    throw Error("holds no tensor file but those that -o names", folder);
  }
  if (set_aside > 0 && rules.output->batching() == Batching::Numbered) {
    notes.push_back(fmt::format("{}: left out {} that -o names", folder,
                                count_text(static_cast<std::int64_t>(set_aside), "file")));
  }
  std::move(files.paths.begin(), files.paths.end(), std::back_inserter(operands));
}

std::vector<std::string> with_folders_expanded(std::vector<std::string> operands,
                                               const ItemRules& rules,
                                               std::vector<std::string>& notes) {
  std::vector<char> folder_marks(operands.size());
  parallel_for(std::ssize(operands),
               [&](std::int64_t i) { folder_marks[i] = is_folder(operands[i]) ? 1 : 0; });
  std::vector<std::string> expanded;
  expanded.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (folder_marks[i] != 0) {
      append_folder_files(operands[i], rules, expanded, notes);
    } else {
      expanded.push_back(std::move(operands[i]));
    }
  }
  return expanded;
}

/// `a::x b::x` stacks into `x`, but `m::a m::b` has no name to keep.
PickedName picked_name_rule(const std::vector<std::string>& operands) {
  const auto selector = parse_operand(operands.front()).selector;
  const bool is_shared =
      selector && std::all_of(operands.begin(), operands.end(), [&](const std::string& operand) {
        return operand.ends_with("::" + *selector);
      });
  return is_shared ? PickedName::Kept : PickedName::Dropped;
}

/// Appends each operand's items to one set.
class ItemCollector {
 public:
  ItemCollector(const Selection& selection, std::size_t operand_count,
                std::vector<std::string> notes)
      : unmatched_globs_(selection.only), operand_count_(operand_count) {
    set_.origins.reserve(operand_count);
    add_notes(std::move(notes));
  }

  void add(FileItems file) {
    const std::size_t first_item = set_.origins.size();
    std::move(file.origins.begin(), file.origins.end(), std::back_inserter(set_.origins));
    for (FieldValue& value : file.values) {
      ItemField& field = field_named(value.field);
      if (!field.items.empty() && field.items.back() == first_item + value.item) {
        throw Error("the item has two fields of this name", set_.origins.back().file, field.name);
      }
      field.items.push_back(first_item + value.item);
      field.tensors.push_back(std::move(value.tensor));
    }
    for (FieldValue& value : file.non_finite_values) {
      value.item += first_item;
      non_finite_values_[value.field].push_back(std::move(value));
    }
    without_numbers_.insert(file.fields_without_numbers.begin(), file.fields_without_numbers.end());
    match_globs(file.selectable_names);
    add_notes(std::move(file.notes));
  }

  [[nodiscard]] ItemSet finish() && {
    require_globs_matched();
    settle_fields_without_numbers();
    if (set_.fields.empty()) {
      fail("there is no tensor to stack{}",
           without_numbers_.empty() ? "" : ": " + fields_without_numbers_text());
    }
    if (unshown_notes_ > 0) {
      set_.notes.push_back("and " + count_text(unshown_notes_, "more note"));
    }
    if (!without_numbers_.empty()) {
      set_.notes.push_back(fields_without_numbers_text());
    }
    return std::move(set_);
  }

 private:
  ItemField& field_named(const std::string& name) {
    const auto [position, is_new] = field_positions_.try_emplace(name, set_.fields.size());
    if (is_new) {
      set_.fields.push_back({name, {}, {}});
    }
    ItemField& field = set_.fields[position->second];
    // Most datasets have one field and one item a file; growing by doubling would waste half.
    if (is_new && position->second == 0) {
      field.items.reserve(operand_count_);
      field.tensors.reserve(operand_count_);
    }
    return field;
  }

  void add_notes(std::vector<std::string> notes) {
    for (std::string& note : notes) {
      if (std::find(set_.notes.begin(), set_.notes.end(), note) != set_.notes.end()) {
        continue;
      }
      if (set_.notes.size() < kMostItemNotes) {
        set_.notes.push_back(std::move(note));
      } else {
        ++unshown_notes_;
      }
    }
  }

  void match_globs(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      std::erase_if(unmatched_globs_,
                    [&](const std::string& glob) { return picks_name(glob, name); });
      if (!unmatched_globs_.empty() && selectable_names_.size() < kMostNamesToSuggestFrom) {
        selectable_names_.insert(name);
      }
    }
  }

  void require_globs_matched() const {
    if (!unmatched_globs_.empty()) {
      const std::string& glob = unmatched_globs_.front();
      const auto nearest =
          nearest_names(glob, {selectable_names_.begin(), selectable_names_.end()});
      fail("--only '{}' matches no field{}", excerpt(glob),
           nearest.empty() ? "" : " (nearest: " + joined(nearest, ", ") + ")");
    }
  }

  /// `null` is a NaN among numbers, and `[]` is text among lists of words.
  void settle_fields_without_numbers() {
    for (auto& [name, values] : non_finite_values_) {
      const auto position = field_positions_.find(name);
      if (position == field_positions_.end()) {
        without_numbers_.insert(name);
      } else {
        merge_non_finite_values(set_.fields[position->second], std::move(values));
      }
    }
    std::erase_if(set_.fields, [&](const ItemField& field) {
      return without_numbers_.contains(field.name) &&
             std::all_of(field.tensors.begin(), field.tensors.end(), holds_no_written_number);
    });
    // A field that has numbers in only some items is a mismatch, not something to leave out.
    for (const ItemField& field : set_.fields) {
      without_numbers_.erase(field.name);
    }
  }

  [[nodiscard]] std::string fields_without_numbers_text() const {
    std::vector<std::string> names;
    for (const std::string& name : without_numbers_) {
      if (names.size() == kMostFieldsInNote) {
        names.emplace_back("...");
        break;
      }
      names.push_back(name.empty() ? "(unnamed)" : excerpt(name));
    }
    return fmt::format("left out {} without a tensor of numbers: {}",
                       count_text(std::ssize(without_numbers_), "field"), joined(names, ", "));
  }

  ItemSet set_;
  std::unordered_map<std::string, std::size_t> field_positions_;
  std::unordered_map<std::string, std::vector<FieldValue>> non_finite_values_;
  std::set<std::string> without_numbers_;
  std::vector<std::string> unmatched_globs_;
  std::set<std::string> selectable_names_;
  std::size_t operand_count_;
  std::int64_t unshown_notes_ = 0;
};

}  // namespace

std::string ItemField::stacked_name() const {
  return name.empty() ? std::string(kUnnamedFieldName) : name;
}

ItemOrigin ItemSet::origin_of(const ItemField& field, std::size_t row) const {
  return origin_of_field(origins[field.items[row]], field.name);
}

ItemOrigin origin_of_field(const ItemOrigin& item, const std::string& field) {
  return {item.file, join_name(item.name, field)};
}

ItemSet collect_items(std::vector<std::string> operands, const ItemRules& rules,
                      FileCounter& counter) {
  if (operands.empty()) {
    fail("there are no items to stack (give files, a folder or --files-from LIST)");
  }
  std::vector<std::string> notes;
  operands = with_folders_expanded(std::move(operands), rules, notes);
  const PickedName picked_name = picked_name_rule(operands);
  ItemCollector collector(rules.selection, operands.size(), std::move(notes));
  const OperandOpener opener(operands, rules.open);
  counter.expected = std::ssize(operands);
  map_then_fold(
      std::ssize(operands),
      [&](std::int64_t i) {
        const Operand operand = parse_operand(std::exchange(operands[i], {}));
        FileItems items = items_of(operand, opener.opened(operand), rules, picked_name);
        ++counter.done;
        return items;
      },
      [&](FileItems file) { collector.add(std::move(file)); }, kAllWorkers, kFilesOpenedAtOnce);
  return std::move(collector).finish();
}

}  // namespace tenspect
