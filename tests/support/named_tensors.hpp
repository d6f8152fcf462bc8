#pragma once

#include <vector>

#include "tenspect/container.hpp"

namespace tenspect::test {

[[nodiscard]] inline NamedTensors tensors_named(const std::vector<NamedTensors::Entry>& entries) {
  NamedTensors tensors;
  for (const NamedTensors::Entry& entry : entries) {
    tensors.register_tensor(entry.id, entry.tensor);
  }
  return tensors;
}

}  // namespace tenspect::test
