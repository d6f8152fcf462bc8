#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <mutex>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "kernels/decode.hpp"
#include "layout/shape.hpp"
#include "runtime/progress.hpp"
#include "tensor/passes/value_walk.hpp"
#include "tensor/storage/storage.hpp"
#include "tenspect/distribution.hpp"

namespace tenspect {
namespace {

constexpr Limit kLargestValuesLimit{"largest values", 100'000};

/// Elements whose largest magnitude is found at vector speed, and which are then mostly passed
/// over.
constexpr std::size_t kTopBlockSize = 512;

/// What decides an element's place among the largest.
struct TopRank {
  /// See `Keys::to_magnitudes`.
  std::uint64_t magnitude = 0;
  /// In row-major order.
  std::int64_t position = std::numeric_limits<std::int64_t>::max();

  [[nodiscard]] bool beats(const TopRank& other) const {
    return magnitude != other.magnitude ? magnitude > other.magnitude : position < other.position;
  }
};

/// The best `capacity` of all that it is offered.
template <class Payload>
class TopHeap {
 public:
  struct Entry {
    TopRank rank;
    Payload payload;
  };

  TopHeap(std::size_t capacity, TopRank bar) : capacity_(capacity), bar_(bar) {}

  /// What an entry must beat to get in.
  [[nodiscard]] const TopRank& bar() const { return bar_; }
  /// In no order.
  [[nodiscard]] std::vector<Entry>& entries() { return entries_; }

  /// `rank` beats the bar.
  void push(TopRank rank, Payload payload) {
    const auto beats = [](const Entry& left, const Entry& right) {
      return left.rank.beats(right.rank);
    };
    if (entries_.size() == capacity_) {
      std::ranges::pop_heap(entries_, beats);
      entries_.pop_back();
    }
    entries_.push_back({rank, payload});
    std::ranges::push_heap(entries_, beats);
    if (entries_.size() == capacity_) {
      bar_ = entries_.front().rank;
    }
  }

 private:
  std::size_t capacity_;
  TopRank bar_;
  /// A heap with the worst in front.
  std::vector<Entry> entries_;
};

template <class Key>
class TopSearch {
 public:
  TopSearch(const Tensor& tensor, std::size_t count)
      : walk_(tensor, ValueWalk::Axes::Kept),
        dtype_(tensor.dtype()),
        width_(unpacked_width(dtype_)),
        row_major_(Layout::contiguous(tensor.shape()).permuted(walk_.axes())),
        count_(count),
        best_(count, {Keys<Key>::least_magnitude(dtype_)}) {}

  /// Of the walk's view, so without a broadcast's copies.
  std::vector<TopHeap<Scalar>::Entry> run() && {
    // Each thread may hold a box's worth of entries.
    constexpr std::size_t kEntriesInFlight = 1 << 20;
    walk_.visit_all([&](const Box& box, const std::byte* elements) { search(box, elements); },
                    kEntriesInFlight / count_);
    return std::move(best_.entries());
  }

 private:
  struct Block {
    std::uint64_t magnitude;
    std::size_t first;
  };

  [[nodiscard]] std::int64_t position_of(const Box& box, std::size_t place) const {
    auto rest = static_cast<std::int64_t>(place);
    std::int64_t position = 0;
    for (std::size_t axis = box.extent.size(); axis-- > 0; rest /= box.extent[axis]) {
      position += (box.start[axis] + rest % box.extent[axis]) * row_major_.strides()[axis];
    }
    return position;
  }

  /// Takes the blocks with the largest magnitudes first, so that rising values cost no more.
  void search(const Box& box, const std::byte* elements) {
    std::unique_lock lock(mutex_);
    TopHeap<std::size_t> found(count_, best_.bar());
    lock.unlock();
    std::vector<Block> blocks;
    std::size_t size = 0;
    walk_.take_keys<Key>(box, elements, [&](std::span<const Key> keys) {
      for (std::size_t first = 0; first < keys.size(); first += kTopBlockSize) {
        const auto block = keys.subspan(first, std::min(kTopBlockSize, keys.size() - first));
        const std::uint64_t magnitude = Keys<Key>::largest_magnitude(dtype_, block);
        if (magnitude >= found.bar().magnitude) {
          blocks.push_back({magnitude, size + first});
        }
      }
      size += keys.size();
    });
    std::ranges::stable_sort(blocks, std::greater{}, &Block::magnitude);
    const bool is_in_order = std::ranges::is_sorted(walk_.axes());
    for (const Block& block : blocks) {
      if (TopRank{block.magnitude, position_of(box, is_in_order ? block.first : 0)}.beats(
              found.bar())) {
        search_block(box, elements, block.first, std::min(kTopBlockSize, size - block.first),
                     found);
      }
    }
    lock.lock();
    for (const auto& [rank, place] : found.entries()) {
      if (rank.beats(best_.bar())) {
        best_.push(rank, decode_scalar(dtype_, elements + place * width_));
      }
    }
  }

  void search_block(const Box& box, const std::byte* elements, std::size_t first, std::size_t size,
                    TopHeap<std::size_t>& found) const {
    std::array<Key, kTopBlockSize> keys;
    std::array<std::uint64_t, kTopBlockSize> magnitudes;
    Keys<Key>::of_elements(dtype_, elements + first * width_, std::span(keys.data(), size));
    Keys<Key>::to_magnitudes(dtype_, std::span(keys.data(), size), magnitudes.data());
    for (std::size_t i = 0; i < size; ++i) {
      if (magnitudes[i] >= found.bar().magnitude) {
        const TopRank rank{magnitudes[i], position_of(box, first + i)};
        if (rank.beats(found.bar())) {
          found.push(rank, first + i);
        }
      }
    }
  }

  ValueWalk walk_;
  DType dtype_;
  std::size_t width_;
  /// The tensor's row-major positions, under the view's axes.
  Layout row_major_;
  std::size_t count_;
  std::mutex mutex_;
  TopHeap<Scalar> best_;
};

/// Moves `index` to the next element that a broadcast makes of the same value, if there is one.
bool step_to_next_copy(const Layout& layout, Index& index) {
  for (std::size_t axis = layout.rank(); axis-- > 0;) {
    if (layout.strides()[axis] == 0) {
      if (++index[axis] < layout.shape()[axis]) {
        return true;
      }
      index[axis] = 0;
    }
  }
  return false;
}

}  // namespace

std::vector<IndexedValue> largest_values(const Tensor& tensor, std::int64_t count) {
  if (count < 0) {
    fail(ErrorKind::BadUsage, "cannot give {} largest values", count);
  }
  static_cast<void>(readable_storage(tensor));
  const auto wanted = static_cast<std::size_t>(std::min(count, tensor.element_count()));
  require_within(kLargestValuesLimit, static_cast<std::int64_t>(wanted));
  if (wanted == 0) {
    return {};
  }
  expect_work_if_idle(tensor.size_bytes());
  auto entries = with_key_type(
      tensor.dtype(), [&]<class Key>(Key) { return TopSearch<Key>(tensor, wanted).run(); });
  // Now a heap with the best in front, where each entry makes way for its next copy.
  const auto loses = [](const auto& left, const auto& right) {
    return right.rank.beats(left.rank);
  };
  std::ranges::make_heap(entries, loses);
  const Layout row_major = Layout::contiguous(tensor.shape());
  std::vector<IndexedValue> largest;
  while (!entries.empty() && largest.size() < wanted) {
    std::ranges::pop_heap(entries, loses);
    auto& [rank, value] = entries.back();
    Index index = unravel(rank.position, tensor.shape());
    largest.push_back({index, value});
    if (step_to_next_copy(tensor.layout(), index)) {
      rank.position = row_major.position_of(index);
      std::ranges::push_heap(entries, loses);
    } else {
      entries.pop_back();
    }
  }
  return largest;
}

}  // namespace tenspect
