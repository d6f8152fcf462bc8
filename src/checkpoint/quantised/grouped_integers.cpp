#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "checkpoint/quantised/schemes.hpp"
#include "layout/shape.hpp"
#include "tensor/storage/dequantised.hpp"
#include "tensor/storage/packed_codes.hpp"

namespace tenspect {
namespace {

/// For GPTQ and AWQ, whose codes are stored as [inputs, outputs] and scales as [groups, outputs].
std::int64_t group_size_of(const StoredWeight& weight, std::int64_t inputs) {
  const ModelConfig& config = weight.config();
  const std::int64_t groups = weight.scales().shape()[0];
  // GPTQModel's `dynamic` gives some layers other settings, which their shapes show.
  if (config["dynamic"].children().empty()) {
    if (const auto stated =
            (config["group_size"] ? config["group_size"] : config["q_group_size"]).integer()) {
      return *stated == -1 ? inputs : *stated;
    }
  }
  if (groups == 0 || inputs % groups != 0) {
    weight.fail_unsettled("the group size");
  }
  return inputs / groups;
}

Tensor awq_weight(StoredWeight& weight, const Tensor& qzeros) {
  const std::int64_t outputs = weight.scales().shape()[1];
  const CodePacking packing{4, 1, outputs, CodeOrder::EvenThenOdd};
  return dequantised({.codes = unpacked_codes(weight.codes(), packing),
                      .scales = weight.scales(),
                      .group = {group_size_of(weight, weight.codes().shape()[0]), 1},
                      .zeros = unpacked_codes(qzeros, packing),
                      .rounding = Quantised::kCalibrated});
}

/// Version 1 stores each zero point less 1.
bool is_gptq_version1(StoredWeight& weight, const Tensor& zeros, int bits) {
  const ModelConfig& config = weight.config();
  if (!config.path.empty()) {
    return config["checkpoint_format"].word() != "gptq_v2" && config["format"].word() != "gptq_v2";
  }
  // A symmetric model has the middle code as every zero point. Version 1 would store that code
  // throughout only if every group were lopsided in just the same way.
  constexpr std::int64_t kSampled = 64;
  const Layout first_group = zeros.layout().selected(0, 0);
  const std::vector<int> sample =
      zeros.with_layout(first_group.sliced(0, 0, std::min(kSampled, first_group.element_count())))
          .to_vector<int>();
  const bool is_version2 = std::ranges::count(sample, 1 << (bits - 1)) == std::ssize(sample);
  weight.set_note(is_version2
                      ? "no config.json gives GPTQ's version: taken as 2 (gptq_v2) where the "
                        "stored zero points are all the middle code"
                      : "no config.json gives GPTQ's version: taken as 1, which adds 1 to each "
                        "stored zero point");
  return !is_version2;
}

Tensor gptq_weight(StoredWeight& weight, const Tensor& qzeros) {
  const ModelConfig& config = weight.config();
  const std::int64_t outputs = weight.scales().shape()[1];
  const std::optional<Tensor> g_idx = weight.find("g_idx");
  const std::optional<std::int64_t> stated_bits =
      config["dynamic"].children().empty() ? config["bits"].integer() : std::nullopt;
  std::vector<int> widths{2, 3, 4, 8};
  std::erase_if(widths, [&](int bits) {
    return stated_bits.value_or(bits) != bits ||
           words_for_codes(outputs, bits, DType::Int32) != qzeros.shape()[1] ||
           (g_idx && words_for_codes(g_idx->element_count(), bits, DType::Int32) !=
                         weight.codes().shape()[0]);
  });
  if (widths.size() != 1) {
    widths.empty() ? weight.fail_unknown_layout() : weight.fail_unsettled("the number of bits");
  }
  const int bits = widths.front();
  const std::int64_t inputs =
      g_idx ? g_idx->element_count() : checked_multiply(weight.codes().shape()[0], 32) / bits;
  Quantised parts{.codes = unpacked_codes(weight.codes(), {bits, 0, inputs}),
                  .scales = weight.scales(),
                  .group = {1, 1},
                  .zeros = unpacked_codes(qzeros, {bits, 1, outputs}),
                  .rounding = Quantised::kCalibrated};
  if (g_idx || (config["desc_act"].word() == "true" && config["static_groups"].word() != "true")) {
    parts.index = {weight.need("g_idx"), 0};
  } else {
    parts.group[0] = group_size_of(weight, inputs);
  }
  if (is_gptq_version1(weight, *parts.zeros, bits)) {
    parts.zero_offset = 1;
    parts.ambiguous_zero = static_cast<float>((1 << bits) - 1);
  }
  return dequantised(std::move(parts));
}

/// MLX's settings for this layer alone; absent if it has none.
ConfigValue layer_settings(const StoredWeight& weight) {
  std::string path = weight.codes().provenance().file;
  std::ranges::replace(path, '/', '.');
  const std::string_view layer =
      std::string_view(weight.stem()).substr(0, weight.stem().size() - 1);
  // A folder of several models puts parts of the file's path before the layer's own.
  for (std::size_t start = 0; path.find(layer.substr(0, start)) != std::string::npos;) {
    if (const ConfigValue own = weight.config()[layer.substr(start)]) {
      return own;
    }
    start = layer.find('.', start) + 1;
    if (start == 0) {
      break;
    }
  }
  return {};
}

}  // namespace

Tensor gptq_or_awq_weight(StoredWeight& weight) {
  const ModelConfig& config = weight.config();
  weight.require_method({"gptq", "awq"});
  for (const std::string_view key : {"checkpoint_format", "format"}) {
    config.method == "awq" ? weight.require_setting(config[key], {"gemm"})
                           : weight.require_setting(config[key], {"gptq", "gptq_v2"});
  }
  weight.require_setting(config["is_marlin_format"], {"false"});
  // A rotation changes the basis that the weights are in.
  weight.require_setting(config["rotation"], {});
  if (config.method == "awq") {
    weight.require_setting(config["version"], {"gemm"});
    weight.require_setting(config["bits"] ? config["bits"] : config["w_bit"], {"4"});
  }
  weight.require_codes({DType::Int32, DType::UInt32}, 2);
  const Tensor qzeros = weight.need("qzeros");
  const Shape& words = weight.codes().shape();
  const Shape& scales = weight.scales().shape();
  if (words.size() != 2 || scales.size() != 2 || qzeros.rank() != 2 ||
      qzeros.dtype() != weight.codes().dtype() || qzeros.element_count() == 0) {
    weight.fail_unknown_layout();
  }
  const bool is_gptq = words[1] == scales[1] && config.method != "awq";
  if (!is_gptq && (checked_multiply(words[1], 8) != scales[1] || config.method == "gptq")) {
    weight.fail_unknown_layout();
  }
  return with_last_axes_swapped(is_gptq ? gptq_weight(weight, qzeros) : awq_weight(weight, qzeros));
}

Tensor mlx_weight(StoredWeight& weight) {
  const ModelConfig& config = weight.config();
  weight.require_method({"mlx"});
  weight.require_codes({DType::UInt32}, 1);
  const ConfigValue own = layer_settings(weight);
  const auto setting = [&](std::string_view key) { return own[key] ? own[key] : config[key]; };
  weight.require_setting(own.children().empty() ? config["mode"] : own["mode"], {"affine"});
  weight.require_setting(setting("bits"), {"2", "3", "4", "5", "6", "8"});
  const std::optional<std::int64_t> bits = setting("bits").integer();
  const std::optional<std::int64_t> group_size = setting("group_size").integer();
  if (!bits || !group_size) {
    weight.fail_unsettled("MLX's bits and group_size");
  }
  const Tensor& words = weight.codes();
  const CodePacking packing{static_cast<int>(*bits), words.rank() - 1,
                            checked_multiply(words.shape().back(), 32) / *bits};
  Shape group(words.rank(), 1);
  group.back() = *group_size;
  Quantised parts{.codes = unpacked_codes(words, packing),
                  .scales = weight.scales(),
                  .group = std::move(group),
                  .biases = weight.need("biases")};
  // MLX has no short groups, so wrong settings cannot pass for them.
  if (parts.scales.shape() != grid_shape(parts.codes.shape(), parts.group) ||
      parts.biases->shape() != parts.scales.shape() || packing.count % *group_size != 0) {
    weight.fail_unknown_layout();
  }
  // The scale is rounded after the codes are chosen, and each code multiplies that error.
  parts.rounding.most_steps +=
      (parts.scales.dtype() == DType::BFloat16 ? 0x1p-8 : 0x1p-11) * 1.5 * (1 << *bits);
  parts.rounding.rms_steps *= parts.rounding.most_steps;
  parts.rounding.is_searched = true;
  return dequantised(std::move(parts));
}

}  // namespace tenspect
