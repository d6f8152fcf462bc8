#pragma once

#include <string>

#include "formats/file_index.hpp"
#include "formats/pytorch/pickle.hpp"
#include "formats/pytorch/torch_storage.hpp"

namespace tenspect {

/// Adds every tensor that a pickle holds, and its scalars as metadata, under names that start with
/// `prefix`. A tensor that is the whole pickle is unnamed, or takes `stem` if others hang on it.
/// Throws `Error` on bad input or past a limit.
void add_checkpoint(const Pickle& pickle, const TorchStorages& storages, const std::string& prefix,
                    const std::string& stem, FileIndex& index);

}  // namespace tenspect
