#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "checkpoint/quantised/schemes.hpp"
#include "layout/shape.hpp"
#include "tensor/storage/dequantised.hpp"
#include "tensor/storage/packed_codes.hpp"

namespace tenspect {
namespace {

/// A real one has under 300.
constexpr std::int64_t kQuantStateBytes = 64 * kKiB;

JsonTree quant_state_of(StoredWeight& weight) {
  const char* const fp4 = ".quant_state.bitsandbytes__fp4";
  const std::vector<double> bytes = weight.need_values(
      weight.find(fp4) ? fp4 : ".quant_state.bitsandbytes__nf4", kQuantStateBytes);
  std::string text;
  for (const double byte : bytes) {
    text += static_cast<char>(byte >= 0 && byte < 128 ? byte : '?');
  }
  return parse_json_tree(text, "its quant_state");
}

template <class Value>
Value stated(std::optional<Value> value, std::string_view key) {
  if (!value) {
    fail("its quant_state has no '{}'", key);
  }
  return *std::move(value);
}

std::vector<float> book_of(StoredWeight& weight, std::string_view ending, std::int64_t size) {
  const std::vector<double> levels = weight.need_values(ending, size);
  if (std::ssize(levels) != size) {
    fail("its {} has {} values, not {}", ending.substr(1), levels.size(), size);
  }
  return {levels.begin(), levels.end()};
}

Tensor float_constant(double value) {
  return Tensor::from_values(DType::Float64, {}, std::vector{value});
}

}  // namespace

Tensor bitsandbytes4_weight(StoredWeight& weight) {
  weight.require_method({"bitsandbytes", "bitsandbytes_4bit"});
  const JsonTree tree = quant_state_of(weight);
  const ConfigValue state(tree);
  const Shape shape = stated(state["shape"].integers(), "shape");
  Tensor absmax = weight.scales();
  if (state["nested_blocksize"] || absmax.dtype() == DType::UInt8) {
    if (absmax.dtype() != DType::UInt8) {
      weight.fail_unknown_layout();
    }
    absmax = dequantised(
        {.codes = absmax,
         .scales = weight.need(".nested_absmax"),
         .group = {stated(state["nested_blocksize"].integer(), "nested_blocksize")},
         .biases = float_constant(stated(state["nested_offset"].real(), "nested_offset")),
         .book = book_of(weight, ".nested_quant_map", 256)});
  }
  const Tensor codes = unpacked_codes(weight.codes().reshaped({-1}),
                                      {4, 0, element_count_of(shape), CodeOrder::HighNibbleFirst});
  return dequantised({.codes = codes,
                      .scales = absmax,
                      .group = {stated(state["blocksize"].integer(), "blocksize")},
                      .book = book_of(weight, ".quant_map", 16)})
      .reshaped(shape);
}

Tensor bitsandbytes8_weight(StoredWeight& weight) {
  weight.require_method({"bitsandbytes", "bitsandbytes_8bit"});
  weight.require_codes({DType::Int8}, 2);
  if (weight.find("weight_format") && weight.need_values("weight_format", 1) != std::vector{0.0}) {
    fail(ErrorKind::Unsupported,
         "its weight_format is not 0: only row-major codes are dequantised, not a GPU's tiles");
  }
  const Shape& shape = weight.codes().shape();
  if (shape.size() != 2 || weight.scales().shape() != Shape{shape[0]}) {
    weight.fail_unknown_layout();
  }
  const Tensor scales = dequantised({.codes = weight.scales(),
                                     .scales = float_constant(127),
                                     .group = whole_group({shape[0]}),
                                     .scale_use = ScaleUse::Divide});
  return dequantised({weight.codes(), scales.reshaped({shape[0], 1}), whole_group({1, shape[1]})});
}

}  // namespace tenspect
