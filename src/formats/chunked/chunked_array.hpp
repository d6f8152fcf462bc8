#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/chunked/chunk_steps.hpp"
#include "formats/numpy/numpy_array.hpp"
#include "formats/numpy/saves.hpp"

namespace tenspect {

struct SavedChunk {
  ByteRange bytes;
  /// Bit `n` is set if it skips the step that is `n` from the last.
  std::uint32_t skipped_steps = 0;
};

/// Where a format keeps an array's chunks. A *cell* is a chunk's index in the grid of chunks.
/// Safe from any thread.
class ChunkFinder {
 public:
  ChunkFinder() = default;
  ChunkFinder(const ChunkFinder&) = delete;
  ChunkFinder(ChunkFinder&&) = delete;
  ChunkFinder& operator=(const ChunkFinder&) = delete;
  ChunkFinder& operator=(ChunkFinder&&) = delete;
  virtual ~ChunkFinder() = default;

  /// Empty for a chunk that was never written.
  [[nodiscard]] virtual std::optional<SavedChunk> find(const Index& cell) const = 0;
  /// For reading these cells in order.
  virtual void prefetch(const std::vector<Index>& cells, ReadPlan& plan) const;
  [[nodiscard]] virtual Access access() const { return Access::Random; }
};

/// An array of NumPy's records, or of plain numbers, in a regular grid of row-major chunks.
struct ChunkedArray {
  /// Its shape is in the order of the chunks' axes.
  NumpyArray records;
  Shape chunk;
  /// The tensor's axis `i` is the chunks' axis `axes[i]`. Empty if they agree.
  std::vector<std::size_t> axes;
  /// The record that a missing chunk repeats; empty for zeros.
  std::string fill;
  /// In the order of decoding.
  std::vector<ChunkStep> steps;
  /// The widest that a record is between two steps, if that is more than `record_bytes`.
  std::int64_t widest_record_bytes = 0;
  std::shared_ptr<const ChunkFinder> finder;
  std::string unreadable_reason;
};

/// Compressed and missing chunks let a small file declare any amount of work. One budget serves
/// all the arrays of a file.
class ChunkBudget {
 public:
  /// `count_saved_bytes(enough)` gives the size of the file's data, and may stop counting at
  /// `enough`. Small arrays never call it.
  explicit ChunkBudget(std::function<double(double enough)> count_saved_bytes)
      : count_saved_bytes_(std::move(count_saved_bytes)) {}

  /// Why an array cannot be afforded; or else empty, and it is charged.
  [[nodiscard]] std::string spend(double size_bytes, double chunk_count);

 private:
  std::function<double(double)> count_saved_bytes_;
  double saved_bytes_ = 0;
  bool is_all_counted_ = false;
  double spent_bytes_ = 0;
};

/// How many cells there are along each axis. Throws `Error` unless `chunk` suits `shape`.
[[nodiscard]] Shape cell_counts(const Shape& shape, const Shape& chunk);

/// One descriptor for each field. Throws `Error` if the array contradicts itself.
[[nodiscard]] std::vector<TensorDescriptor> describe_chunked(ChunkedArray array,
                                                             ChunkBudget& budget);

/// Adds an array's `descriptors` as `name`, or as `name.FIELD`.
void add_array(const std::string& name, const NumpyArray& array,
               std::vector<TensorDescriptor> descriptors, Saves& saves);

}  // namespace tenspect
