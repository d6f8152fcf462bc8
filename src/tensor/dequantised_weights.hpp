#pragma once

#include <string>
#include <vector>

#include "tenspect/container.hpp"

namespace tenspect {

/// One weight, and the stored tensors that it stands for.
struct DequantisedWeight {
  std::string name;
  Tensor values;
  std::string codes_name;
  /// The scales, zeros, indices and settings.
  std::vector<std::string> part_names;
};

/// Puts each weight where its codes stand, with their provenance, and removes its other parts.
/// Throws `Error` if another tensor has a weight's name.
void replace_codes(NamedTensors& tensors, const std::vector<DequantisedWeight>& weights);

}  // namespace tenspect
