#include "tensor/dequantised_weights.hpp"

#include <memory>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {

void replace_codes(NamedTensors& tensors, const std::vector<DequantisedWeight>& weights) {
  if (weights.empty()) {
    return;
  }
  std::unordered_map<std::string_view, const DequantisedWeight*> by_codes;
  std::unordered_set<std::string_view> parts;
  for (const DequantisedWeight& weight : weights) {
    by_codes.emplace(weight.codes_name, &weight);
    parts.insert(weight.part_names.begin(), weight.part_names.end());
  }
  NamedTensors result;
  for (const auto& [name, tensor] : tensors) {
    const auto found = by_codes.find(name);
    if (found == by_codes.end()) {
      if (!parts.contains(name)) {
        result.register_tensor(name, tensor);
      }
      continue;
    }
    const DequantisedWeight& weight = *found->second;
    if (weight.name != name &&
        (tensors.get(weight.name) != nullptr || result.get(weight.name) != nullptr)) {
      throw Error(fmt::format("its values would be called '{}', as another tensor is",
                              excerpt(weight.name, 200)),
                  tensor.provenance().file, name);
    }
    result.register_tensor(
        weight.name, {DType::Float32, weight.values.layout(), weight.values.handle(),
                      tensor.location(), std::make_shared<const Provenance>(tensor.provenance())});
  }
  tensors = std::move(result);
}

}  // namespace tenspect
