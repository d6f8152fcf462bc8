#include "formats/onnx/onnx_quantised.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/onnx/onnx_fields.hpp"
#include "formats/onnx/onnx_graph.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "tensor/dequantised_weights.hpp"
#include "tensor/storage/dequantised.hpp"
#include "tensor/storage/packed_codes.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kNoInput = 99;

/// Which inputs of an operator are a weight's parts.
struct QuantisedOperator {
  std::string_view op_type;
  std::size_t codes;
  /// Where there is none, a later node applies `W_scale` to the product.
  std::size_t scales;
  std::size_t zeros;
  /// That of a vector of scales, unless an attribute gives it.
  std::int64_t axis;
};

constexpr auto kQuantisedOperators = std::to_array<QuantisedOperator>({
    {"DequantizeLinear", 0, 1, 2, 1},
    {"MatMulInteger", 1, kNoInput, 3, -1},
    {"ConvInteger", 1, kNoInput, 3, 0},
    {"QLinearMatMul", 3, 4, 5, -1},
    {"QLinearConv", 3, 4, 5, 0},
    // ONNX Runtime's own.
    {"MatMulNBits", 1, 2, 3, 0},
    {"DynamicQuantizeMatMul", 1, 2, 3, -1},
    {"MatMulIntegerToFloat", 1, 3, 5, -1},
    {"QAttention", 1, 4, 7, -1},
});

/// What ONNX Runtime's quantisers add to a weight's name, longest first.
constexpr std::array<std::string_view, 5> kCodesEndings{"_quantized", "_DQ_Q4", "_DQ_Q8", "_Q4",
                                                        "_Q8"};

std::string without_codes_ending(const std::string& name) {
  const auto* const ending = std::ranges::find_if(
      kCodesEndings, [&](std::string_view each) { return name.ends_with(each); });
  return ending == kCodesEndings.end() ? name : name.substr(0, name.size() - ending->size());
}

struct QuantisedNode {
  const QuantisedOperator* op;
  std::vector<std::string> inputs;
  std::map<std::string, std::int64_t, std::less<>> integers;

  [[nodiscard]] std::string input(std::size_t position) const {
    return position < inputs.size() ? inputs[position] : "";
  }
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t otherwise) const {
    const auto found = integers.find(name);
    return found == integers.end() ? otherwise : found->second;
  }
};

std::optional<QuantisedNode> read_quantised_node(ProtoReader& reader, ProtoSpan message) {
  const std::string op_type = reader.text_field(message, onnx_node::kOpType);
  const auto* const op =
      std::ranges::find(kQuantisedOperators, op_type, &QuantisedOperator::op_type);
  if (op == kQuantisedOperators.end()) {
    return std::nullopt;
  }
  QuantisedNode node{op};
  while (const auto field = reader.take_field(message)) {
    if (field->is_delimited(onnx_node::kInput) && node.inputs.size() < kNoInput) {
      node.inputs.push_back(reader.text(field->span));
    } else if (field->is_delimited(onnx_node::kAttribute)) {
      // A writer may leave out a value of 0.
      std::int64_t& value = node.integers[reader.text_field(field->span, onnx_attribute::kName)];
      for (ProtoSpan rest = field->span; const auto part = reader.take_field(rest);) {
        if (part->is(onnx_attribute::kInt, WireType::Varint)) {
          value = static_cast<std::int64_t>(part->bits);
        }
      }
    }
  }
  return node;
}

/// `parts` has the tensors as they are stored. There is one scale, one for each index of an axis,
/// or one for each block along it.
Tensor linear_weight(const QuantisedNode& node, Quantised parts) {
  const Shape shape = parts.codes.shape();
  const std::int64_t block_size = node.integer("block_size", 0);
  if (parts.scales.element_count() == 1 && block_size == 0) {
    return dequantised_per_tensor(parts.codes, parts.scales, parts.zeros);
  }
  // The axes on either side are folded, so that a convolution's small kernel makes no short rows.
  const std::size_t axis = resolve_axis(node.integer("axis", node.op->axis), shape.size());
  const auto at = shape.begin() + static_cast<std::ptrdiff_t>(axis);
  Shape folded{element_count_of({shape.begin(), at}), *at, element_count_of({at + 1, shape.end()})};
  parts.group = block_size == 0 ? whole_group({folded[0], 1, folded[2]}) : Shape{1, block_size, 1};
  if (folded[2] == 1) {
    folded.pop_back();
    parts.group.pop_back();
  }
  const Shape grid = grid_shape(folded, parts.group);
  Shape stored = block_size == 0 ? Shape{*at} : shape;
  stored[block_size == 0 ? 0 : axis] = grid[1];
  for (Tensor* const part : {&parts.scales, parts.zeros ? &*parts.zeros : nullptr}) {
    if (part != nullptr && part->element_count() != 1) {
      if (part->shape() != stored) {
        fail("its scales or zero points have shape {}, but {} along axis {} of {} needs {}",
             list_text(part->shape()), node.op->op_type, axis, list_text(shape), list_text(stored));
      }
      *part = part->reshaped(grid);
    }
  }
  parts.codes = parts.codes.reshaped(folded);
  return dequantised(std::move(parts)).reshaped(shape);
}

Tensor as_rows(const Tensor& part, std::string_view what, std::int64_t rows, std::int64_t columns) {
  if (part.element_count() != checked_multiply(rows, columns)) {
    fail("its {} have shape {}, but MatMulNBits' attributes need {} rows of {}", what,
         list_text(part.shape()), count_text(rows), count_text(columns));
  }
  return part.reshaped({rows, columns});
}

Tensor n_bits_weight(const QuantisedNode& node, Quantised parts) {
  const std::int64_t inputs = node.integer("K", 0);
  const std::int64_t outputs = node.integer("N", 0);
  const std::int64_t block_size = node.integer("block_size", 0);
  const std::int64_t stated_bits = node.integer("bits", 4);
  if (inputs < 1 || outputs < 1 || block_size < 8 || block_size % 8 != 0 ||
      (stated_bits != 2 && stated_bits != 4 && stated_bits != 8) ||
      parts.codes.dtype() != DType::UInt8) {
    fail(ErrorKind::Unsupported,
         "MatMulNBits with K {}, N {}, bits {}, block_size {} and {} codes is not dequantised",
         inputs, outputs, stated_bits, block_size, parts.codes.dtype_name());
  }
  constexpr std::size_t kGroupIndexInput = 4;
  if (!node.input(kGroupIndexInput).empty() || node.integer("weight_prepacked", 0) != 0) {
    fail(ErrorKind::Unsupported, "MatMulNBits with g_idx or weight_prepacked is not dequantised");
  }
  const auto bits = static_cast<int>(stated_bits);
  const std::int64_t blocks = divide_rounding_up(inputs, block_size);
  const auto unpacked = [&](const Tensor& bytes, std::string_view what, std::int64_t count) {
    return unpacked_codes(as_rows(bytes, what, outputs, words_for_codes(count, bits, DType::UInt8)),
                          {bits, 1, count});
  };
  const Tensor padded = unpacked(parts.codes, "codes", checked_multiply(blocks, block_size));
  parts.codes = padded.with_layout(padded.layout().sliced(1, 0, inputs));
  parts.scales = as_rows(parts.scales, "scales", outputs, blocks);
  parts.group = {1, block_size};
  if (!parts.zeros) {
    parts.zero_offset = static_cast<float>(1 << (bits - 1));
  } else if (parts.zeros->dtype() == DType::UInt8) {
    parts.zeros = unpacked(*parts.zeros, "zero points", blocks);
  } else {
    parts.zeros = as_rows(*parts.zeros, "zero points", outputs, blocks);
  }
  parts.rounding = Quantised::kCalibrated;
  return with_last_axes_swapped(dequantised(std::move(parts)));
}

/// A name that repeats is listed after the path of its graph, and the innermost graph's counts.
std::string listed_name(const NamedTensors& tensors, const std::string& name,
                        std::string_view scope) {
  while (!scope.empty() && tensors.get(join_name(scope, name)) == nullptr) {
    const std::size_t dot = scope.rfind('.');
    scope = scope.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
  return join_name(scope, name);
}

/// Calls `visit(node, codes_name, part_names)` for each node that reads stored codes. The parts are
/// the scales, and then any zero points.
template <class Visit>
void for_each_quantised_node(ProtoReader& reader, const NamedTensors& tensors, const Visit& visit) {
  for_each_onnx_node(reader, [&](ProtoSpan message, const std::string& scope) {
    const std::optional<QuantisedNode> node = read_quantised_node(reader, message);
    const auto input = [&](std::size_t position) {
      return listed_name(tensors, node->input(position), scope);
    };
    // The graph computes some codes, as it does an activation's.
    if (!node || tensors.get(input(node->op->codes)) == nullptr) {
      return;
    }
    const std::string codes_name = input(node->op->codes);
    std::vector<std::string> part_names{node->op->scales == kNoInput
                                            ? without_codes_ending(codes_name) + "_scale"
                                            : input(node->op->scales)};
    if (!node->input(node->op->zeros).empty()) {
      part_names.push_back(input(node->op->zeros));
    }
    visit(*node, codes_name, std::move(part_names));
  });
}

class OnnxWeightFinder {
 public:
  explicit OnnxWeightFinder(const NamedTensors& tensors) : tensors_(tensors) {}

  void add(const QuantisedNode& node, const std::string& codes_name,
           std::vector<std::string> part_names) {
    const std::string name = without_codes_ending(codes_name);
    in_context({}, codes_name, [&] {
      const auto [earlier, is_new] = positions_.try_emplace(codes_name, weights_.size());
      if (!is_new) {
        if (weights_[earlier->second].part_names != part_names) {
          fail(ErrorKind::Unsupported, "two nodes read these codes with different scales");
        }
        return;
      }
      Quantised parts{stored(codes_name, node), stored(part_names[0], node)};
      if (part_names.size() > 1) {
        parts.zeros = stored(part_names[1], node);
      }
      Tensor values = node.op->op_type == "MatMulNBits" ? n_bits_weight(node, std::move(parts))
                                                        : linear_weight(node, std::move(parts));
      // A tied weight may also be there unquantised.
      weights_.push_back({tensors_.get(name) == nullptr ? name : codes_name, std::move(values),
                          codes_name, std::move(part_names)});
    });
  }

  [[nodiscard]] const std::vector<DequantisedWeight>& weights() const { return weights_; }

 private:
  [[nodiscard]] Tensor stored(const std::string& name, const QuantisedNode& node) const {
    const Tensor* const part = tensors_.get(name);
    if (part == nullptr) {
      fail(ErrorKind::Unsupported,
           "{} reads these as quantised codes, but the model stores no '{}'", node.op->op_type,
           excerpt(name, 200));
    }
    return *part;
  }

  const NamedTensors& tensors_;
  std::vector<DequantisedWeight> weights_;
  std::unordered_map<std::string, std::size_t> positions_;
};

}  // namespace

void dequantise_onnx_weights(ProtoReader& reader, NamedTensors& tensors) {
  OnnxWeightFinder finder(tensors);
  for_each_quantised_node(reader, tensors, std::bind_front(&OnnxWeightFinder::add, &finder));
  replace_codes(tensors, finder.weights());
}

void mark_onnx_codes(ProtoReader& reader, NamedTensors& tensors) {
  // Spares a model of floats a second walk.
  if (std::ranges::none_of(tensors, [](const NamedTensors::Entry& entry) {
        return entry.tensor.dtype() != DType::Bool && unpacked_width(entry.tensor.dtype()) == 1;
      })) {
    return;
  }
  for_each_quantised_node(reader, tensors,
                          [&](const QuantisedNode& /*node*/, const std::string& name,
                              const std::vector<std::string>& part_names) {
                            const Tensor codes = *tensors.get(name);
                            Provenance provenance = codes.provenance();
                            provenance.scales = part_names.front();
                            tensors.register_tensor(
                                name,
                                {codes.dtype(), codes.layout(), codes.handle(), codes.location(),
                                 std::make_shared<const Provenance>(std::move(provenance))});
                          });
}

}  // namespace tenspect
