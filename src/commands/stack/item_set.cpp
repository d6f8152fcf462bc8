#include "commands/stack/item_set.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "checkpoint/folder.hpp"
#include "commands/reruns.hpp"
#include "commands/stack/operand_opener.hpp"
#include "commands/stack/text_fields.hpp"
#include "io/store.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

/// Enough to keep every thread busy, and their headers take about a megabyte.
constexpr std::int64_t kFilesOpenedAtOnce = 1024;
constexpr std::size_t kMostItemNotes = 5;
constexpr std::size_t kMostFieldsInNote = 8;
constexpr std::size_t kMostNamesToSuggestFrom = 10'000;

/// Turns operands into the files to open, and sets aside those that an output would replace.
class OperandExpander {
 public:
  OperandExpander(const ItemRules& rules, NamedOutput named_output)
      : rules_(rules), named_output_(named_output) {}

  [[nodiscard]] std::vector<std::string> expand(std::vector<std::string> operands) {
    struct Kind {
      bool is_folder = false;
      const OldOutput* output = nullptr;
    };
    std::vector<Kind> kinds(operands.size());
    parallel_for(std::ssize(operands), [&](std::int64_t i) {
      const EntryStatus status = store_for(operands[i]).stat(operands[i]);
      kinds[i] = {status.kind == EntryKind::Folder,
                  rules_.output ? rules_.output->old_file_with(status.identity) : nullptr};
    });
    std::vector<std::string> expanded;
    expanded.reserve(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const OldOutput* const output = kinds[i].output;
      if (kinds[i].is_folder) {
        append_folder(operands[i], expanded);
      } else if (output != nullptr && named_output_ == NamedOutput::SetAside) {
        set_aside_.try_emplace(output->batch, OutputAmongInputs{*output, true});
      } else {
        expanded.push_back(std::move(operands[i]));
      }
    }
    return expanded;
  }

  /// The folders' notes and skipped files.
  [[nodiscard]] FileItems take_remarks() { return std::move(remarks_); }

  [[nodiscard]] std::vector<OutputAmongInputs> set_aside() const {
    std::vector<OutputAmongInputs> outputs;
    for (const auto& [batch, output] : set_aside_) {
      outputs.push_back(output);
    }
    return outputs;
  }

 private:
  void append_folder(const std::string& folder, std::vector<std::string>& operands) {
    const OldOutput* held_output = nullptr;
    OpenOptions options = rules_.open;
    if (rules_.output && !rules_.output->old_files().empty()) {
      const auto identities = identities_in(folder, options.folder_scope);
      for (const OldOutput& old : rules_.output->old_files()) {
        if (identities.contains(old.identity)) {
          set_aside_[old.batch] = {old, false};
          options.ignored_files.push_back(old.path);
          held_output = &old;
        }
      }
    }
    FolderFiles files;
    try {
      files = tensor_files_in(folder, options);
    } catch (const Error& error) {
      // The folder has no other tensors.
      if (held_output != nullptr && error.kind() != ErrorKind::Cancelled) {
        refuse_to_replace_input(held_output->path);
      }
      throw;
    }
    if (files.is_checkpoint) {
      operands.push_back(folder);
      return;
    }
    std::ranges::move(files.paths, std::back_inserter(operands));
    std::ranges::move(files.notes, std::back_inserter(remarks_.notes));
    std::ranges::move(files.skipped, std::back_inserter(remarks_.skipped));
  }

  const ItemRules& rules_;
  NamedOutput named_output_;
  /// By batch.
  std::map<std::size_t, OutputAmongInputs> set_aside_;
  FileItems remarks_;
};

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
  ItemCollector(const Selection& selection, std::size_t operand_count)
      : unmatched_globs_(selection.only), operand_count_(operand_count) {
    set_.origins.reserve(operand_count);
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
    for (auto& [name, scales] : file.scaled_fields) {
      field_named(name).scales = std::move(scales);
    }
    add_notes(std::move(file.notes));
    std::ranges::move(file.skipped, std::back_inserter(set_.skipped));
  }

  [[nodiscard]] ItemSet finish() && {
    require_globs_matched();
    settle_fields_without_numbers();
    if (set_.fields.empty()) {
      fail(ErrorKind::NotFound, "there is no tensor to stack{}",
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
      set_.fields.push_back({name, {}, {}, {}});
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
      fail(ErrorKind::NotFound, "'{}' matches no field{}", excerpt(glob),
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
    for (ItemField& field : set_.fields) {
      field.is_text_elsewhere = without_numbers_.erase(field.name) > 0;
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
                      NamedOutput named_output) {
  if (operands.empty()) {
    fail(ErrorKind::BadUsage,
         "there are no items to stack (give files, a folder or a list of files)");
  }
  OperandExpander expander(rules, named_output);
  operands = expander.expand(std::move(operands));
  ItemSet items;
  if (!operands.empty()) {
    const PickedName picked_name = picked_name_rule(operands);
    ItemCollector collector(rules.selection, operands.size());
    collector.add(expander.take_remarks());
    const OperandOpener opener(operands, rules.open);
    expect_work(std::ssize(operands), WorkUnit::Files);
    map_then_fold(
        std::ssize(operands),
        [&](std::int64_t i) {
          const Operand operand = parse_operand(std::exchange(operands[i], {}));
          FileItems file = items_of(operand, opener.opened(operand), rules, picked_name);
          finish_work(1, WorkUnit::Files);
          return file;
        },
        [&](FileItems file) { collector.add(std::move(file)); }, kAllWorkers, kFilesOpenedAtOnce);
    items = std::move(collector).finish();
  }
  items.outputs_among_inputs = expander.set_aside();
  return items;
}

}  // namespace tenspect
