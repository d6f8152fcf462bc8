#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/file_index.hpp"
#include "formats/numpy/saves.hpp"
#include "formats/pytorch/checkpoint.hpp"
#include "io/source.hpp"

namespace tenspect {

struct NpyTensor {
  /// Empty unless the array is structured.
  std::string field;
  TensorDescriptor descriptor;
};

struct NpyContent {
  /// One tensor, or one for each field; never none.
  std::vector<NpyTensor> tensors;
  /// How the type was guessed, if it was.
  std::string_view note;
  std::int64_t header_bytes = 0;
  /// With the header.
  std::int64_t size_bytes = 0;
  /// It holds objects, and is taken to fill its source.
  bool is_pickled = false;
};

/// Reads the header of the .npy at the start of `source`. `head` is as much of its start as
/// is already at hand. Throws `Error` on bad input.
[[nodiscard]] NpyContent describe_npy(const SourcePtr& source, std::string_view head = {});

/// A .npy file, or a member of a .npz.
struct NpySave {
  NpyContent content;
  /// Of an object array that holds arrays, which stand in its place.
  std::optional<Pickle> pickle;
};

/// As `describe_npy`, and parses an object array's pickle, which alone says where it ends.
[[nodiscard]] NpySave read_npy_save(const SourcePtr& source, std::string_view head,
                                    PickleSpending& spending);

/// Adds the tensors as `name`, or `name.FIELD`. `name` may be empty.
void add_npy(Saves& saves, const std::string& name, NpySave save, PickleSpending& spending);

}  // namespace tenspect
