#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/numpy/numpy_array.hpp"
#include "io/source.hpp"
#include "layout/tiling.hpp"
#include "tenspect/file.hpp"

namespace tenspect::hdf5 {

// What libhdf5 tells about a file. It runs in a sandbox, so each of these calls is safe from any
// thread, and throws `Error` on any damage.

enum class Storing : std::uint8_t {
  /// `offset_bytes` says where.
  Contiguous,
  /// In `values`.
  Inline,
  /// No value was ever written.
  Absent,
  Chunked,
  /// Only `read_box_of` gives the values: they need a conversion, a mapping or a built-in filter.
  ByLibrary,
  Unreadable,
};

struct Filter {
  std::int64_t id = 0;
  std::string name;
  std::vector<std::int64_t> parameters;
};

struct ChunkPlace {
  /// In row-major order.
  std::int64_t cell = 0;
  std::int64_t offset_bytes = 0;
  std::int64_t size_bytes = 0;
  /// Bit `n` stands for filter `n`.
  std::int64_t skipped_filters = 0;
};

struct Dataset {
  std::string path;
  /// The fields' notes and reasons are not set.
  NumpyArray records;
  Storing storing = Storing::Unreadable;
  std::string unreadable_reason;
  std::int64_t offset_bytes = 0;
  std::string values;
  /// One record, or empty for zeros.
  std::string fill;
  /// Empty unless the file has it in chunks.
  Shape chunk;
  /// In the order of encoding.
  std::vector<Filter> filters;
  /// What `list_chunks` would give, if they are few; else empty.
  std::vector<ChunkPlace> places;
};

/// Keys and names are paths in the file.
struct Listing {
  std::vector<Dataset> datasets;
  Metadata attributes;
  std::vector<Skipped> skipped;
};

[[nodiscard]] Listing list_file(const Source& file);

/// Those that were written, in order. It takes a step for each cell of the grid.
[[nodiscard]] std::vector<ChunkPlace> list_chunks(const Source& file, const std::string& path);

/// The records of `box`, which may stick out of the dataset. `size_bytes` is their size.
[[nodiscard]] std::string read_box_of(const Source& file, const std::string& path, const Box& box,
                                      std::int64_t size_bytes);

}  // namespace tenspect::hdf5
