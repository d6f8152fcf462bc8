#include "tensor/storage/stack_storage.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "kernels/encode.hpp"
#include "kernels/strided_copy.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/chunk_tiling.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/computed_storage.hpp"

namespace tenspect {
namespace {

/// Items that must be interleaved are read in groups that fit the second-level cache. A group may
/// grow to a core's share of the third level, where it takes that to fill a cache line of output.
constexpr std::int64_t kStackGroupBytes = 256 * kKiB;
constexpr std::int64_t kLargestStackGroupBytes = 2 * kMiB;
constexpr std::int64_t kStackLineBytes = 64;
/// A read shorter than this costs less than finding and reopening its item.
constexpr std::int64_t kShortItemRunElements = 1024;
/// A sequential item up to this size is mostly read in one piece, so any thread may take it.
constexpr std::int64_t kSmallSequentialItemBytes = kMiB;
/// Rows that are read together and then moved to their slots stay in the second-level cache.
constexpr std::int64_t kRowRunBytes = 256 * kKiB;
/// More than the misses that a core can have under way.
constexpr std::size_t kRunsTogether = 32;

struct RowRun {
  ItemRun rows;
  std::int64_t element_count = 0;
};

/// Puts each item in its slot and fills the rest; a subclass says what an item holds.
class SlottedStorage : public ComputedStorage {
 public:
  SlottedStorage(DType dtype, std::shared_ptr<const StackPlan> plan, std::vector<std::byte> filler)
      : ComputedStorage(dtype, plan->shape()), plan_(std::move(plan)), filler_(std::move(filler)) {}

 protected:
  [[nodiscard]] const StackPlan& plan() const { return *plan_; }

  /// `part` of an item's `values`, in the item's own axes.
  [[nodiscard]] Box in_item(const Box& part, const Box& values) const {
    Box box = box_relative_to(part, values.start);
    if (plan_->joining() == Joining::NewAxis) {
      const auto axis = static_cast<std::ptrdiff_t>(plan_->axis());
      box.start.erase(box.start.begin() + axis);
      box.extent.erase(box.extent.begin() + axis);
    }
    return box;
  }

 private:
  /// As `read_box`; `box` is in the item's own axes.
  virtual void read_item(std::size_t item, const Box& box, std::byte* out) const = 0;
  /// Writes all the elements of the runs' items, one item after another. False if that fails.
  [[nodiscard]] virtual bool read_runs(std::span<const RowRun> runs, std::byte* out) const = 0;

  void fill(const Box& box, std::byte* out) const final {
    const std::size_t axis = plan_->axis();
    const std::int64_t end = box.start[axis] + box.extent[axis];
    const Layout whole = Layout::contiguous(box.extent);
    const bool has_whole_slots =
        axis == 0 && std::equal(box.extent.begin() + 1, box.extent.end(), shape().begin() + 1);
    Box piece = box;
    while (piece.start[axis] < end) {
      const std::size_t item = plan_->item_at(piece.start[axis]);
      if (has_whole_slots && plan_->slot_start(item) == piece.start[0]) {
        const std::int64_t offset = (piece.start[0] - box.start[0]) * whole.strides()[0];
        if (const std::size_t count =
                fill_rows(item, end, whole.strides()[0], out + offset * width())) {
          piece.start[0] = plan_->slot_start(item + count);
          continue;
        }
      }
      piece.extent[axis] = std::min(plan_->slot_start(item + 1), end) - piece.start[axis];
      const Layout place = restricted(whole, box_relative_to(piece, box.start));
      std::int64_t count = 1;
      if (place.is_contiguous()) {
        fill_piece(item, piece, out + place.offset() * width());
      } else {
        count = group_size(item, piece, place, end);
        fill_group(item, count, piece, place, out);
      }
      piece.start[axis] += count * piece.extent[axis];
    }
  }

  /// Rows of a block that fill whole slots from `item` on and before `end`, and have at most
  /// `most_elements`; perhaps none.
  [[nodiscard]] RowRun rows_from(std::size_t item, std::int64_t end,
                                 std::int64_t most_elements) const {
    RowRun run{plan_->items().at(item)};
    auto& [rows, element_count] = run;
    rows.count = 0;
    const ItemBlock& block = *rows.block;
    for (std::size_t axis = 1; axis < block.rank(); ++axis) {
      if (block.extent(0, axis) != shape()[axis + shape().size() - block.rank()]) {
        return run;
      }
    }
    const std::int64_t inner_count = block.inner_count();
    const std::size_t most_rows =
        block.is_whole() ? 0 : std::min(block.size() - rows.row, plan_->items().count - item);
    for (; rows.count < most_rows; ++rows.count) {
      const std::size_t row = rows.row + rows.count;
      const std::int64_t more = block.length(row) * inner_count;
      if (plan_->items().item(item + rows.count) != block.item(row) ||
          plan_->slot_start(item + rows.count + 1) > end || element_count + more > most_elements) {
        break;
      }
      element_count += more;
    }
    return run;
  }

  /// The fast path for a dataset's short items, joined on the first axis: one read for many rows of
  /// a block. It fills whole slots from `item` on and before `end`, and returns how many; perhaps
  /// 0. `stride` is that of the first axis.
  [[nodiscard]] std::size_t fill_rows(std::size_t item, std::int64_t end, std::int64_t stride,
                                      std::byte* out) const {
    // Shuffled rows are found first and then read back to back, so that their cache misses overlap.
    std::array<RowRun, kRunsTogether> found;
    std::size_t run_count = 0;
    std::size_t count = 0;
    std::int64_t element_count = 0;
    while (run_count < found.size() && plan_->slot_start(item + count) < end) {
      const RowRun run = rows_from(item + count, end, kRowRunBytes / width() - element_count);
      if (run.rows.count == 0) {
        break;
      }
      found[run_count++] = run;
      count += run.rows.count;
      element_count += run.element_count;
    }
    const auto runs = std::span(found).first(run_count);
    if (count == 0 || !plan_->padding()) {
      return count > 0 && read_runs(runs, out) ? count : 0;
    }
    const Scratch rows(element_count * width());
    if (!read_runs(runs, rows.data())) {
      return 0;
    }
    const auto slot = [&](std::size_t i) {
      return out + (plan_->slot_start(item + i) - plan_->slot_start(item)) * stride * width();
    };
    write_filler(out, slot(count) - out);
    const bool is_left = plan_->padding()->side == PadSide::Left;
    const std::byte* values = rows.data();
    std::size_t i = 0;
    for (const RowRun& run : runs) {
      const ItemBlock& block = *run.rows.block;
      const std::int64_t unit_bytes = block.inner_count() * width();
      for (std::size_t row = run.rows.row; row < run.rows.row + run.rows.count; ++row, ++i) {
        const std::int64_t kept_bytes = plan_->kept_length(block.length(row)) * unit_bytes;
        std::copy_n(values, kept_bytes, is_left ? slot(i + 1) - kept_bytes : slot(i));
        values += block.length(row) * unit_bytes;
      }
    }
    return count;
  }

  /// How many pieces like `piece` to read together, from `item` on and before `end`.
  [[nodiscard]] std::int64_t group_size(std::size_t item, const Box& piece, const Layout& place,
                                        std::int64_t end) const {
    const std::size_t axis = plan_->axis();
    const std::int64_t piece_bytes = piece.element_count() * width();
    const std::int64_t run_bytes = piece.extent[axis] * place.strides()[axis] * width();
    const std::int64_t wanted =
        std::max(kStackGroupBytes / piece_bytes,
                 std::min(kStackLineBytes / run_bytes, kLargestStackGroupBytes / piece_bytes));
    std::int64_t count = 1;
    std::int64_t position = piece.start[axis] + piece.extent[axis];
    while (count < wanted && end - position >= piece.extent[axis] &&
           plan_->slot_start(item + count + 1) - position == piece.extent[axis]) {
      position += piece.extent[axis];
      ++count;
    }
    return count;
  }

  /// Reads `count` pieces one after another, and interleaves them in one copy.
  void fill_group(std::size_t item, std::int64_t count, Box piece, const Layout& place,
                  std::byte* out) const {
    const std::size_t axis = plan_->axis();
    const std::int64_t piece_bytes = piece.element_count() * width();
    const Scratch group(count * piece_bytes);
    for (std::int64_t i = 0; i < count; ++i) {
      fill_piece(item + i, piece, group.data() + i * piece_bytes);
      piece.start[axis] += piece.extent[axis];
    }
    Shape extent = place.shape();
    Strides strides = place.strides();
    strides.insert(strides.begin(), extent[axis] * strides[axis]);
    extent.insert(extent.begin(), count);
    copy_strided(width_bytes(), group.data(), Layout::contiguous(extent), out,
                 Layout(extent, std::move(strides), place.offset()));
  }

  /// Writes `piece`, which lies in the item's slot, row-major.
  void fill_piece(std::size_t item, const Box& piece, std::byte* out) const {
    const Box values = plan_->values_box(item);
    const Box real = box_intersection(values, piece);
    const Box wanted = in_item(real, values);
    if (real.extent == piece.extent) {
      read_item(item, wanted, out);
      return;
    }
    write_filler(out, piece.element_count() * width());
    if (real.element_count() == 0) {
      return;
    }
    const Layout place =
        restricted(Layout::contiguous(piece.extent), box_relative_to(real, piece.start));
    if (place.is_contiguous()) {
      read_item(item, wanted, out + place.offset() * width());
      return;
    }
    const Scratch elements(real.element_count() * width());
    read_item(item, wanted, elements.data());
    copy_strided(width_bytes(), elements.data(), Layout::contiguous(real.extent), out, place);
  }

  void write_filler(std::byte* out, std::int64_t size_bytes) const {
    std::memcpy(out, filler_.data(), std::min(width(), size_bytes));
    for (std::int64_t done = width(); done < size_bytes; done *= 2) {
      std::memcpy(out + done, out, std::min(done, size_bytes - done));
    }
  }

  [[nodiscard]] std::int64_t width() const { return static_cast<std::int64_t>(width_bytes()); }

  std::shared_ptr<const StackPlan> plan_;
  /// One element; empty if the plan has no padding.
  std::vector<std::byte> filler_;
};

class StackedMask final : public SlottedStorage {
 public:
  explicit StackedMask(std::shared_ptr<const StackPlan> plan)
      : SlottedStorage(DType::Bool, std::move(plan), {std::byte{0}}) {}

 private:
  void read_item(std::size_t /*item*/, const Box& box, std::byte* out) const override {
    std::memset(out, 1, box.element_count());
  }

  [[nodiscard]] bool read_runs(std::span<const RowRun> runs, std::byte* out) const override {
    for (const RowRun& run : runs) {
      out = std::fill_n(out, run.element_count, std::byte{1});
    }
    return true;
  }

  [[nodiscard]] Strides fill_strides() const override {
    return Layout::contiguous(shape()).strides();
  }
};

class StackedValues final : public SlottedStorage {
 public:
  StackedValues(const std::shared_ptr<const StackPlan>& plan, std::vector<std::byte> filler)
      : SlottedStorage(plan->dtype(), plan, std::move(filler)), largest_(plan->tensor(0)) {
    const ItemBlock* last = nullptr;
    plan->items().for_each_run([&](std::size_t /*item*/, const ItemRun& run) {
      if (std::exchange(last, run.block) == run.block) {
        return;
      }
      const Tensor& values = run.block->values();
      const Storage& storage = *values.handle().get();
      if (unreadable_reason_.empty()) {
        unreadable_reason_ = values.unreadable_reason();
      }
      if (storage.access() == Access::Sequential &&
          values.size_bytes() > kSmallSequentialItemBytes) {
        access_ = Access::Sequential;
      } else if (storage.access() == Access::Device && access_ == Access::Random) {
        access_ = Access::Device;
      }
      if (run.block->length(run.row) * run.block->inner_count() > largest_.element_count()) {
        largest_ = run.block->tensor(run.row);
      }
    });
  }

  [[nodiscard]] Access access() const override { return access_; }
  [[nodiscard]] std::string unreadable_reason() const override { return unreadable_reason_; }

  /// The largest item's grid, for a box of the stack. The others' are usually the same.
  [[nodiscard]] std::optional<ChunkGrid> chunk_grid(const Layout& view) const override {
    std::optional<ChunkGrid> grid = chunk_grid_of(largest_);
    if (!grid || view.strides() != Layout::contiguous(shape()).strides()) {
      return std::nullopt;
    }
    if (plan().joining() == Joining::NewAxis) {
      const auto axis = static_cast<std::ptrdiff_t>(plan().axis());
      grid->extent.insert(grid->extent.begin() + axis, 1);
      grid->phase.insert(grid->phase.begin() + axis, 0);
    }
    const Index first = unravel(view.offset(), shape());
    for (std::size_t axis = 0; axis < first.size(); ++axis) {
      grid->phase[axis] = (grid->phase[axis] + first[axis]) % grid->extent[axis];
    }
    return grid;
  }

 private:
  void read_item(std::size_t item, const Box& box, std::byte* out) const override {
    try {
      const ItemRun run = plan().items().at(item);
      run.block->is_whole() ? read_cast(run.block->values(), box, out)
                            : read_cast(run.block->tensor(run.row), box, out);
    } catch (const Error& error) {
      const ItemOrigin origin = plan().origin_of(item);
      throw with_context(error, origin.file, origin.name);
    }
  }

  void read_cast(const Tensor& tensor, const Box& box, std::byte* out) const {
    tensor.dtype() == plan().dtype()
        ? read_box(tensor, box, out)
        : read_box(tensor.cast(plan().dtype(), plan().cast_counter()), box, out);
  }

  void prefetch_fill(const Box& box, ReadPlan& reads) const override {
    const std::size_t axis = plan().axis();
    const std::size_t last = plan().item_at(box.start[axis] + box.extent[axis] - 1);
    for (std::size_t item = plan().item_at(box.start[axis]); item <= last; ++item) {
      const Box values = plan().values_box(item);
      if (const Box real = box_intersection(values, box); real.element_count() > 0) {
        prefetch_box(plan().tensor(item), in_item(real, values), reads);
      }
    }
  }

  /// Makes no view, which would take ten times as long as reading a short row from memory.
  void read_dense_run(const ItemRun& run, std::int64_t count, std::byte* out) const {
    const Tensor& values = run.block->values();
    const std::int64_t first =
        values.layout().offset() + run.block->start(run.row) * values.layout().strides()[0];
    if (values.dtype() == plan().dtype()) {
      values.handle().get()->gather_run(first, count, out);
      return;
    }
    const Scratch stored(count * unpacked_width(values.dtype()));
    values.handle().get()->gather_run(first, count, stored.data());
    const CastLosses losses =
        cast_elements(values.dtype(), stored.data(), plan().dtype(), out, count);
    if (plan().cast_counter()) {
      plan().cast_counter()->add(losses);
    }
  }

  [[nodiscard]] bool read_runs(std::span<const RowRun> runs, std::byte* out) const override {
    try {
      for (const auto& [rows, element_count] : runs) {
        if (element_count > 0 && rows.block->values().layout().is_contiguous()) {
          read_dense_run(rows, element_count, out);
        } else {
          const Tensor part = rows.block->part(rows.row, rows.count);
          read_cast(part, {Index(part.rank()), part.shape()}, out);
        }
        out += element_count * width_bytes();
      }
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) {
        throw;
      }
      return false;  // Reading item by item then names the one at fault.
    }
    return true;
  }

  /// The strides that the stack would have if stored in the largest item's axis order. Where an
  /// item's run along the joining axis is short, that axis becomes the outermost, with a doubled
  /// stride so that tiling never takes two items for one contiguous read.
  [[nodiscard]] Strides fill_strides() const override {
    const std::size_t joining = plan().axis();
    const bool is_new = plan().joining() == Joining::NewAxis;
    const std::vector<std::size_t> order =
        axes_by_stride(largest_.handle().get()->access_strides(largest_.layout()));
    Strides strides(shape().size(), 0);
    std::int64_t step = 1;
    for (auto next = order.rbegin(); next != order.rend(); ++next) {
      const std::size_t axis = *next + (is_new && *next >= joining ? 1 : 0);
      if (axis != joining || step * largest_.shape()[*next] >= kShortItemRunElements) {
        strides[axis] = step;
        step *= std::max<std::int64_t>(shape()[axis], 1);
      }
    }
    if (strides[joining] == 0) {
      strides[joining] = shape()[joining] > 1 ? 2 * step : step;
    }
    return strides;
  }

  /// Of the first items of the runs.
  Tensor largest_;
  std::string unreadable_reason_;
  Access access_ = Access::Random;
};

}  // namespace

StorageHandle stacked_values(const std::shared_ptr<const StackPlan>& plan) {
  std::vector<std::byte> filler;
  if (plan->padding()) {
    filler = pad_element(plan->dtype(), plan->padding()->value);
  }
  bool is_not_init = false;
  plan->items().for_each_run([&](std::size_t /*item*/, const ItemRun& run) {
    is_not_init = is_not_init || run.block->values().handle().is_not_init();
  });
  if (is_not_init) {
    return NotInit{};
  }
  return Existing<std::shared_ptr<const Storage>>{
      std::make_shared<StackedValues>(plan, std::move(filler))};
}

StorageHandle stacked_mask(const std::shared_ptr<const StackPlan>& plan) {
  return Existing<std::shared_ptr<const Storage>>{std::make_shared<StackedMask>(plan)};
}

}  // namespace tenspect
