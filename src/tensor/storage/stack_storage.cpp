#include "tensor/storage/stack_storage.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "kernels/strided_copy.hpp"
#include "layout/axis_fusion.hpp"
#include "runtime/scratch.hpp"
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

/// The indices that lie in both boxes; it may be empty.
Box box_intersection(Box first, const Box& second) {
  for (std::size_t axis = 0; axis < first.start.size(); ++axis) {
    const std::int64_t end =
        std::min(first.start[axis] + first.extent[axis], second.start[axis] + second.extent[axis]);
    first.start[axis] = std::max(first.start[axis], second.start[axis]);
    first.extent[axis] = std::max<std::int64_t>(end - first.start[axis], 0);
  }
  return first;
}

Box box_relative_to(Box box, const Index& origin) {
  for (std::size_t axis = 0; axis < origin.size(); ++axis) {
    box.start[axis] -= origin[axis];
  }
  return box;
}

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

  void fill(const Box& box, std::byte* out) const final {
    const std::size_t axis = plan_->axis();
    const std::int64_t end = box.start[axis] + box.extent[axis];
    const Layout whole = Layout::contiguous(box.extent);
    Box piece = box;
    while (piece.start[axis] < end) {
      const std::size_t item = plan_->item_at(piece.start[axis]);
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
    std::memcpy(out, filler_.data(), filler_.size());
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

  [[nodiscard]] Strides fill_strides() const override {
    return Layout::contiguous(shape()).strides();
  }
};

class StackedValues final : public SlottedStorage {
 public:
  StackedValues(const std::shared_ptr<const StackPlan>& plan, std::vector<std::byte> filler)
      : SlottedStorage(plan->dtype(), plan, std::move(filler)), largest_(&plan->items().front()) {
    for (const Tensor& item : plan->items()) {
      const Storage& storage = *item.handle().get();
      if (unreadable_reason_.empty()) {
        unreadable_reason_ = item.unreadable_reason();
      }
      if (storage.access() == Access::Sequential && item.size_bytes() > kSmallSequentialItemBytes) {
        access_ = Access::Sequential;
      } else if (storage.access() == Access::Device && access_ == Access::Random) {
        access_ = Access::Device;
      }
      if (item.element_count() > largest_->element_count()) {
        largest_ = &item;
      }
    }
  }

  [[nodiscard]] Access access() const override { return access_; }
  [[nodiscard]] std::string unreadable_reason() const override { return unreadable_reason_; }

 private:
  void read_item(std::size_t item, const Box& box, std::byte* out) const override {
    const Tensor& tensor = plan().items()[item];
    try {
      if (tensor.dtype() == plan().dtype()) {
        read_box(tensor, box, out);
      } else {
        read_box(tensor.cast(plan().dtype(), plan().cast_counter()), box, out);
      }
    } catch (const Error& error) {
      const ItemOrigin origin = plan().origin_of(item);
      throw with_context(error, origin.file, origin.name);
    }
  }

  void prefetch_fill(const Box& box, ReadPlan& reads) const override {
    const std::size_t axis = plan().axis();
    const std::size_t last = plan().item_at(box.start[axis] + box.extent[axis] - 1);
    for (std::size_t item = plan().item_at(box.start[axis]); item <= last; ++item) {
      const Box values = plan().values_box(item);
      if (const Box real = box_intersection(values, box); real.element_count() > 0) {
        prefetch_box(plan().items()[item], in_item(real, values), reads);
      }
    }
  }

  /// The strides that the stack would have if stored in the largest item's axis order. Where an
  /// item's run along the joining axis is short, that axis becomes the outermost, with a doubled
  /// stride so that tiling never takes two items for one contiguous read.
  [[nodiscard]] Strides fill_strides() const override {
    const std::size_t joining = plan().axis();
    const bool is_new = plan().joining() == Joining::NewAxis;
    const std::vector<std::size_t> order =
        axes_by_stride(largest_->handle().get()->access_strides(largest_->layout()));
    Strides strides(shape().size(), 0);
    std::int64_t step = 1;
    for (auto next = order.rbegin(); next != order.rend(); ++next) {
      const std::size_t axis = *next + (is_new && *next >= joining ? 1 : 0);
      if (axis != joining || step * largest_->shape()[*next] >= kShortItemRunElements) {
        strides[axis] = step;
        step *= std::max<std::int64_t>(shape()[axis], 1);
      }
    }
    if (strides[joining] == 0) {
      strides[joining] = shape()[joining] > 1 ? 2 * step : step;
    }
    return strides;
  }

  const Tensor* largest_;
  std::string unreadable_reason_;
  Access access_ = Access::Random;
};

}  // namespace

StorageHandle stacked_values(const std::shared_ptr<const StackPlan>& plan) {
  std::vector<std::byte> filler;
  if (plan->padding()) {
    filler = pad_element(plan->dtype(), plan->padding()->value);
  }
  if (std::any_of(plan->items().begin(), plan->items().end(),
                  [](const Tensor& item) { return item.handle().is_not_init(); })) {
    return NotInit{};
  }
  return Existing<std::shared_ptr<const Storage>>{
      std::make_shared<StackedValues>(plan, std::move(filler))};
}

StorageHandle stacked_mask(const std::shared_ptr<const StackPlan>& plan) {
  return Existing<std::shared_ptr<const Storage>>{std::make_shared<StackedMask>(plan)};
}

}  // namespace tenspect
