#include "formats/arrow/table_listing.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "tensor/stack_plan.hpp"
#include "tensor/storage/generated_integers.hpp"

namespace tenspect {
namespace {

/// With their names, and what a command keeps for each, they take up to 64 MiB.
constexpr std::int64_t kMostItemTensorsListed = 100'000;

void list_tensor(std::string name, const Tensor& tensor, FileIndex& index) {
  if (index.has(name)) {
    throw Error("two tensors have this name", {}, name);
  }
  index.tensors().register_tensor(std::move(name), tensor);
}

/// Items of one shape are stacked. Others follow one another, flat unless they differ only in
/// length, and `NAME.lengths` has their extents: -1 for an item that is not among them.
void list_whole_field(const ItemTable::Field& field, std::size_t item_count, FileIndex& index) {
  const auto column = std::make_shared<const ItemColumn>(field.blocks);
  const std::vector<std::size_t> firsts = column->first_of_each_form();
  const bool is_regular = firsts.size() == 1 && column->size() == item_count;
  const auto inner_of = [](const Shape& shape) {
    return Shape(shape.begin() + (shape.empty() ? 0 : 1), shape.end());
  };
  const Tensor first = column->tensor(firsts.front());
  Shape shape = is_regular ? first.shape() : inner_of(first.shape());
  std::int64_t rank = 1;
  for (const std::size_t item : firsts) {
    const Shape own = column->tensor(item).shape();
    rank = std::max(rank, std::ssize(own));
    if (!is_regular && (inner_of(own) != shape || std::ranges::count(shape, 0) > 0)) {
      shape.clear();
    }
  }
  shape.insert(shape.begin(), -1);
  std::vector<Tensor> parts;
  for (const ItemBlock& block : column->blocks()) {
    parts.push_back(is_regular ? block.values() : block.values().reshaped(shape));
  }
  const auto provenance = std::make_shared<const Provenance>(first.provenance());
  const auto list = [&](std::string name, const Tensor& tensor) {
    list_tensor(std::move(name),
                {tensor.dtype(), tensor.layout(), tensor.handle(), tensor.location(), provenance},
                index);
  };
  list(field.name, stack_items(ItemList::of(std::move(parts)), TensorLocation::Host,
                               {.joining = Joining::ExistingAxis})
                       .tensor);
  if (is_regular) {
    return;
  }
  Shape lengths_shape{static_cast<std::int64_t>(item_count), rank};
  lengths_shape.resize(rank > 1 ? 2 : 1);
  list(field.name + ".lengths",
       generated_integers(std::move(lengths_shape), [column, rank](std::int64_t position) {
         const ItemRun run = column->find(position / rank);
         const auto axis = static_cast<std::size_t>(position % rank);
         return run.block == nullptr       ? -1
                : axis == 0                ? run.block->length(run.row)
                : axis < run.block->rank() ? run.block->extent(run.row, axis)
                                           : 0;
       }));
}

}  // namespace

void list_table(const std::shared_ptr<ItemTable>& table, std::size_t item_count, FileIndex& index) {
  if (item_count * table->fields.size() > kMostItemTensorsListed) {
    for (const ItemTable::Field& field : table->fields) {
      list_whole_field(field, item_count, index);
    }
    index.add_note(fmt::format(
        "its {} items are too many to list, so each column is one tensor; FILE::{} picks an item's",
        count_text(static_cast<std::int64_t>(item_count)),
        table->name_of(0, table->fields.front().name)));
    table->is_listed_whole = true;
    index.add_table(table);
    return;
  }
  std::vector<ItemColumn> columns;
  columns.reserve(table->fields.size());
  for (const ItemTable::Field& field : table->fields) {
    columns.emplace_back(field.blocks);
  }
  for (std::size_t item = 0; !columns.empty() && item < item_count; ++item) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (const ItemRun run = columns[i].find(item); run.block != nullptr) {
        list_tensor(table->name_of(item, table->fields[i].name),
                    listed_item(run.block->tensor(run.row)), index);
      }
    }
  }
}

}  // namespace tenspect
