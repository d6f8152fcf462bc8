#include "checkpoint/weights.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <unordered_map>
#include <unordered_set>

#include "base/names.hpp"
#include "checkpoint/shards.hpp"
#include "formats/readers.hpp"
#include "io/opening_plan.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

// Both are in order of preference. ".bin" is last because it may hold anything.
constexpr auto kUsualWeightNames = std::to_array<std::string_view>(
    {"model.safetensors", "diffusion_pytorch_model.safetensors", "pytorch_model.bin",
     "diffusion_pytorch_model.bin", "adapter_model.safetensors", "adapter_model.bin",
     "model.onnx"});
constexpr auto kWeightExtensions = std::to_array<std::string_view>(
    {".safetensors", ".sft", ".gguf", ".pt", ".pth", ".ckpt", ".onnx", ".bpk", ".mpk", ".mpk.gz",
     ".npz", ".pt2", ".msgpack", ".bin"});

/// The files that a trainer saves beside the weights.
constexpr std::string_view kTrainerState =
    "training_args* optimizer* scheduler* scaler* rng_state* random_states*";

std::size_t position_among(std::span<const std::string_view> choices, std::string_view wanted) {
  return std::ranges::find(choices, wanted) - choices.begin();
}

Weights ranked_weights(const std::string& path, std::string plain_name, WeightsKind kind) {
  const WeightsRank rank{.name = position_among(kUsualWeightNames, plain_name),
                         .extension = position_among(kWeightExtensions, extension_of(plain_name)),
                         .kind = kind};
  return {path, std::move(plain_name), {path}, rank, std::nullopt};
}

class WeightsFinder {
 public:
  WeightsFinder(const Store& store, ModelSign sign, const OpenOptions& options)
      : store_(store), sign_(sign), is_bin_raw_(options.raw.has_value()) {}

  std::vector<Weights> find(const std::vector<std::string>& files) && {
    for (const std::string& path : files) {
      if (has_shard_index_name(path)) {
        add_index(path);
      }
    }
    for (const std::string& path : files) {
      add_file(path);
    }
    std::ranges::stable_sort(found_, {}, &Weights::rank);
    return std::move(found_);
  }

 private:
  void add_index(const std::string& path) {
    const Input input = open_input(store_, path);
    std::optional<ShardIndex> index = read_shard_index(input);
    if (!index) {
      // Ordinary JSON is let be, but a stand-in for the index, such as an error page, must fail.
      static_cast<void>(read_file(input));
      return;
    }
    const std::vector<std::string> shards = index->shard_paths();
    const std::string name = own_name_of(path);
    Weights weights =
        ranked_weights(path, name.substr(0, name.rfind(".index.json")), WeightsKind::Indexed);
    const ReadPlan reads = plan_opening(store_, shards);
    std::ranges::copy_if(shards, std::back_inserter(weights.files),
                         [&](const std::string& shard) { return store_.exists(shard); });
    weights.rank.extension = position_among(kWeightExtensions, extension_of(shards.front()));
    weights.rank.has_no_shards = weights.files.size() == 1;
    weights.index = std::move(index);
    indexed_.insert(shards.begin(), shards.end());
    found_.push_back(std::move(weights));
    sign_ = std::max(sign_, ModelSign::UsualNames);
  }

  void add_file(const std::string& path) {
    const std::string extension = extension_of(path);
    if (position_among(kWeightExtensions, extension) == kWeightExtensions.size() ||
        (sign_ == ModelSign::None && extension != ".gguf")) {
      return;
    }
    const std::string name = own_name_of(path);
    if ((is_bin_raw_ && extension == ".bin") || indexed_.contains(path) ||
        matches_one_of(kTrainerState, name)) {
      return;
    }
    const std::optional<ShardName> shard = parse_shard_name(path);
    if (!shard) {
      add_if_model(ranked_weights(path, name, WeightsKind::OneFile));
    } else if (const auto set = sets_.find(shard->path_of(-1)); set != sets_.end()) {
      found_[set->second].files.push_back(path);
    } else {
      const std::string stem = own_name_of(shard->before);
      const std::string plain_name = stem.substr(0, stem.size() - 1) + extension;
      if (add_if_model(ranked_weights(path, plain_name, WeightsKind::Numbered))) {
        sets_.emplace(shard->path_of(-1), found_.size() - 1);
      }
    }
  }

  bool add_if_model(Weights weights) {
    const bool is_model =
        sign_ == ModelSign::Config ||
        (sign_ == ModelSign::UsualNames && weights.rank.name < kUsualWeightNames.size()) ||
        (weights.rank.kind == WeightsKind::Numbered && weights.plain_name.ends_with(".gguf"));
    if (is_model) {
      found_.push_back(std::move(weights));
    }
    return is_model;
  }

  const Store& store_;
  ModelSign sign_;
  bool is_bin_raw_;
  std::unordered_set<std::string> indexed_;
  /// Each numbered set's place in `found_`, by a path that stands for all its shards.
  std::unordered_map<std::string, std::size_t> sets_;
  std::vector<Weights> found_;
};

}  // namespace

std::span<const std::string_view> usual_weight_names() { return kUsualWeightNames; }

std::vector<Weights> find_weights(const Store& store, const std::vector<std::string>& files,
                                  ModelSign sign, const OpenOptions& options) {
  return WeightsFinder(store, sign, options).find(files);
}

std::optional<Weights> find_distributed(const Store& store, const std::string& folder,
                                        const std::vector<StoreEntry>& entries) {
  std::vector<std::string> files;
  bool has_parts = false;
  for (const StoreEntry& entry : entries) {
    has_parts = has_parts || entry.key.ends_with(".distcp");
    if (entry.key.ends_with(".metadata") &&
        matches_one_of(".metadata __*.metadata", std::string(file_name_of(entry.key)))) {
      files.push_back(entry.key);
    }
  }
  // A web server's index may hide the metadata, or there may be no index.
  if (files.empty() && !has_parts && store.can_list(folder)) {
    return std::nullopt;
  }
  for (const char* const name : {".metadata", "__0.metadata"}) {
    const std::string key = as_folder(folder) + name;
    if (store.is_file(key) && is_distributed(open_input(store, key))) {
      files.push_back(key);
      return Weights{key, name, std::move(files), {.kind = WeightsKind::Indexed}};
    }
  }
  return std::nullopt;
}

TensorFile open_weights(const Store& store, const Weights& weights, const OpenOptions& options) {
  if (weights.index) {
    return open_indexed_shards(store, *weights.index);
  }
  if (const std::optional<ShardName> shard = parse_shard_name(weights.path)) {
    return open_numbered_shards(store, weights.path, *shard);
  }
  return read_file(open_input(store, weights.path,
                              {.dequantize = options.dequantize, .scrutiny = options.scrutiny}));
}

}  // namespace tenspect
