#include "tensor/item_column.hpp"

#include <functional>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/names.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/storage/saved_storage.hpp"

namespace tenspect {

ItemBlock ItemBlock::whole(Tensor values, std::size_t item) {
  ItemBlock block(std::move(values), item);
  block.is_whole_ = true;
  return block;
}

ItemBlock ItemBlock::rows(Tensor values, std::size_t first_item) {
  return {std::move(values), first_item};
}

ItemBlock ItemBlock::segments(const Tensor& values, Positions starts, std::size_t first_item) {
  const std::int64_t length = (*starts)[1];
  const auto is_other_length = [&](std::uint32_t start, std::uint32_t end) {
    return end - start != length;
  };
  if (std::adjacent_find(starts->begin(), starts->end(), is_other_length) != starts->end()) {
    ItemBlock block(values, first_item);
    block.starts_ = std::move(starts);
    return block;
  }
  Shape shape = values.shape();
  Strides strides = values.layout().strides();
  shape[0] = length;
  shape.insert(shape.begin(), std::ssize(*starts) - 1);
  strides.insert(strides.begin(), length * strides[0]);
  return rows(values.with_layout({std::move(shape), std::move(strides), values.layout().offset()}),
              first_item);
}

void ItemBlock::scatter(std::vector<std::uint32_t> offsets) {
  if (offsets.back() >= offsets.size()) {
    offsets.shrink_to_fit();
    offsets_ = std::make_shared<const std::vector<std::uint32_t>>(std::move(offsets));
  }
}

void ItemBlock::share_starts(Positions& last) {
  if (starts_) {
    starts_ = last = last && *last == *starts_ ? last : starts_;
  }
}

ItemBlock ItemBlock::with_values(Tensor values) const {
  ItemBlock block = *this;
  block.values_ = std::move(values);
  return block;
}

ItemBlock ItemBlock::emptied(const Shape& shape) const {
  Shape extents = shape;
  extents.insert(extents.begin(), row_axes(), static_cast<std::int64_t>(size()));
  Provenance provenance = values_.provenance();
  provenance.dtype_basis = DTypeBasis::Inferred;
  return with_values({values_.dtype(), Layout::contiguous(std::move(extents)), values_.handle(),
                      values_.location(),
                      std::make_shared<const Provenance>(std::move(provenance))});
}

std::size_t ItemBlock::size() const {
  return is_whole_ ? 1
         : starts_ ? starts_->size() - 1
                   : static_cast<std::size_t>(values_.shape()[0]);
}

std::size_t ItemBlock::row_from(std::size_t item) const {
  const std::size_t offset = item - first_item_;
  return offsets_ ? std::lower_bound(offsets_->begin(), offsets_->end(), offset) - offsets_->begin()
                  : offset;
}

std::int64_t ItemBlock::inner_count() const {
  std::int64_t count = values_.element_count() > 0 ? 1 : 0;
  for (std::size_t axis = 1; axis < rank(); ++axis) {
    count *= extent(0, axis);
  }
  return count;
}

Shape ItemBlock::shape(std::size_t row) const {
  Shape shape(rank());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = extent(row, axis);
  }
  return shape;
}

Tensor ItemBlock::tensor(std::size_t row) const {
  return row_axes() == 0
             ? part(row, 1)
             : values_.with_layout(values_.layout().selected(0, static_cast<std::int64_t>(row)));
}

Tensor ItemBlock::part(std::size_t row, std::size_t count) const {
  if (is_whole_) {
    return values_;
  }
  const std::int64_t extent = start(row + count) - start(row);
  return values_.with_layout(values_.layout().sliced(0, extent == 0 ? 0 : start(row), extent));
}

ItemColumn::ItemColumn(std::vector<ItemBlock> blocks) : blocks_(std::move(blocks)) {
  std::erase_if(blocks_, [](const ItemBlock& block) { return block.size() == 0; });
  if (!std::ranges::is_sorted(blocks_, {}, &ItemBlock::first_item)) {
    std::ranges::sort(blocks_, {}, &ItemBlock::first_item);
  }
  bool do_interleave = false;
  std::size_t end = 0;
  for (const ItemBlock& block : blocks_) {
    do_interleave = do_interleave || block.first_item() < end;
    end = std::max(end, block.item(block.size() - 1) + 1);
    size_ += block.size();
  }
  block_numbers_.resize(do_interleave ? end : 0);
  for (std::uint32_t number = 0; do_interleave && number < blocks_.size(); ++number) {
    for (std::size_t row = 0; row < blocks_[number].size(); ++row) {
      block_numbers_[blocks_[number].item(row)] = number;
    }
  }
}

ItemRun ItemColumn::find(std::size_t item) const {
  // A folder has a block for each item.
  if (item < blocks_.size() && blocks_[item].first_item() == item) {
    return {&blocks_[item]};
  }
  const std::size_t next =
      item < block_numbers_.size()
          ? block_numbers_[item] + 1
          : std::ranges::upper_bound(blocks_, item, {}, &ItemBlock::first_item) - blocks_.begin();
  if (next == 0 || item < blocks_[next - 1].first_item()) {
    return {};
  }
  const ItemBlock& block = blocks_[next - 1];
  const std::size_t row = block.row_from(item);
  return row < block.size() && block.item(row) == item ? ItemRun{&block, row} : ItemRun{};
}

Tensor ItemColumn::tensor(std::size_t item) const {
  const ItemRun run = find(item);
  return run.block->tensor(run.row);
}

std::vector<std::size_t> ItemColumn::first_of_each_form() const {
  // All but the length, and for each length its first item.
  using Form = std::tuple<DType, DTypeBasis, Shape>;
  std::map<Form, std::unordered_map<std::int64_t, std::size_t>> forms;
  const Tensor* last_whole = nullptr;
  for (const ItemBlock& block : blocks_) {
    const Tensor& values = block.values();
    const Tensor* const last = std::exchange(last_whole, block.is_whole() ? &values : nullptr);
    if (last != nullptr && block.is_whole() && last->shape() == values.shape() &&
        last->dtype() == values.dtype() &&
        last->provenance().dtype_basis == values.provenance().dtype_basis) {
      continue;
    }
    Shape inner = block.shape(0);
    std::fill_n(inner.begin(), inner.empty() ? 0 : 1, 0);
    auto& firsts = forms[{values.dtype(), values.provenance().dtype_basis, std::move(inner)}];
    const std::size_t rows = block.is_ragged() ? block.size() : 1;
    for (std::size_t row = 0; row < rows; ++row) {
      std::size_t& first = firsts.try_emplace(block.length(row), block.item(row)).first->second;
      first = std::min(first, block.item(row));
    }
  }
  std::vector<std::size_t> items;
  for (const auto& [form, firsts] : forms) {
    for (const auto& [length, item] : firsts) {
      items.push_back(item);
    }
  }
  std::ranges::sort(items);
  return items;
}

ItemList ItemList::of(std::vector<Tensor> tensors) {
  std::vector<ItemBlock> blocks;
  blocks.reserve(tensors.size());
  for (Tensor& tensor : tensors) {
    blocks.push_back(ItemBlock::whole(std::move(tensor), blocks.size()));
  }
  return {std::make_shared<const ItemColumn>(std::move(blocks)), nullptr, 0, tensors.size()};
}

ItemRun ItemList::run_at(std::size_t position, std::size_t end) const {
  ItemRun run = at(position);
  const std::size_t most = std::min(end - position, run.block->size() - run.row);
  if (!order && !run.block->is_scattered()) {
    run.count = most;
  }
  while (run.count < most && item(position + run.count) == run.block->item(run.row + run.count)) {
    ++run.count;
  }
  return run;
}

Tensor listed_item(const Tensor& item) {
  const ByteRange* const block = saved_bytes_of(item);
  if (block == nullptr) {
    return item.layout().is_contiguous() ? item.row_major_copy() : item;
  }
  const Layout& layout = item.layout();
  const std::int64_t first = layout.storage_begin();
  const auto width = static_cast<std::int64_t>(unpacked_width(item.dtype()));
  ByteRange own{block->source, block->offset_bytes + first * width,
                (layout.storage_end() - first) * width};
  return {item.dtype(), Layout::strided(layout.shape(), layout.strides()),
          Existing{saved_storage(item.dtype(), std::move(own))}, item.location(),
          std::make_shared<const Provenance>(item.provenance())};
}

std::string ItemTable::name_of(std::size_t item, const std::string& field) const {
  return join_name(join_name(prefix, std::to_string(item)), field);
}

}  // namespace tenspect
