#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/numpy/saves.hpp"
#include "formats/pytorch/pickle.hpp"
#include "formats/pytorch/pickle_members.hpp"

namespace tenspect {

/// Accounts for what a pickle holds besides tensors: its numbers become `TensorFile::numbers`, and
/// bytes that may hide numbers are skipped. What no name leads to is found all the same.
///
/// `named` are the root and the tensors' attributes, under whole names. `is_read` says by id what
/// went into a tensor. `steps` counts the work spent on names in the whole file.
void add_pickled_numbers(const Pickle& pickle, std::span<const PickleMember> named,
                         std::vector<bool> is_read, std::int64_t& steps, Saves& saves);

}  // namespace tenspect
