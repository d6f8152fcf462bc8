#include "commands/stack/item_set.hpp"
#include "commands/stack/dataset_splits.hpp"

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
#include "io/opening_plan.hpp"
#include "io/paths.hpp"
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
    const ReadPlan reads = plan_opening(operands);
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
      if (error.kind() == ErrorKind::NotFound) {
        require_one_split(as_folder(folder).append(kSplitListName));
      }
      throw;
    }
    for (const Skipped& skipped : files.skipped) {
      if (file_name_of(skipped.path) == kSplitListName) {
        require_one_split(skipped.path);
      }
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
    origins_.reserve(operand_count);
    set_.excludes_of_no_field = selection.exclude;
  }

  void add(FileItems file) {
    const std::size_t first_item = origins_.size();
    for (ItemSource& source : file.sources) {
      origins_.append(std::move(source));
    }
    for (auto& [name, block] : file.blocks) {
      std::vector<ItemBlock>& blocks = blocks_[position_of(name)];
      block.shift(first_item);
      if (!blocks.empty() && blocks.back().first_item() == block.first_item() && block.size() > 0) {
        throw Error("the item has two fields of this name", origins_.of(block.first_item()).file,
                    name);
      }
      if (block.size() > 0) {
        blocks.push_back(std::move(block));
      }
    }
    for (auto& [name, value] : file.bad_values) {
      value.item += first_item;
      bad_values_[name].push_back(std::move(value));
    }
    without_numbers_.insert(file.text_fields.begin(), file.text_fields.end());
    match_globs(file.selectable_names);
    for (auto& [name, scales] : file.scaled_fields) {
      set_.fields[position_of(name)].scales = std::move(scales);
    }
    add_notes(std::move(file.notes));
    std::ranges::move(file.skipped, std::back_inserter(set_.skipped));
  }

  [[nodiscard]] ItemSet finish() && {
    require_globs_matched();
    if (origins_.size() == 0 && !set_.fields.empty()) {
      fail(ErrorKind::NotFound, "there is no row to stack");
    }
    settle_fields();
    set_.origins = std::make_shared<const ItemOrigins>(std::move(origins_));
    if (set_.fields.empty()) {
      fail(ErrorKind::NotFound, "there is no tensor to stack{}{}",
           without_numbers_.empty() ? "" : ": " + fields_without_numbers_text(), unread_text("*"));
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
  std::size_t position_of(const std::string& name) {
    const auto [position, is_new] = field_positions_.try_emplace(name, set_.fields.size());
    if (is_new) {
      set_.fields.push_back({name});
      // Most datasets have one field and one item a file; growing by doubling would waste half.
      blocks_.emplace_back().reserve(position->second == 0 ? operand_count_ : 0);
    }
    return position->second;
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
      const auto picks = [&](const std::string& glob) { return picks_name(glob, name); };
      std::erase_if(unmatched_globs_, picks);
      std::erase_if(set_.excludes_of_no_field, picks);
      if (!unmatched_globs_.empty() && selectable_names_.size() < kMostNamesToSuggestFrom) {
        selectable_names_.insert(name);
      }
    }
  }

  /// Why a field that `glob` would pick was not read, if there is one.
  [[nodiscard]] std::string unread_text(const std::string& glob) const {
    const auto part = std::ranges::find_if(set_.skipped, [&](const Skipped& each) {
      return each.content == SkippedContent::Numbers && !each.name.empty() &&
             (picks_name(glob, each.name) || glob_matches("*." + glob, each.name));
    });
    return part == set_.skipped.end()
               ? ""
               : fmt::format("; {}::{}: {}", part->path, excerpt(part->name), part->reason);
  }

  void require_globs_matched() const {
    if (!unmatched_globs_.empty()) {
      const std::string& glob = unmatched_globs_.front();
      const auto nearest =
          nearest_names(glob, {selectable_names_.begin(), selectable_names_.end()});
      fail(ErrorKind::NotFound, "'{}' matches no field{}{}", excerpt(glob),
           nearest.empty() ? "" : " (nearest: " + joined(nearest, ", ") + ")", unread_text(glob));
    }
  }

  /// JSON makes `NAME.0`, `NAME.1`, ... of a ragged list, which is a bad value where other items
  /// have `NAME` itself.
  void find_ragged_lists(const ItemField& field) {
    const auto entries = field_positions_.find(join_name(field.name, "0"));
    if (field.name.empty() || entries == field_positions_.end()) {
      return;
    }
    for (const ItemBlock& block : set_.fields[entries->second].column->blocks()) {
      if (field.column->find(block.first_item()).block == nullptr) {
        bad_values_[field.name].push_back({block.first_item(), "a ragged list"});
      }
    }
  }

  /// `null` is a NaN among numbers, and `[]` is text among lists of words.
  void settle_fields() {
    for (std::size_t number = 0; number < blocks_.size(); ++number) {
      ItemField& field = set_.fields[number];
      if (const auto bad = bad_values_.find(field.name); bad != bad_values_.end()) {
        take_non_finite_values(bad->second, blocks_[number]);
      }
      field.hold(std::move(blocks_[number]));
    }
    for (const ItemField& field : set_.fields) {
      find_ragged_lists(field);
    }
    const std::set<std::string> text_in_tables = without_numbers_;
    for (const auto& [name, values] : bad_values_) {
      if (std::ranges::any_of(values, [](const BadValue& value) { return !value.non_finite; }) ||
          !field_positions_.contains(name)) {
        without_numbers_.insert(name);
      }
    }
    std::erase_if(set_.fields, [&](const ItemField& field) {
      return field.samples.empty() || (without_numbers_.contains(field.name) &&
                                       std::ranges::all_of(field.samples, holds_no_written_number));
    });
    // A field that has numbers in only some items is a mismatch, not something to leave out.
    for (ItemField& field : set_.fields) {
      without_numbers_.erase(field.name);
      field.is_text_elsewhere = text_in_tables.contains(field.name);
      field.bad_values = std::move(bad_values_[field.name]);
      std::ranges::stable_sort(field.bad_values, {}, &BadValue::item);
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
  ItemOrigins origins_;
  /// For each field.
  std::vector<std::vector<ItemBlock>> blocks_;
  std::unordered_map<std::string, std::vector<BadValue>> bad_values_;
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

void ItemField::hold(std::vector<ItemBlock> blocks) {
  column = std::make_shared<const ItemColumn>(std::move(blocks));
  samples.clear();
  for (const std::size_t item : column->first_of_each_form()) {
    samples.push_back(column->tensor(item));
  }
}

bool ItemField::is_ragged() const {
  return std::ranges::any_of(
      samples, [&](const Tensor& sample) { return sample.shape() != samples.front().shape(); });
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
    const ReadPlan reads = plan_opening(operands);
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
