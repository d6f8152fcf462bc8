#include "commands/check/table_items.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "base/fail.hpp"
#include "base/glob_choices.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "commands/check/value_rules.hpp"
#include "io/paths.hpp"
#include "runtime/parallel.hpp"
#include "tensor/item_column.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

/// Each takes a kilobyte as a tensor and a failure.
constexpr std::int64_t kMostFailingItemsNamed = 100'000;

/// Names are matched against a spec this many at a time, which take a few megabytes.
constexpr std::size_t kItemsMatchedAtOnce = 32'768;

using RuleSet = std::vector<const CheckRules*>;
/// Items that are alike in their rule set's number, their dtype and their shape.
using ItemKind = std::tuple<std::uint32_t, DType, Shape>;

/// One field of a table, while it is sifted.
struct SiftedField {
  const ItemTable* table;
  std::string name;
  ItemColumn column;
  /// By item: it has the field, is selected, and is not among the file's tensors.
  std::vector<bool> is_pending;
  /// By item: the number of its rule set. Empty without a spec, when all have the first.
  std::vector<std::uint32_t> rule_sets;
  /// The name of the first selected item of each kind.
  std::map<ItemKind, std::string> examples;

  [[nodiscard]] std::uint32_t rule_set_of(std::size_t item) const {
    return rule_sets.empty() ? 0 : rule_sets[item];
  }

  [[nodiscard]] ItemKind kind_of_item(std::size_t item) const {
    const ItemRun run = column.find(item);
    return {rule_set_of(item), run.block->values().dtype(), run.block->shape(run.row)};
  }
};

CheckPlan without_value_rules(CheckPlan plan) {
  const auto drop = [](CheckRules& rules) {
    rules.is_finite = false;
    rules.min = rules.max = std::nullopt;
  };
  drop(plan.common);
  for (SpecEntry& entry : plan.spec.entries) {
    drop(entry.rules);
  }
  return plan;
}

class TableSifter {
 public:
  TableSifter(TensorFile& file, const CheckPlan& plan)
      : file_(file),
        plan_(plan),
        structure_(without_value_rules(plan)),
        has_structure_rules_(!structure_.common.empty() || structure_.spec.has_rule()),
        choices_(plan.selection.only.begin(), plan.selection.only.end()) {}

  void sift(CheckResult& result) && {
    std::vector<SiftedField> fields;
    for (const std::shared_ptr<ItemTable>& table : file_.tables) {
      for (const ItemTable::Field& field : table->fields) {
        name_examples(
            fields.emplace_back(SiftedField{table.get(), field.name, ItemColumn(field.blocks)}));
      }
    }
    if (has_structure_rules_) {
      name_odd_structures(fields);
    }
    name_odd_values(fields);
    for (const SiftedField& field : fields) {
      result.tensor_count += std::count(field.is_pending.begin(), field.is_pending.end(), true);
    }
    if (room_ < 0) {
      result.notes.push_back(fmt::format("{}: more of its items fail than the {} that are listed",
                                         file_.path, count_text(kMostFailingItemsNamed)));
    }
  }

 private:
  std::string name(SiftedField& field, std::size_t item) {
    const Tensor tensor = field.column.tensor(item);
    std::string name = field.table->name_of(item, field.name);
    while (file_.tensors.get(name) != nullptr) {
      name = join_name(file_name_of(tensor.provenance().file), name);
    }
    file_.tensors.register_tensor(name, tensor);
    field.is_pending[item] = false;
    return name;
  }

  void name_failing(SiftedField& field, std::size_t item) {
    if (field.is_pending[item] && --room_ >= 0) {
      name(field, item);
    }
  }

  /// Returns the items that have a new set or are the first match of a choice in a key's braces.
  /// The first match of each key is among them.
  std::set<std::size_t> assign_rule_sets(SiftedField& field) {
    std::set<std::size_t> firsts;
    field.rule_sets.resize(plan_.spec.entries.empty() ? 0 : field.is_pending.size());
    for (std::size_t next = 0; next < field.rule_sets.size();) {
      std::vector<std::size_t> items;
      std::vector<std::string> names;
      for (; next < field.rule_sets.size() && items.size() < kItemsMatchedAtOnce; ++next) {
        if (field.column.find(next).block != nullptr) {
          items.push_back(next);
          names.push_back(field.table->name_of(next, field.name));
        }
      }
      const std::vector<std::vector<std::size_t>> matches = match_spec_keys(plan_.spec, names);
      for (std::size_t entry = 0; entry < matches.size(); ++entry) {
        const std::string& key = plan_.spec.entries[entry].glob;
        for (const std::size_t place : matches[entry]) {
          if (key.find('{') != std::string::npos &&
              key_choices_.try_emplace(entry, key).first->second.add(names[place])) {
            firsts.insert(items[place]);
          }
          std::uint32_t& number = field.rule_sets[items[place]];
          const auto [longer, is_new] = longer_sets_.try_emplace(
              {number, entry}, static_cast<std::uint32_t>(rule_sets_.size()));
          if (is_new) {
            rule_sets_.push_back(RuleSet(rule_sets_[number]));
            rule_sets_.back().push_back(&plan_.spec.entries[entry].rules);
            firsts.insert(items[place]);
          }
          number = longer->second;
        }
      }
    }
    return firsts;
  }

  /// Also names the first item, and the first that each glob of the selection or the spec matches.
  void name_examples(SiftedField& field) {
    for (const ItemBlock& block : field.column.blocks()) {
      field.is_pending.resize(std::max(field.is_pending.size(), block.item(block.size() - 1) + 1));
    }
    const std::set<std::size_t> first_matches = assign_rule_sets(field);
    ItemRun last;
    std::uint32_t last_rule_set = 0;
    for (std::size_t item = 0; item < field.is_pending.size(); ++item) {
      const ItemRun run = field.column.find(item);
      if (run.block == nullptr) {
        continue;
      }
      bool is_named =
          item == field.column.blocks().front().first_item() || first_matches.contains(item);
      field.is_pending[item] = true;
      if (!plan_.selection.keeps_all()) {
        const std::string own = field.table->name_of(item, field.name);
        field.is_pending[item] = plan_.selection.keeps(own);
        for (GlobChoices& glob : choices_) {
          is_named |= glob.add(own);
        }
      }
      if (field.is_pending[item] && has_structure_rules_ &&
          (run.block != last.block || run.block->length(run.row) != last.block->length(last.row) ||
           field.rule_set_of(item) != last_rule_set)) {
        last = run;
        last_rule_set = field.rule_set_of(item);
        if (const auto [example, is_new] = field.examples.try_emplace(field.kind_of_item(item));
            is_new) {
          example->second = name(field, item);
          continue;
        }
      }
      if (is_named) {
        name(field, item);
      }
    }
  }

  /// An item fails where its example does.
  void name_odd_structures(std::vector<SiftedField>& fields) {
    CheckResult trial;
    apply_rules({&file_, 1}, structure_, nullptr, trial);
    std::set<std::string> failed;
    for (const CheckFailure& failure : trial.failures) {
      failed.insert(failure.name);
    }
    for (SiftedField& field : fields) {
      std::erase_if(field.examples,
                    [&](const auto& each) { return !failed.contains(each.second); });
      for (std::size_t item = 0;
           !field.examples.empty() && room_ >= 0 && item < field.is_pending.size(); ++item) {
        if (field.is_pending[item] && field.examples.contains(field.kind_of_item(item))) {
          name_failing(field, item);
        }
      }
    }
  }

  /// The rules on values of any pending item among the rows.
  [[nodiscard]] RuleSet value_rules_in(const SiftedField& field, const ItemRun& run) const {
    std::set<std::uint32_t> numbers;
    for (std::size_t row = run.row; row < run.row + run.count; ++row) {
      if (const std::size_t item = run.block->item(row); field.is_pending[item]) {
        numbers.insert(field.rule_set_of(item));
        if (field.rule_sets.empty()) {
          break;
        }
      }
    }
    RuleSet rules;
    for (const std::uint32_t number : numbers) {
      std::ranges::copy_if(rule_sets_[number], std::back_inserter(rules),
                           &CheckRules::needs_values);
    }
    return rules;
  }

  /// Whether some row breaks a rule of one of them. For a single row, that means it fails.
  [[nodiscard]] bool may_fail(const SiftedField& field, const ItemRun& run) const {
    const RuleSet rules = value_rules_in(field, run);
    try {
      return !rules.empty() && !check_values(run.block->part(run.row, run.count), rules).empty();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) {
        throw;
      }
      return true;
    }
  }

  /// Bisects rows that `may_fail`.
  void name_odd_rows(SiftedField& field, const ItemRun& run) {
    if (run.count == 1) {
      name_failing(field, run.block->item(run.row));
      return;
    }
    const std::size_t half = run.count / 2;
    for (const ItemRun part : {ItemRun{run.block, run.row, half},
                               ItemRun{run.block, run.row + half, run.count - half}}) {
      if (room_ >= 0 && may_fail(field, part)) {
        name_odd_rows(field, part);
      }
    }
  }

  void name_odd_values(std::vector<SiftedField>& fields) {
    std::vector<std::pair<SiftedField*, ItemRun>> blocks;
    std::vector<std::int64_t> costs;
    for (SiftedField& field : fields) {
      for (const ItemBlock& block : field.column.blocks()) {
        if (const ItemRun run{&block, 0, block.size()}; !value_rules_in(field, run).empty()) {
          blocks.emplace_back(&field, run);
          costs.push_back(pass_cost(block.values()));
        }
      }
    }
    const auto announce = [&](std::size_t i, ReadPlan& plan) {
      prefetch(blocks[i].second.block->values(), plan);
    };
    parallel_passes(costs, announce, [&](std::size_t i) {
      auto& [field, run] = blocks[i];
      run.count = may_fail(*field, run) ? run.count : 0;
    });
    for (const auto& [field, run] : blocks) {
      if (run.count > 0) {
        name_odd_rows(*field, run);
      }
    }
  }

  TensorFile& file_;
  const CheckPlan& plan_;
  /// The plan without its rules on values.
  CheckPlan structure_;
  bool has_structure_rules_;
  /// The common rules, and then those of some entries of the spec.
  std::vector<RuleSet> rule_sets_{{&plan_.common}};
  /// The number of a rule set with one more entry.
  std::map<std::pair<std::uint32_t, std::size_t>, std::uint32_t> longer_sets_;
  /// Of the selection, and of the keys with braces by their entries.
  std::vector<GlobChoices> choices_;
  std::map<std::size_t, GlobChoices> key_choices_;
  /// For failing items; negative once one was left out.
  std::int64_t room_ = kMostFailingItemsNamed;
};

}  // namespace

void sift_table_items(TensorFile& file, const CheckPlan& plan, CheckResult& result) {
  std::erase_if(file.tables, [](const auto& table) { return table->is_listed_whole; });
  if (!file.tables.empty()) {
    TableSifter(file, plan).sift(result);
    file.tables.clear();
  }
}

}  // namespace tenspect
