#include "formats/chunked/chunked_array.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "kernels/packing.hpp"
#include "kernels/strided_copy.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "tensor/storage/chunked_storage.hpp"

namespace tenspect {
namespace {

/// A chunk is decoded in memory. Blosc's own limit is 2 GiB.
constexpr Limit kEncodedChunkLimit{"decoded size in bytes of a compressed chunk", 2 * kGiB};
/// Up to this size a plain chunk is best read whole. Rows of a larger one make long reads.
constexpr std::int64_t kLargestPlainCellBytes = 4 * kMiB;

/// Four times what deflate can reach.
constexpr double kChunkFreeRatio = 4096;
/// About a second of work.
constexpr double kChunkAllowanceBytes = 4 * kGiB;
/// Looking for a chunk takes as long as summing this much.
constexpr double kChunkCostBytes = 32 * kKiB;

Shape joined_shape(Shape shape, const Shape& inner) {
  shape.insert(shape.end(), inner.begin(), inner.end());
  return shape;
}

/// One field of a `ChunkedArray`, whose own axes follow the array's and are never cut.
class GridChunks final : public ChunkSet {
 public:
  GridChunks(std::shared_ptr<const ChunkedArray> array, const NumpyField& field)
      : array_(std::move(array)),
        field_(field),
        cells_(Layout::contiguous(cell_counts(array_->records.shape, array_->chunk))),
        extent_(joined_shape(array_->chunk, field.shape)),
        chunk_bytes_(checked_multiply(element_count_of(array_->chunk), record_bytes())) {}

  void for_each_in(const Box& box, const Visitor& visit) const override {
    Box chunk{Index(extent_.size()), extent_};
    for_each_cell(box, [&](const Index& cell) {
      std::ranges::transform(cell, array_->chunk, chunk.start.begin(), std::multiplies<>());
      visit(cells_.position_of(cell), chunk);
    });
  }

  [[nodiscard]] ChunkContent open(std::int64_t number) const override {
    const Index cell = unravel(number, cells_.shape());
    std::optional<SavedChunk> saved = at_cell(cell, [&] { return array_->finder->find(cell); });
    if (!saved) {
      return filled();
    }
    if (array_->steps.empty()) {
      at_cell(cell, [&] { require_chunk_size(saved->bytes.size_bytes); });
      return field_of(array_->chunk, saved->bytes);
    }
    // No codec makes its input a quarter larger, but for its headers.
    const std::int64_t widest_bytes =
        element_count_of(array_->chunk) * std::max(record_bytes(), array_->widest_record_bytes);
    const std::int64_t half_bytes = (widest_bytes + widest_bytes / 4 + 4 * kKiB) / 64 * 64;
    return EncodedChunk{[this, cell, chunk = std::move(*saved)](std::span<std::byte> out,
                                                                std::span<std::byte> work) {
                          at_cell(cell, [&] { decode(chunk, out, work); });
                        },
                        2 * half_bytes};
  }

  void prefetch(const Box& box, ReadPlan& plan) const override {
    if (grid()) {
      std::vector<Index> cells;
      for_each_cell(box, [&](const Index& cell) { cells.push_back(cell); });
      array_->finder->prefetch(cells, plan);
      return;
    }
    for_each_in(box, [&](std::int64_t number, const Box& chunk) {
      const auto values = std::get<Tensor>(open(number));
      const Box part = box_relative_to(box_intersection(chunk, box), chunk.start);
      values.handle().get()->prefetch(restricted(values.layout(), part), plan);
    });
  }

  [[nodiscard]] std::optional<Shape> grid() const override {
    return array_->steps.empty() && chunk_bytes_ > kLargestPlainCellBytes ? std::nullopt
                                                                          : std::optional(extent_);
  }

  [[nodiscard]] Access access() const override { return array_->finder->access(); }

 private:
  [[nodiscard]] std::int64_t record_bytes() const { return array_->records.record_bytes; }

  template <class Visit>
  void for_each_cell(const Box& box, const Visit& visit) const {
    Box cells{Index(cells_.rank()), Shape(cells_.rank())};
    for (std::size_t axis = 0; axis < cells_.rank(); ++axis) {
      cells.start[axis] = box.start[axis] / extent_[axis];
      cells.extent[axis] =
          divide_rounding_up(box.start[axis] + box.extent[axis], extent_[axis]) - cells.start[axis];
    }
    for (std::int64_t i = 0, count = cells.element_count(); i < count; ++i) {
      visit(cells.index_of(i));
    }
  }

  /// Names the chunk in an error about its content, in the order of the tensor's axes.
  template <class Work>
  std::invoke_result_t<Work> at_cell(const Index& cell, const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      rethrow_unless_of_content(error);
      Index shown = cell;
      std::ranges::transform(array_->axes, shown.begin(), [&](auto axis) { return cell[axis]; });
      throw with_message(error, fmt::format("chunk {}: {}", list_text(shown), error.message()));
    }
  }

  void require_chunk_size(std::int64_t size_bytes) const {
    if (size_bytes != chunk_bytes_) {
      fail("it holds {}, but {} are expected", count_text(size_bytes, "byte"),
           count_text(chunk_bytes_));
    }
  }

  [[nodiscard]] Tensor field_of(Shape shape, const ByteRange& bytes) const {
    TensorDescriptor found = std::move(describe_fields(
        {.shape = std::move(shape), .record_bytes = record_bytes(), .fields = {field_}}, bytes)[0]);
    return {found.dtype, std::move(found.layout),
            Existing{found.storage ? found.storage
                                   : saved_storage(found.dtype, found.bytes, found.encoding)}};
  }

  [[nodiscard]] Tensor filled() const {
    std::string record = array_->fill;
    record.resize(record_bytes());
    const Tensor one = field_of({}, whole(memory_source(std::move(record))));
    return one.with_layout({extent_, joined_shape(Strides(cells_.rank()), one.layout().strides()),
                            one.layout().offset()});
  }

  void decode(const SavedChunk& saved, std::span<std::byte> out, std::span<std::byte> work) const {
    std::span<std::byte> room = work.first(work.size() / 2);
    std::span<std::byte> spare = work.last(work.size() / 2);
    if (saved.bytes.size_bytes > std::ssize(spare)) {
      fail("it takes {}, which is more than any coding of its {}",
           count_text(saved.bytes.size_bytes, "byte"), count_text(chunk_bytes_));
    }
    saved.bytes.source->read(saved.bytes.offset_bytes, spare.first(saved.bytes.size_bytes));
    std::span<const std::byte> bytes = spare.first(saved.bytes.size_bytes);
    const bool is_whole_record = std::ssize(out) == chunk_bytes_;
    for (std::size_t left = array_->steps.size(); left-- > 0;) {
      if (left >= 32 || (saved.skipped_steps >> left & 1) == 0) {
        const ChunkStep& step = array_->steps[array_->steps.size() - 1 - left];
        bytes = step(bytes, left == 0 && is_whole_record ? out : room);
        if (bytes.data() == room.data()) {
          std::swap(room, spare);
        }
      }
    }
    require_chunk_size(std::ssize(bytes));
    const std::int64_t width = field_.type.width_bytes;
    if (!is_whole_record) {
      const Shape shape =
          joined_shape({chunk_bytes_ / record_bytes()}, joined_shape(field_.shape, {width}));
      const Strides strides =
          joined_shape({record_bytes()}, joined_shape(field_.strides_bytes, {1}));
      copy_strided(1, bytes.data(), {shape, strides, field_.offset_bytes}, out.data(),
                   Layout::contiguous(shape));
    } else if (bytes.data() != out.data()) {
      std::ranges::copy(bytes, out.begin());
    }
    if (field_.type.byte_order == ByteOrder::Big) {
      swap_bytes(out, unpacked_width(part_dtype(field_.type.dtype)));
    }
  }

  std::shared_ptr<const ChunkedArray> array_;
  const NumpyField& field_;
  Layout cells_;
  Shape extent_;
  std::int64_t chunk_bytes_;
};

/// Why the array's values would take too much memory or time; else empty.
std::string excess_of(const ChunkedArray& array, ChunkBudget& budget) {
  const auto count_of = [](const Shape& shape) {
    return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>());
  };
  const auto record_bytes =
      static_cast<double>(std::max(array.records.record_bytes, array.widest_record_bytes));
  const double chunk_bytes = count_of(array.chunk) * record_bytes;
  if (!array.steps.empty() && chunk_bytes > static_cast<double>(kEncodedChunkLimit.maximum)) {
    return fmt::format("its chunks of {} are past the limit on {}, which is {}",
                       list_text(array.chunk), kEncodedChunkLimit.subject,
                       bytes_text(kEncodedChunkLimit.maximum));
  }
  // Each field decodes all the chunks, with the parts that stick out of the shape.
  const double chunk_count = count_of(cell_counts(array.records.shape, array.chunk)) *
                             static_cast<double>(array.records.fields.size());
  const double plain_bytes = std::max(count_of(array.records.shape), chunk_count) * record_bytes;
  return budget.spend(array.steps.empty() ? plain_bytes : chunk_count * chunk_bytes, chunk_count);
}

}  // namespace

void ChunkFinder::prefetch(const std::vector<Index>& cells, ReadPlan& plan) const {
  for (const Index& cell : cells) {
    if (const std::optional<SavedChunk> saved = find(cell)) {
      saved->bytes.prefetch(plan);
    }
  }
}

std::string ChunkBudget::spend(double size_bytes, double chunk_count) {
  const double total = spent_bytes_ + std::max(size_bytes, chunk_count * kChunkCostBytes);
  const double needed_bytes = (total - kChunkAllowanceBytes) / kChunkFreeRatio;
  if (needed_bytes > saved_bytes_ && !is_all_counted_) {
    // Twice as much, so that many arrays count only a few times.
    saved_bytes_ = count_saved_bytes_(2 * needed_bytes);
    is_all_counted_ = saved_bytes_ < 2 * needed_bytes;
  }
  if (needed_bytes > saved_bytes_) {
    return fmt::format(
        "it is nearly all missing or inflated chunks, past the limit on declared work, which is {} "
        "times the saved data plus {}",
        count_text(static_cast<std::int64_t>(kChunkFreeRatio)),
        bytes_text(static_cast<std::int64_t>(kChunkAllowanceBytes)));
  }
  spent_bytes_ = total;
  return {};
}

Shape cell_counts(const Shape& shape, const Shape& chunk) {
  Shape counts(shape.size());
  for (std::size_t axis = 0; axis < std::max(shape.size(), chunk.size()); ++axis) {
    if (chunk.size() != shape.size() || shape[axis] < 0 || (chunk[axis] < 1 && shape[axis] > 0)) {
      fail("chunks of {} do not suit the shape {}", list_text(chunk), list_text(shape));
    }
    counts[axis] = shape[axis] == 0 ? 0 : divide_rounding_up(shape[axis], chunk[axis]);
  }
  return counts;
}

std::vector<TensorDescriptor> describe_chunked(ChunkedArray array, ChunkBudget& budget) {
  const auto is_number = [](const NumpyField& field) { return field.type.dtype != DType::Opaque; };
  if (array.unreadable_reason.empty() && std::ranges::any_of(array.records.fields, is_number)) {
    array.unreadable_reason = excess_of(array, budget);
  }
  const auto shared = std::make_shared<const ChunkedArray>(std::move(array));
  std::vector<TensorDescriptor> descriptors;
  for (const NumpyField& field : shared->records.fields) {
    const Shape shape = joined_shape(shared->records.shape, field.shape);
    require_within(kRankLimit, std::ssize(shape) + (field.name.empty() ? 0 : 2));
    std::vector<std::size_t> axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::copy(shared->axes, axes.begin());
    TensorDescriptor& descriptor = descriptors.emplace_back();
    descriptor.dtype = field.type.dtype;
    descriptor.dtype_name = field.type.name;
    descriptor.layout = Layout::contiguous(shape).permuted(axes);
    descriptor.unreadable_reason =
        is_number(field) ? shared->unreadable_reason
        : field.type.unreadable_reason.empty()
            ? fmt::format("the data type '{}' is not read", field.type.name)
            : std::string(field.type.unreadable_reason);
    if (descriptor.unreadable_reason.empty()) {
      descriptor.storage =
          chunked_storage(field.type.dtype, shape, std::make_unique<GridChunks>(shared, field));
      descriptor.is_work_bounded = true;
    }
  }
  return descriptors;
}

void add_array(const std::string& name, const NumpyArray& array,
               std::vector<TensorDescriptor> descriptors, Saves& saves) {
  for (std::size_t i = 0; i < descriptors.size(); ++i) {
    const NumpyField& field = array.fields[i];
    if (!field.type.note.empty()) {
      saves.index().add_note(std::string(field.type.note));
    }
    saves.add(join_name(name, field.name), std::move(descriptors[i]));
  }
}

}  // namespace tenspect
