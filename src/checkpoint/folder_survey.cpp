#include "checkpoint/folder_survey.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "checkpoint/saved_dataset.hpp"
#include "checkpoint/shard_name.hpp"
#include "checkpoint/unlisted_folder.hpp"
#include "formats/zarr/zarr.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kLinkOutOfModel =
    "a link that leads out of the model's folder is followed only when it is named";

/// Where a folder stands in the walk.
struct FolderPlace {
  std::string path;
  std::string prefix;
  std::int64_t depth = 0;
  std::optional<std::size_t> model_place;
  /// For `stays_beside`, from the outermost model around it. Empty outside any model.
  std::string model_anchor;
  /// `UsualNames` below a model that has no weights at its top.
  ModelSign sign = ModelSign::None;
};

class FolderSurveyor {
 public:
  FolderSurveyor(const Store& store, const OpenOptions& options)
      : store_(store),
        options_(options),
        is_recursive_(options.folder_scope == FolderScope::Recursive) {
    for (const std::string& path : options.ignored_files) {
      if (std::string identity = store.stat(path).identity; !identity.empty()) {
        ignored_.insert(std::move(identity));
      }
    }
  }

  std::vector<SurveyedFolder> walk(const std::string& root) && {
    visited_.emplace(store_.stat(root).identity, root);
    visit({.path = root});
    // Links come last, so that a folder keeps its own name when "latest" leads to it too.
    for (std::size_t i = 0; i < links_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
      const auto [parent, place] = links_[i];
      if (as_folder(store_.resolve(root)).starts_with(as_folder(store_.resolve(place.path))) &&
          !store_.is_same_file(root, place.path)) {
        skip_folder(parent, place, "a link to a folder that holds this one is not followed");
      } else {
        descend(parent, place);
      }
    }
    return std::move(folders_);
  }

 private:
  void visit(FolderPlace place) {
    in_context(place.path, {}, [&] { require_within(kNestingLimit, place.depth); });
    const bool is_listed = store_.can_list(place.path);
    std::vector<StoreEntry> entries =
        is_listed ? store_.list(place.path) : usual_entries_in(store_, place.path);
    if (!ignored_.empty()) {
      std::erase_if(entries, [&](const StoreEntry& entry) {
        return ignored_.contains(store_.stat(entry.key).identity);
      });
    }
    const std::size_t own_place = folders_.size();
    SurveyedFolder& folder = folders_.emplace_back(SurveyedFolder{place.path, place.prefix});
    if (!is_listed) {
      folder.skipped.push_back({place.path, place.prefix, std::string(kUnlistedFolderReason)});
    }
    if (std::string reason = foreign_folder_reason(entries); !reason.empty()) {
      folder.model_place = place.model_place;
      folder.skipped.push_back({place.path, place.prefix, std::move(reason)});
      return;
    }
    for (StoreEntry& entry : entries) {
      if (entry.kind == EntryKind::Folder &&
          (is_recursive_ || extension_of(entry.key) == ".zarr") &&
          is_zarr_folder(store_, entry.key)) {
        entry.kind = EntryKind::File;
        folder.zarr_folders.insert(entry.key);
      }
    }
    std::unordered_set<std::string> claimed = find_model(entries, place, folder);
    folder.model_place = place.model_place = folder.model.empty() ? place.model_place : own_place;
    folder.surroundings = place.model_anchor.empty() ? Surroundings::Plain : Surroundings::Model;
    sort_files(entries, claimed, place, folder);
    note_missing_shards(folder);
    for (const StoreEntry& entry : entries) {
      if (entry.kind == EntryKind::Folder) {
        add_subfolder(own_place, entry, place, entries);
      }
    }
  }

  static const StoreEntry* entry_named(const std::vector<StoreEntry>& entries,
                                       std::string_view name) {
    const auto found = std::ranges::find_if(entries, [&](const StoreEntry& entry) {
      return entry.key.ends_with(name) && file_name_of(entry.key) == name;
    });
    return found == entries.end() ? nullptr : &*found;
  }

  [[nodiscard]] bool leads_out(const std::string& key, const FolderPlace& place) const {
    return !place.model_anchor.empty() && !stays_beside(store_, place.model_anchor, key);
  }

  /// Links may also lead to where the anchor does, as in a copy of a model that is made of links.
  /// A config is never read, so it counts only if what it leads to is a config or a cache's blob.
  [[nodiscard]] std::string anchor_of(const std::string& path, const StoreEntry* config,
                                      const std::vector<Weights>& found) const {
    if (config == nullptr || (!found.empty() && found.front().index)) {
      return found.front().path;
    }
    const std::string real = store_.resolve(config->key);
    const bool is_genuine =
        file_name_of(real) == file_name_of(config->key) || folder_of(real).ends_with("/blobs/");
    return is_genuine ? config->key : as_folder(path);
  }

  /// Returns the files of the weights that it puts in `folder`.
  std::unordered_set<std::string> find_model(const std::vector<StoreEntry>& entries,
                                             FolderPlace& place, SurveyedFolder& folder) const {
    std::vector<std::string> files;
    for (const StoreEntry& entry : entries) {
      const bool is_file = entry.kind == EntryKind::File || entry.kind == EntryKind::Missing;
      if (is_file && !file_name_of(entry.key).starts_with('.')) {
        files.push_back(entry.key);
      }
    }
    const StoreEntry* config = entry_named(entries, "config.json");
    ModelSign sign = config != nullptr ? ModelSign::Config : place.sign;
    for (const std::string_view name : {"adapter_config.json", "model_index.json"}) {
      config = config != nullptr ? config : entry_named(entries, name);
      sign = config != nullptr ? std::max(sign, ModelSign::UsualNames) : sign;
    }
    std::vector<Weights> found = find_weights(store_, files, sign, options_);
    if (std::optional<Weights> distributed = find_distributed(store_, folder.path, entries)) {
      found.insert(found.begin(), std::move(*distributed));
    }
    const bool has_weights_below =
        config != nullptr && std::ranges::none_of(files, has_binary_tensor_extension);
    if (place.model_anchor.empty() && (!found.empty() || has_weights_below)) {
      place.model_anchor = anchor_of(folder.path, config, found);
    }
    place.sign = !found.empty()      ? ModelSign::None
                 : has_weights_below ? ModelSign::UsualNames
                                     : place.sign;

    std::unordered_set<std::string> claimed;
    for (Weights& weights : found) {
      const bool is_best = folder.model.empty() || weights.rank == folder.model.front().rank;
      const bool is_readable_set = weights.rank.kind != WeightsKind::OneFile &&
                                   has_binary_tensor_extension(weights.files.back());
      const auto stray = std::ranges::find_if(
          weights.files, [&](const std::string& file) { return leads_out(file, place); });
      if (is_best && stray != weights.files.end()) {
        throw Error(std::string(kLinkOutOfModel), *stray);
      }
      if (is_best || (is_recursive_ && is_readable_set && stray == weights.files.end())) {
        claimed.insert(weights.files.begin(), weights.files.end());
        (is_best ? folder.model : folder.other_shard_sets).push_back(std::move(weights));
      } else if (weights.index) {
        claimed.insert(weights.path);
        skip(folder, weights.path, "a shard index", SkippedContent::Other);
      }
    }
    return claimed;
  }

  [[nodiscard]] FileVerdict verdict_on(const StoreEntry& entry, const FolderPlace& place,
                                       const SurveyedFolder& folder) const {
    if (std::string reason = companion_reason(entry, folder.surroundings); !reason.empty()) {
      const bool is_dump = is_recursive_ && folder.surroundings == Surroundings::Plain &&
                           is_dump_in_disguise(store_, entry);
      return {is_dump ? FileKind::UnlabelledText : FileKind::Companion, std::move(reason)};
    }
    // Lightning leaves a cell empty for each metric that a step did not log.
    if (file_name_of(entry.key) == "metrics.csv" &&
        store_.exists(as_folder(place.path) + "hparams.yaml")) {
      return {FileKind::Companion, std::string(kLogReason)};
    }
    // `datasets` keeps the result of each `map` beside the data, in its own cache too.
    if (const std::string_view name = file_name_of(entry.key);
        name.starts_with("cache-") && name.ends_with(".arrow") &&
        store_.exists(as_folder(place.path) + "dataset_info.json")) {
      return {FileKind::Companion, "a dataset's cache"};
    }
    if (entry.is_link && leads_out(entry.key, place)) {
      return {FileKind::Unreadable, std::string(kLinkOutOfModel)};
    }
    if (!is_recursive_ && file_name_of(entry.key).starts_with('.')) {
      return {FileKind::Unreadable, "hidden"};
    }
    return folder.zarr_folders.contains(entry.key) ? FileVerdict{}
                                                   : classify_file(store_, entry, options_);
  }

  void sort_files(const std::vector<StoreEntry>& entries,
                  const std::unordered_set<std::string>& claimed, const FolderPlace& place,
                  SurveyedFolder& folder) const {
    std::vector<std::pair<const std::string*, FileKind>> readable;
    std::optional<SavedDataset> dataset;
    if (const StoreEntry* const state = entry_named(entries, "state.json");
        state != nullptr && state->kind == EntryKind::File && !leads_out(state->key, place) &&
        entry_named(entries, "dataset_info.json") != nullptr) {
      dataset.emplace(store_, state->key);
    }
    for (const StoreEntry& entry : entries) {
      if (entry.kind == EntryKind::Folder || claimed.contains(entry.key)) {
        continue;
      }
      const auto of_dataset = dataset ? dataset->verdict_on(entry.key) : std::nullopt;
      FileVerdict verdict = of_dataset ? *of_dataset : verdict_on(entry, place, folder);
      if (verdict.kind < FileKind::Unreadable) {
        readable.emplace_back(&entry.key, verdict.kind);
      } else {
        skip(folder, entry.key, std::move(verdict.reason),
             verdict.kind == FileKind::Companion ? SkippedContent::Other : SkippedContent::Numbers);
      }
    }
    // The folder stands for the files of the first kind that it has.
    FileKind first = FileKind::UnlabelledBinary;
    for (const auto& [path, kind] : readable) {
      first = std::min(first, kind);
    }
    const bool has_own_files = !folder.model_place;
    for (const auto& [path, kind] : readable) {
      if (has_own_files && kind == first) {
        folder.tensor_files.push_back(*path);
      } else if (is_recursive_) {
        folder.other_files.push_back(*path);
      } else {
        skip(folder, *path,
             !folder.model.empty()    ? "beside the model"
             : kind == FileKind::Text ? "text beside binary tensor files"
                                      : "without a tensor format's extension");
      }
    }
  }

  /// Shards without an index or a config.json open as separate files, so a gap would go unseen.
  void note_missing_shards(SurveyedFolder& folder) const {
    std::unordered_set<std::string> checked_sets;
    for (const std::vector<std::string>* files : {&folder.tensor_files, &folder.other_files}) {
      for (const std::string& path : *files) {
        const std::optional<ShardName> shard = parse_shard_name(path);
        if (!shard || !checked_sets.insert(shard->path_of(0)).second) {
          continue;
        }
        const std::int64_t first = store_.exists(shard->path_of(0)) ? 0 : 1;
        for (std::int64_t number = first; number - first < shard->count; ++number) {
          if (const std::string wanted = shard->path_of(number); !store_.exists(wanted)) {
            skip(folder, wanted, "a shard that is missing");
            break;
          }
        }
      }
    }
  }

  void add_subfolder(std::size_t parent, const StoreEntry& entry, const FolderPlace& outer,
                     const std::vector<StoreEntry>& siblings) {
    const std::string name = own_name_of(entry.key);
    FolderPlace place = outer;
    place.path = entry.key;
    place.prefix = join_name(outer.prefix, name);
    ++place.depth;
    if (std::string reason = companion_reason(entry, {}); !reason.empty()) {
      skip_folder(parent, place, std::move(reason), SkippedContent::Other);
    } else if ((name == "blobs" || name == "refs") && is_hub_cache(outer.path, siblings)) {
      skip_folder(parent, place, "the Hub's cache is read through its snapshots",
                  SkippedContent::Other);
    } else if (!is_recursive_) {
      skip_folder(parent, place, "subfolders are read only when recursive");
    } else if (!entry.is_link) {
      descend(parent, place);
    } else if (leads_out(entry.key, place)) {
      skip_folder(parent, place, std::string(kLinkOutOfModel));
    } else {
      links_.emplace_back(parent, std::move(place));
    }
  }

  [[nodiscard]] bool is_hub_cache(const std::string& path,
                                  const std::vector<StoreEntry>& entries) const {
    const std::string real = as_folder(store_.resolve(path));
    return entry_named(entries, "snapshots") != nullptr &&
           file_name_of(std::string_view(real).substr(0, real.size() - 1)).find("--") != real.npos;
  }

  void descend(std::size_t parent, const FolderPlace& place) {
    const auto [seen, is_new] = visited_.emplace(store_.stat(place.path).identity, place.path);
    if (is_new) {
      visit(place);
    } else {
      skip_folder(parent, place, "the same folder as " + seen->second, SkippedContent::Other);
    }
  }

  static void skip(SurveyedFolder& folder, const std::string& path, std::string reason,
                   SkippedContent content = SkippedContent::Numbers) {
    folder.skipped.push_back({path, folder.name_for(path), std::move(reason), content});
  }

  void skip_folder(std::size_t parent, const FolderPlace& place, std::string reason,
                   SkippedContent content = SkippedContent::Numbers) {
    folders_[parent].skipped.push_back({place.path, place.prefix, std::move(reason), content});
  }

  const Store& store_;
  const OpenOptions& options_;
  bool is_recursive_;
  /// Identities.
  std::unordered_set<std::string> ignored_;
  /// Each folder's path, by its identity.
  std::unordered_map<std::string, std::string> visited_;
  /// Links to folders, each with the place in `folders_` of the one that it is in.
  std::vector<std::pair<std::size_t, FolderPlace>> links_;
  std::vector<SurveyedFolder> folders_;
};

}  // namespace

std::string SurveyedFolder::name_for(const std::string& file) const {
  return join_name(prefix, stem_of(file));
}

std::vector<SurveyedFolder> survey_folder(const Store& store, const std::string& folder,
                                          const OpenOptions& options) {
  return FolderSurveyor(store, options).walk(folder);
}

}  // namespace tenspect
