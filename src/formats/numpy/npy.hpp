#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/file_index.hpp"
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
  std::vector<std::string> notes;
  /// What follows the array, if anything does.
  std::string note_on_tail;
  std::int64_t header_bytes = 0;
};

/// Reads the header of the .npy that is the whole of `source`. `head` is as much of its start as
/// is already at hand. Throws `Error` on bad input.
[[nodiscard]] NpyContent describe_npy(const SourcePtr& source, std::string_view head = {});

/// Adds the tensors as `name`, or `name.FIELD`, and the notes. `name` may be empty.
void add_npy(FileIndex& index, const std::string& name, NpyContent content);

}  // namespace tenspect
