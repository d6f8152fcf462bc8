#pragma once

#include <span>
#include <string>
#include <vector>

#include "tenspect/file.hpp"

namespace tenspect {

/// What an output of tensors takes over from its inputs.
struct Carried {
  struct Values {
    /// As its file gave it.
    Tensor source;
    DType written_as;
  };

  /// Each input tensor of which every value is written, in any order and under any name.
  std::vector<Values> tensors;
  /// As it is given to `save`.
  Metadata metadata;
};

/// Every command calls this before it writes a file. Throws `Error` if `output_path` is, by any
/// link or spelling, one of `other_inputs` (a spec, a list, source code), a file of `inputs`, or a
/// file that belongs to one (a shard, an index, external data, a config).
///
/// The one exception is an input of a single file, of which the output holds everything: its
/// format, tensors, values and metadata. `carried` is null for an output that holds no tensors.
void require_no_loss(const std::string& output_path, std::span<const TensorFile> inputs,
                     std::span<const std::string> other_inputs = {},
                     const Carried* carried = nullptr);

}  // namespace tenspect
