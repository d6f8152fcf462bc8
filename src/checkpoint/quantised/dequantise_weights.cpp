#include "checkpoint/quantised/dequantise_weights.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/combined_files.hpp"
#include "checkpoint/quantised/schemes.hpp"
#include "checkpoint/shards.hpp"
#include "io/paths.hpp"
#include "io/url.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/storage/dequantised.hpp"

namespace tenspect {
namespace {

/// An ONNX model's reader has taken the weights that a node describes. These names are left where
/// the codes first pass through another node, as an embedding's pass through `Gather`.
Tensor per_tensor_onnx_weight(StoredWeight& weight) {
  const std::optional<Tensor> zero = weight.find("_zero_point");
  if (weight.scales().element_count() != 1 || !zero) {
    fail(ErrorKind::Unsupported,
         "these are quantised codes, and no ONNX node that is dequantised gives their settings");
  }
  return dequantised_per_tensor(weight.codes(), weight.scales(), zero);
}

Tensor values_of(SchemeFamily family, StoredWeight& weight) {
  // clang-format off
  switch (family) {
    case SchemeFamily::Scaled:            return scaled_weight(weight);
    case SchemeFamily::CompressedTensors: return compressed_tensors_weight(weight);
    case SchemeFamily::GptqOrAwq:         return gptq_or_awq_weight(weight);
    case SchemeFamily::BitsAndBytes4:     return bitsandbytes4_weight(weight);
    case SchemeFamily::BitsAndBytes8:     return bitsandbytes8_weight(weight);
    case SchemeFamily::GptOss:            return gpt_oss_weight(weight);
    case SchemeFamily::Mlx:               return mlx_weight(weight);
    case SchemeFamily::OnnxRuntime:       return per_tensor_onnx_weight(weight);
    case SchemeFamily::Unknown:           break;
  }
  // clang-format on
  weight.fail_unknown_layout();
}

class WeightFinder {
 public:
  WeightFinder(const Store& store, TensorFile& file) : store_(store), file_(file) {}

  [[nodiscard]] std::vector<DequantisedWeight> find_all() && {
    open_other_shards();
    const HasName has_name = [&](const std::string& name) { return pool().get(name) != nullptr; };
    std::vector<DequantisedWeight> weights;
    std::vector<const NamedTensors::Entry*> others;
    std::unordered_set<std::string> parts;
    for (const NamedTensors::Entry& entry : file_.tensors) {
      const ScaleNaming* const naming = naming_of(entry.id, entry.tensor.dtype(), has_name);
      if (naming != nullptr && naming->family != SchemeFamily::Unknown) {
        weights.push_back(weight_of(entry, *naming));
        parts.insert(weights.back().part_names.begin(), weights.back().part_names.end());
      } else if (can_hold_codes(entry.tensor.dtype())) {
        others.push_back(&entry);
      }
    }
    for (const NamedTensors::Entry* entry : others) {
      if (!parts.contains(entry->id)) {
        in_context(entry->tensor.provenance().file, entry->id,
                   [&] { reject_if_codes(*entry, has_name); });
      }
    }
    return weights;
  }

 private:
  /// Where parts are looked for.
  [[nodiscard]] const NamedTensors& pool() const {
    return all_shards_ ? all_shards_->tensors : file_.tensors;
  }

  /// Shards are cut by size, so one that was opened alone may end between a weight's parts.
  void open_other_shards() {
    const std::optional<ShardName> name = parse_shard_name(file_.path);
    if (!name || name->count < 2 || file_.files.size() != 1 ||
        std::ranges::none_of(file_.tensors, [](const NamedTensors::Entry& entry) {
          return can_hold_codes(entry.tensor.dtype());
        })) {
      return;
    }
    try {
      all_shards_ = open_numbered_shards(store_, file_.path, *name);
    } catch (const Error& error) {
      if (is_interruption(error)) {
        throw;
      }
      shards_error_ = error.message();
    }
    if (all_shards_ && std::ranges::any_of(file_.tensors, [&](const NamedTensors::Entry& entry) {
          return all_shards_->tensors.get(entry.id) == nullptr;
        })) {
      all_shards_.reset();  // Its number is outside the set.
    }
  }

  [[nodiscard]] const ModelConfig& config_for(const Tensor& codes) {
    const std::string& path = codes.provenance().file;
    const auto [entry, is_new] = configs_.try_emplace(std::string(folder_of(path)));
    if (is_new) {
      entry->second = read_model_config(store_, path);
      if (!entry->second.path.empty()) {
        file_.related_files.push_back(entry->second.path);
      }
    }
    return entry->second;
  }

  [[nodiscard]] DequantisedWeight weight_of(const NamedTensors::Entry& codes,
                                            const ScaleNaming& naming) {
    static const ModelConfig none;
    const ModelConfig& config =
        naming.family == SchemeFamily::OnnxRuntime ? none : config_for(codes.tensor);
    return in_context(codes.tensor.provenance().file, codes.id, [&] {
      StoredWeight weight(pool(), codes.id, naming, config);
      Tensor values = values_of(naming.family, weight);
      if (!weight.note().empty() && notes_.insert(weight.note()).second) {
        add_note_to(file_, weight.note());
      }
      DequantisedWeight result = std::move(weight).finish(std::move(values));
      // A tied embedding may also be there unquantised.
      if (naming.family == SchemeFamily::OnnxRuntime && pool().get(result.name) != nullptr) {
        result.name = codes.id;
      }
      return result;
    });
  }

  /// Codes that stayed as they are would pass for weights.
  void reject_if_codes(const NamedTensors::Entry& entry, const HasName& has_name) {
    const std::string& name = entry.id;
    if (const auto scales = scales_of(name, entry.tensor.dtype(), has_name)) {
      const ModelConfig& config = config_for(entry.tensor);
      fail(ErrorKind::Unsupported,
           "these are quantised codes with the scales '{}', in a scheme that is not dequantised{}",
           excerpt(*scales, 200), config.path.empty() ? "" : scheme_words(config));
    }
    const bool is_packed_weight = name.ends_with("qweight") || name.ends_with("weight_packed");
    if (entry.tensor.rank() < 2 ||
        !(is_packed_weight || name.ends_with("weight") || name.ends_with("proj_blocks"))) {
      return;
    }
    // A folder that is no model gives each file's tensors a prefix of their own.
    const std::string& path = entry.tensor.provenance().file;
    if (parse_shard_name(path) && name.find(stem_of(path) + ".") != std::string::npos) {
      shards_error_ = "without an index or a config.json, a folder's shards are read apart";
    }
    if (!shards_error_.empty()) {
      fail("these are quantised codes, and their scales may be in another shard: {}",
           shards_error_);
    }
    if (const ModelConfig& config = config_for(entry.tensor);
        is_packed_weight || !config.path.empty()) {
      fail("these are quantised codes, but no scales are stored with them{}",
           config.path.empty() ? "" : scheme_words(config));
    }
  }

  [[nodiscard]] static std::string scheme_words(const ModelConfig& config) {
    std::string words = fmt::format(" ({} has the quant_method '{}'", file_name_of(config.path),
                                    excerpt(config.method));
    for (const char* key : {"checkpoint_format", "format", "version"}) {
      if (config[key] && config[key].children().empty()) {
        return words + fmt::format(" and the {} '{}')", key, excerpt(config[key].word()));
      }
    }
    return words + ")";
  }

  const Store& store_;
  TensorFile& file_;
  std::optional<TensorFile> all_shards_;
  /// Why the other shards could not be opened.
  std::string shards_error_;
  /// By folder.
  std::map<std::string, ModelConfig> configs_;
  std::unordered_set<std::string> notes_;
};

}  // namespace

void dequantise_weights(const Store& store, TensorFile& file) {
  replace_codes(file.tensors, WeightFinder(store, file).find_all());
  for (const auto& [name, tensor] : file.tensors) {
    if (kind_of(tensor.dtype()) == DTypeKind::Quantised && tensor.unreadable_reason().empty()) {
      file.tensors.register_tensor(name, dequantised_blocks(tensor));
    }
  }
}

}  // namespace tenspect
