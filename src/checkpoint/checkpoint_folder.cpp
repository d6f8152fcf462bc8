#include "checkpoint/checkpoint_folder.hpp"

#include <algorithm>
#include <array>
#include <compare>
#include <functional>
#include <unordered_set>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/combined_files.hpp"
#include "checkpoint/shards.hpp"
#include "io/file_source.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

// Both are in order of preference. ".bin" is last because it may hold anything.
constexpr auto kUsualWeightNames = std::to_array<std::string_view>(
    {"model.safetensors", "diffusion_pytorch_model.safetensors", "pytorch_model.bin",
     "diffusion_pytorch_model.bin", "model.onnx"});
constexpr auto kWeightExtensions =
    std::to_array<std::string_view>({".safetensors", ".sft", ".gguf", ".pt", ".pth", ".ckpt",
                                     ".onnx", ".bpk", ".mpk", ".mpk.gz", ".npz", ".bin"});

/// How the files that a trainer saves beside the weights begin.
constexpr auto kTrainerStatePrefixes = std::to_array<std::string_view>(
    {"training_args", "optimizer", "scheduler", "scaler", "rng_state", "random_states"});

enum class WeightsKind : std::uint8_t { Indexed, Numbered, OneFile };

/// The least is opened.
struct WeightsRank {
  /// Downloads often bring the index of a format whose shards they leave out.
  bool has_no_shards = false;
  std::size_t name = 0;
  std::size_t extension = 0;
  WeightsKind kind = WeightsKind::OneFile;

  // NOLINTNEXTLINE(modernize-use-nullptr): a false alarm on the defaulted comparison.
  friend auto operator<=>(const WeightsRank&, const WeightsRank&) = default;
};

/// One form of the weights in a folder.
struct Weights {
  /// The index, a shard, or the only file.
  std::string path;
  WeightsRank rank;
  std::optional<ShardIndex> index;
};

std::size_t position_among(std::span<const std::string_view> choices, std::string_view wanted) {
  return std::find(choices.begin(), choices.end(), wanted) - choices.begin();
}

/// `plain_name` is what the weights would be called as one file.
WeightsRank rank_weights(std::string_view plain_name, WeightsKind kind) {
  return {.name = position_among(kUsualWeightNames, plain_name),
          .extension = position_among(kWeightExtensions, extension_of(plain_name)),
          .kind = kind};
}

bool is_trainer_state(std::string_view name) {
  return std::any_of(kTrainerStatePrefixes.begin(), kTrainerStatePrefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); });
}

class WeightsFinder {
 public:
  WeightsFinder(const std::vector<std::string>& files, const OpenOptions& options)
      : is_bin_raw_(options.raw.has_value()) {
    for (const std::string& path : files) {
      has_config_ = has_config_ || file_name_of(path) == "config.json";
      if (has_shard_index_name(path)) {
        add_index(path);
      }
    }
    has_index_ = !found_.empty();
    for (const std::string& path : files) {
      add_file(path);
    }
  }

  /// The preferred first.
  [[nodiscard]] std::vector<Weights> finish() && {
    std::stable_sort(found_.begin(), found_.end(), [](const Weights& left, const Weights& right) {
      return left.rank < right.rank;
    });
    return std::move(found_);
  }

 private:
  void add_index(const std::string& path) {
    const Input input = make_input(path, open_source(path));
    std::optional<ShardIndex> index = read_shard_index(input);
    if (!index) {
      // Ordinary JSON is let be, but a stand-in for the index, such as an error page, must fail.
      static_cast<void>(read_file(input));
      return;
    }
    const std::vector<std::string> shards = index->shard_paths();
    WeightsRank rank =
        rank_weights(file_name_of(path.substr(0, path.rfind(".index.json"))), WeightsKind::Indexed);
    rank.extension = position_among(kWeightExtensions, extension_of(shards.front()));
    rank.has_no_shards = std::none_of(shards.begin(), shards.end(), path_exists);
    claimed_.insert(shards.begin(), shards.end());
    found_.push_back({path, rank, std::move(index)});
  }

  void add_file(const std::string& path) {
    const std::string extension = extension_of(path);
    const std::string_view name = file_name_of(path);
    if (position_among(kWeightExtensions, extension) == kWeightExtensions.size() ||
        (is_bin_raw_ && extension == ".bin") || claimed_.contains(path) || is_trainer_state(name)) {
      return;
    }
    if (const std::optional<ShardName> shard = parse_shard_name(path)) {
      if ((has_config_ || extension == ".gguf") && claimed_.insert(shard->path_of(-1)).second) {
        const std::string_view stem = file_name_of(shard->before);
        const std::string plain_name = std::string(stem.substr(0, stem.size() - 1)) + extension;
        found_.push_back({path, rank_weights(plain_name, WeightsKind::Numbered), std::nullopt});
      }
      return;
    }
    const WeightsRank rank = rank_weights(name, WeightsKind::OneFile);
    if (has_config_ || (has_index_ && rank.name < kUsualWeightNames.size())) {
      found_.push_back({path, rank, std::nullopt});
    }
  }

  bool is_bin_raw_;
  bool has_config_ = false;
  bool has_index_ = false;
  /// The shards of indexes, and a path that stands for each numbered set.
  std::unordered_set<std::string> claimed_;
  std::vector<Weights> found_;
};

/// Single files of equal rank, such as encoder.pt and decoder.pt, make one checkpoint together.
TensorFile open_weights(const std::string& folder, const Weights& best,
                        const std::vector<std::string>& equally_good) {
  if (best.rank.kind == WeightsKind::OneFile) {
    CombinedFiles parts(folder, NamePrefix::None);
    parts.add_files(equally_good, {});
    return std::move(parts).finish();
  }
  if (equally_good.size() > 1) {
    throw Error(fmt::format("holds {} checkpoints: {} (name one of them)", equally_good.size(),
                            file_names_text(equally_good)),
                folder);
  }
  return best.index ? open_indexed_shards(*best.index)
                    : open_numbered_shards(folder, *parse_shard_name(best.path));
}

}  // namespace

bool has_binary_tensor_extension(const std::string& path) {
  const Reader* const reader = reader_for_extension(extension_of(path));
  return reader != nullptr && reader->content == Content::Binary;
}

bool has_checkpoint(const std::vector<std::string>& files) {
  return !WeightsFinder(files, {}).finish().empty();
}

std::optional<TensorFile> open_checkpoint(const std::string& folder,
                                          const std::vector<std::string>& files,
                                          const OpenOptions& options) {
  const std::vector<Weights> found = WeightsFinder(files, options).finish();
  if (found.empty()) {
    return std::nullopt;
  }
  std::vector<std::string> chosen;
  for (const Weights& weights : found) {
    if (weights.rank == found.front().rank) {
      chosen.push_back(weights.path);
    }
  }
  TensorFile checkpoint = open_weights(folder, found.front(), chosen);
  checkpoint.path = folder;
  std::vector<std::string> unopened = not_read_for(checkpoint, files);
  std::erase_if(unopened, std::not_fn(has_binary_tensor_extension));
  if (!unopened.empty()) {
    add_note_to(checkpoint, fmt::format("opened {} as the checkpoint, and skipped {}",
                                        file_names_text(chosen), file_names_text(unopened)));
  }
  return checkpoint;
}

}  // namespace tenspect
