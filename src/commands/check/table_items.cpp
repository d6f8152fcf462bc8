#include "commands/check/table_items.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "base/fail.hpp"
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

/// One field of a table, while it is sifted.
struct SiftedField {
  const ItemTable* table;
  std::string name;
  ItemColumn column;
  /// By item: it has the field, is selected, and is not among the file's tensors.
  std::vector<bool> is_pending;
  /// The name of the first selected item of each dtype and shape.
  std::map<std::pair<DType, Shape>, std::string> examples;
};

std::pair<DType, Shape> form_of(const ItemRun& run) {
  return {run.block->values().dtype(), run.block->shape(run.row)};
}

class TableSifter {
 public:
  TableSifter(TensorFile& file, const CheckPlan& plan)
      : file_(file), plan_(plan), structure_(plan), unmatched_globs_(plan.selection.only) {
    structure_.common.is_finite = false;
    structure_.common.min = structure_.common.max = std::nullopt;
  }

  void sift(CheckResult& result) && {
    std::vector<SiftedField> fields;
    for (const std::shared_ptr<ItemTable>& table : file_.tables) {
      for (const ItemTable::Field& field : table->fields) {
        name_examples(
            fields.emplace_back(SiftedField{table.get(), field.name, ItemColumn(field.blocks)}));
      }
    }
    if (!structure_.common.empty()) {
      name_odd_structures(fields);
    }
    if (plan_.common.needs_values()) {
      name_odd_values(fields);
    }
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

  /// Also names the first item, and the first that each glob of the selection matches.
  void name_examples(SiftedField& field) {
    for (const ItemBlock& block : field.column.blocks()) {
      field.is_pending.resize(std::max(field.is_pending.size(), block.item(block.size() - 1) + 1));
    }
    ItemRun last;
    for (std::size_t item = 0; item < field.is_pending.size(); ++item) {
      const ItemRun run = field.column.find(item);
      if (run.block == nullptr) {
        continue;
      }
      bool is_named = item == field.column.blocks().front().first_item();
      field.is_pending[item] = true;
      if (!plan_.selection.keeps_all()) {
        const std::string own = field.table->name_of(item, field.name);
        field.is_pending[item] = plan_.selection.keeps(own);
        is_named |= std::erase_if(unmatched_globs_, [&](const std::string& glob) {
                      return picks_name(glob, own);
                    }) > 0;
      }
      if (field.is_pending[item] && !structure_.common.empty() &&
          (run.block != last.block || run.block->length(run.row) != last.block->length(last.row))) {
        last = run;
        if (const auto [example, is_new] = field.examples.try_emplace(form_of(run)); is_new) {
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
        if (field.is_pending[item] && field.examples.contains(form_of(field.column.find(item)))) {
          name_failing(field, item);
        }
      }
    }
  }

  /// Whether a pending item is among the rows, and their values do not all pass.
  [[nodiscard]] bool may_fail(const SiftedField& field, const ItemRun& run) const {
    std::size_t row = run.row;
    while (row < run.row + run.count && !field.is_pending[run.block->item(row)]) {
      ++row;
    }
    try {
      return row < run.row + run.count &&
             !check_values(run.block->part(run.row, run.count), std::array{&plan_.common}).empty();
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
        blocks.emplace_back(&field, ItemRun{&block, 0, block.size()});
        costs.push_back(pass_cost(block.values()));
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
  std::vector<std::string> unmatched_globs_;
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
