#pragma once

#include <cstdint>
#include <string>

#include "formats/numpy/saves.hpp"
#include "formats/pytorch/pickle.hpp"
#include "formats/pytorch/pickle_metadata.hpp"
#include "formats/pytorch/torch_storage.hpp"

namespace tenspect {

/// What the pickles of one file have spent, since the limits hold for them together.
struct PickleSpending {
  std::int64_t file_bytes = 0;
  std::int64_t parsing_steps = 0;
  std::int64_t tensor_steps = 0;
  std::int64_t number_steps = 0;
  MetadataSpending metadata;

  /// For the members of a zip file, which may each inflate a thousandfold. A step is an opcode, or
  /// a byte of JSON. Throws `Error` past the limit.
  void spend_on_parsing(std::int64_t steps);
};

/// Adds all that a pickle holds, as tensors, numbers, metadata and skipped parts, under names that
/// start with `prefix`. Throws `Error` on bad input or past a limit.
void add_checkpoint(const Pickle& pickle, const TorchStorages& storages, const std::string& prefix,
                    PickleSpending& spending, Saves& saves);

}  // namespace tenspect
