#include <re2/re2.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "checkpoint/quantised/schemes.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "layout/small_float.hpp"
#include "tensor/storage/dequantised.hpp"
#include "tensor/storage/packed_codes.hpp"

namespace tenspect {
namespace {

/// The elements that share a scale, in NVIDIA's and in the Open Compute Project's FP4.
constexpr std::int64_t kNvfp4Group = 16;
constexpr std::int64_t kMxfp4Group = 32;
/// The side of an FP8 block in DeepSeek's models and in transformers' default.
constexpr std::int64_t kUsualBlockSide = 128;

/// `scales` with the rank of `shape`: [O] is one for each row, and [] one for all.
Tensor with_rank_of(const Tensor& scales, const Shape& shape) {
  Shape padded = scales.element_count() == 1 ? Shape() : scales.shape();
  padded.resize(std::max(padded.size(), shape.size()), 1);
  return scales.reshaped(padded);
}

/// How a group of compressed-tensors names a layer. The closest counts.
enum class TargetMatch : std::uint8_t { Unknown, Pattern, Name };

/// A class such as "Linear" is `Unknown`, since a file does not say which class a layer has.
TargetMatch match_of(ConfigValue group, const std::string& layer) {
  TargetMatch match = TargetMatch::Unknown;
  for (const ConfigValue& each : group["targets"].children()) {
    const std::string target = each.text();
    if (target == layer) {
      return TargetMatch::Name;
    }
    if (target.starts_with("re:") &&
        RE2::PartialMatch(layer, RE2("^(?:" + target.substr(3) + ")", RE2::Quiet))) {
      match = TargetMatch::Pattern;
    }
  }
  return match;
}

/// compressed-tensors' settings for weights, from each of `config_groups` that the layer may be in.
std::vector<ConfigValue> weight_settings(const StoredWeight& weight) {
  const ModelConfig& config = weight.config();
  const auto require_format = [&](ConfigValue format) {
    weight.require_setting(
        format, {"float-quantized", "int-quantized", "naive-quantized", "pack-quantized",
                 "nvfp4-pack-quantized", "mxfp4-pack-quantized", "mixed-precision", "dense"});
  };
  std::vector<ConfigValue> all;
  if (config.method != "compressed-tensors") {
    return all;
  }
  if (std::ranges::any_of(config["transform_config"].children(), [](ConfigValue part) {
        return part.key() != "config_groups" || !part.children().empty();
      })) {
    fail(ErrorKind::Unsupported,
         "config.json has a transform_config, which rotates the weights and is not undone");
  }
  require_format(config["format"]);
  weight.require_setting(config["sparsity_config"]["format"], {"dense"});
  const std::vector<ConfigValue> groups = config["config_groups"].children();
  const std::string layer = weight.stem().substr(0, weight.stem().rfind('.'));
  TargetMatch closest = TargetMatch::Unknown;
  for (const ConfigValue& group : groups) {
    require_format(group["format"]);
    const TargetMatch match = groups.size() > 1 ? match_of(group, layer) : closest;
    if (group["weights"] && match >= closest) {
      all.resize(match > closest ? 0 : all.size());
      all.push_back(group["weights"]);
      closest = match;
    }
  }
  return all;
}

/// A group for `shape` whose last axes are `block`, where -1 is the whole axis.
Shape group_of_block(const Shape& shape, const Shape& block) {
  if (block.size() > shape.size()) {
    fail("blocks of {} do not fit a weight of shape {}", list_text(block), list_text(shape));
  }
  Shape group(shape.size() - block.size(), 1);
  for (const std::int64_t side : block) {
    const std::int64_t extent = std::max<std::int64_t>(shape[group.size()], 1);
    group.push_back(side == -1 ? extent : std::min(side, extent));
  }
  return group;
}

/// The block that a strategy of compressed-tensors gives a scale; empty if the scales' shape tells.
std::optional<Shape> block_of(ConfigValue settings) {
  if (settings["block_structure"]) {
    return settings["block_structure"].integers();
  }
  if (const std::optional<std::int64_t> size = settings["group_size"].integer()) {
    return Shape{*size};
  }
  const std::string strategy = settings["strategy"].word();
  return strategy == "channel"  ? std::optional(Shape{-1})
         : strategy == "tensor" ? std::optional(Shape{-1, -1})
                                : std::nullopt;
}

enum class LastGroup : std::uint8_t { MayBeShort, Whole };

/// The group that only shapes show.
Shape inferred_group(const StoredWeight& weight, const Shape& shape, const Shape& grid,
                     LastGroup last) {
  if (shape.size() >= 2) {
    Shape usual = group_of_block(shape, {kUsualBlockSide, kUsualBlockSide});
    if (last == LastGroup::MayBeShort && grid_shape(shape, usual) == grid) {
      return usual;
    }
  }
  Shape group;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (grid.size() != shape.size() || grid[axis] == 0 || grid[axis] > shape[axis]) {
      weight.fail_unknown_layout();
    }
    group.push_back(shape[axis] / grid[axis]);
    // 4 scales for 100 rows may be blocks of 25, and are more likely blocks of 32. No two powers of
    // two give the same count.
    if (shape[axis] % grid[axis] != 0 ||
        (last == LastGroup::MayBeShort && grid[axis] > 1 &&
         !std::has_single_bit(static_cast<std::uint64_t>(group.back())))) {
      weight.fail_unsettled(fmt::format("which blocks of {} the {} scales belong to",
                                        list_text(shape), list_text(grid)));
    }
  }
  return group;
}

/// Codes under the weight's scales. Only the `settings` that fit their shapes are kept.
Quantised under_grid(StoredWeight& weight, Tensor codes, std::vector<ConfigValue>& settings,
                     LastGroup last) {
  const Shape shape = codes.shape();
  Quantised parts{std::move(codes), with_rank_of(weight.scales(), shape)};
  const Shape& grid = parts.scales.shape();
  std::vector<Shape> groups;
  if (const std::optional<Shape> block = weight.config()["weight_block_size"].integers()) {
    groups.push_back(group_of_block(shape, *block));
  }
  const bool has_settings = !settings.empty();
  std::erase_if(settings, [&](ConfigValue each) {
    const std::optional<Shape> block = block_of(each);
    if (block && grid_shape(shape, group_of_block(shape, *block)) != grid) {
      return true;
    }
    if (block) {
      groups.push_back(group_of_block(shape, *block));
    }
    return false;
  });
  if (has_settings && settings.empty()) {
    weight.fail_unknown_layout();
  }
  if (std::ranges::adjacent_find(groups, std::not_equal_to()) != groups.end()) {
    weight.fail_unsettled("which of config_groups the weight is in");
  }
  parts.group = groups.empty() ? inferred_group(weight, shape, grid, last) : groups.front();
  if (std::optional<Tensor> g_idx = weight.find("_g_idx")) {
    parts.index = {*std::move(g_idx), shape.size() - 1};
  }
  const auto is_asymmetric = [](ConfigValue each) { return each["symmetric"].word() == "false"; };
  parts.zeros = has_settings && std::ranges::all_of(settings, is_asymmetric)
                    ? weight.need("_zero_point")
                    : weight.find("_zero_point");
  parts.rounding = Quantised::kCalibrated;
  return parts;
}

/// E2M1 codes, two to a byte along the last axis, in groups along it.
Tensor fp4_weight(const Tensor& bytes, Tensor scales, std::int64_t group_size) {
  const std::size_t axis = bytes.rank() - 1;
  Quantised parts{unpacked_codes(bytes, {4, axis, checked_multiply(bytes.shape()[axis], 2)}),
                  std::move(scales), Shape(bytes.rank(), 1)};
  parts.group.back() = group_size;
  for (std::uint16_t code = 0; code < 16; ++code) {
    parts.book.push_back(decode_small_float(DType::Float4E2M1FN, code));
  }
  return dequantised(std::move(parts));
}

Tensor nvfp4_weight(const StoredWeight& weight, const Tensor& global_scale, ScaleUse use) {
  weight.require_codes({DType::UInt8}, 2);
  const Tensor& scales = weight.scales();
  if (scales.dtype() != DType::Float8E4M3FN || scales.rank() != weight.codes().rank()) {
    weight.fail_unknown_layout();
  }
  // Stacked experts have a global scale each.
  Shape group = whole_group(scales.shape());
  group[0] = global_scale.element_count() > 1 && scales.rank() > 2 ? 1 : group[0];
  return fp4_weight(weight.codes(),
                    dequantised({.codes = scales,
                                 .scales = with_rank_of(global_scale, scales.shape()),
                                 .group = std::move(group),
                                 .scale_use = use}),
                    kNvfp4Group);
}

Tensor mxfp4_weight(const StoredWeight& weight, const Tensor& bytes) {
  const Tensor& scales = weight.scales();
  if (scales.dtype() != DType::UInt8 && scales.dtype() != DType::Float8E8M0FNU) {
    weight.fail_unknown_layout();
  }
  return fp4_weight(bytes, {DType::Float8E8M0FNU, scales.layout(), scales.handle()}, kMxfp4Group);
}

Tensor pack_quantized_weight(StoredWeight& weight, std::vector<ConfigValue> settings) {
  const Tensor& words = weight.codes();
  if (weight.need("_shape").dtype() != DType::Int64 &&
      weight.need("_shape").dtype() != DType::Int32) {
    weight.fail_unknown_layout();
  }
  Shape shape;
  for (const double extent : weight.need_values("_shape", kRankLimit.maximum)) {
    shape.push_back(static_cast<std::int64_t>(std::clamp(extent, -1.0, 0x1p62)));
  }
  if (shape.size() != words.rank() || element_count_of(shape) == 0 ||
      !std::equal(shape.begin(), shape.end() - 1, words.shape().begin())) {
    fail("its weight_shape is {}, but the packed codes have shape {}", list_text(shape),
         list_text(words.shape()));
  }
  const auto has_bits = [](ConfigValue each, int bits) {
    return each["num_bits"].integer().value_or(8) == bits && each["type"].word() != "float";
  };
  std::vector<int> widths{1, 2, 3, 4, 5, 6, 7, 8};
  std::erase_if(widths, [&](int bits) {
    return words_for_codes(shape.back(), bits, words.dtype()) != words.shape().back() ||
           (!settings.empty() &&
            std::ranges::none_of(settings, [&](ConfigValue each) { return has_bits(each, bits); }));
  });
  if (widths.size() != 1) {
    widths.empty() ? weight.fail_unknown_layout() : weight.fail_unsettled("the number of bits");
  }
  const int bits = widths.front();
  std::erase_if(settings, [&](ConfigValue each) { return !has_bits(each, bits); });
  Quantised parts =
      under_grid(weight, unpacked_codes(words, {bits, shape.size() - 1, shape.back()}), settings,
                 LastGroup::Whole);
  // Signed codes are stored with half their range added, and so are zero points that are packed.
  if (parts.zeros && parts.zeros->dtype() == DType::Int32) {
    const std::size_t axis = shape.size() - 2;
    parts.zeros = unpacked_codes(*parts.zeros, {bits, axis, parts.scales.shape()[axis]});
  } else {
    parts.zero_offset = static_cast<float>(1 << (bits - 1));
  }
  return dequantised(std::move(parts));
}

}  // namespace

Tensor scaled_weight(StoredWeight& weight) {
  weight.require_method({"fp8", "compressed-tensors", "modelopt", "fbgemm_fp8"});
  std::vector<ConfigValue> settings = weight_settings(weight);
  if (const std::optional<Tensor> global_scale = weight.find("_scale_2")) {
    return nvfp4_weight(weight, *global_scale, ScaleUse::Multiply);
  }
  weight.require_codes({DType::Int8, DType::Float8E4M3FN, DType::Float8E4M3FNUZ, DType::Float8E5M2,
                        DType::Float8E5M2FNUZ},
                       1);
  if (!is_real_float(weight.scales().dtype())) {
    weight.fail_unknown_layout();
  }
  Quantised parts = under_grid(weight, weight.codes(), settings, LastGroup::MayBeShort);
  if (parts.zeros) {
    parts.zeros = with_rank_of(*parts.zeros, parts.codes.shape());
  }
  return dequantised(std::move(parts));
}

Tensor compressed_tensors_weight(StoredWeight& weight) {
  weight.require_method({"compressed-tensors"});
  std::vector<ConfigValue> settings = weight_settings(weight);
  weight.require_codes({DType::Int32, DType::UInt8}, 2);
  if (weight.codes().dtype() == DType::Int32) {
    return pack_quantized_weight(weight, std::move(settings));
  }
  if (const std::optional<Tensor> global_scale = weight.find("_global_scale")) {
    return nvfp4_weight(weight, *global_scale, ScaleUse::Divide);
  }
  return mxfp4_weight(weight, weight.codes());
}

Tensor gpt_oss_weight(StoredWeight& weight) {
  weight.require_method({"mxfp4"});
  weight.require_codes({DType::UInt8}, 3);
  Shape rows = weight.codes().shape();
  if (rows.back() != kMxfp4Group / 2) {
    weight.fail_unknown_layout();
  }
  rows.pop_back();
  rows.back() *= kMxfp4Group / 2;
  return with_last_axes_swapped(mxfp4_weight(weight, weight.codes().reshaped(rows)));
}

}  // namespace tenspect
