#pragma once

#include <cstddef>
#include <memory>

#include "formats/file_index.hpp"
#include "tensor/item_column.hpp"

namespace tenspect {

/// Lists a table's tensors as `ItemForm::Named` asks: each field of each item, or where those would
/// not fit in flat memory, each field of all items as one tensor.
void list_table(const std::shared_ptr<ItemTable>& table, std::size_t item_count, FileIndex& index);

}  // namespace tenspect
