#include "checkpoint/shards.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "checkpoint/combined_files.hpp"
#include "io/opening_plan.hpp"
#include "io/paths.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

/// `referrer` is the file that leads to them.
TensorFile read_shards(const Store& store, const std::string& referrer,
                       const std::vector<std::string>& paths) {
  const ReadPlan reads = plan_opening(store, paths);
  std::vector<std::string> missing;
  std::copy_if(paths.begin(), paths.end(), std::back_inserter(missing),
               [&](const std::string& path) { return !store.is_file(path); });
  if (!missing.empty()) {
    fail("{} of {} {} missing: {} (finish the download, or open a single shard)", missing.size(),
         count_text(std::ssize(paths), "shard"), missing.size() == 1 ? "is" : "are",
         file_names_text(missing));
  }
  CombinedFiles shards(referrer);
  map_then_fold(
      std::ssize(paths),
      [&](std::int64_t i) {
        require_beside(store, referrer, paths[i]);
        return read_file(open_input(store, paths[i]));
      },
      [&](TensorFile shard) { shards.add(std::move(shard)); });
  TensorFile whole = std::move(shards).finish();
  for (FileInfo& file : whole.files) {
    file.role = file.role == FileRole::Whole ? FileRole::Shard : file.role;
  }
  return whole;
}

std::vector<std::string> numbered_shard_paths(const Store& store, const ShardName& name) {
  require_within(kShardCountLimit, name.count);
  // A few scripts count from 0, and some of those go up to the count as well.
  const bool is_from_zero = store.exists(name.path_of(0));
  const bool is_up_to_count = !is_from_zero || store.exists(name.path_of(name.count));
  std::vector<std::string> paths;
  for (std::int64_t i = is_from_zero ? 0 : 1; i < name.count + (is_up_to_count ? 1 : 0); ++i) {
    paths.push_back(name.path_of(i));
  }
  return paths;
}

std::optional<std::int64_t> split_integer(const FileInfo& file, std::string_view key) {
  if (file.format != "gguf") {
    return std::nullopt;
  }
  for (const MetadataEntry& entry : file.metadata) {
    const auto* number = std::get_if<std::int64_t>(&entry.value.value);
    if (number != nullptr && entry.key == key) {
      return *number;
    }
  }
  return std::nullopt;
}

/// Catches parts of different splits, or renamed ones, where their headers can tell.
void require_consistent_split(const TensorFile& whole) {
  const std::int64_t count = std::ssize(whole.files);
  for (std::int64_t i = 0; i < count; ++i) {
    const FileInfo& part = whole.files[i];
    const std::int64_t stated_index = split_integer(part, "split.no").value_or(i);
    const std::int64_t stated_count = split_integer(part, "split.count").value_or(count);
    if (stated_index != i || stated_count != count) {
      fail("{} is named as part {} of {}, but has split.no {} (from 0) and split.count {}",
           file_name_of(part.path), i + 1, count, stated_index, stated_count);
    }
    const auto stated_tensors = split_integer(part, "split.tensors.count");
    if (stated_tensors && *stated_tensors != std::ssize(whole.tensors)) {
      fail("the parts hold {}, but split.tensors.count is {} in {} (are they from one split?)",
           count_text(std::ssize(whole.tensors), "tensor"), *stated_tensors,
           file_name_of(part.path));
    }
  }
}

void compare_with_index(const ShardIndex& index, TensorFile& whole) {
  std::unordered_set<std::string_view> listed;
  for (const ShardIndex::Entry& entry : index.entries) {
    if (whole.tensors.get(entry.tensor) == nullptr) {
      throw Error(fmt::format("the index places it in {}, but no shard holds it (are the index and "
                              "the shards from one checkpoint?)",
                              excerpt(entry.shard)),
                  index.path, entry.tensor);
    }
    listed.insert(entry.tensor);
  }
  const auto unlisted = std::find_if(whole.tensors.begin(), whole.tensors.end(),
                                     [&](const auto& entry) { return !listed.contains(entry.id); });
  if (unlisted != whole.tensors.end()) {
    add_note_to(
        whole,
        fmt::format("included {} that the shards hold and the index does not list, such as {}",
                    count_text(std::ssize(whole.tensors) - std::ssize(listed), "tensor"),
                    unlisted->id));
  }
}

TensorFile with_other_gguf_parts(const Store& store, TensorFile file) {
  const FileInfo& info = file.files.front();
  const std::optional<ShardName> name = parse_shard_name(file.path);
  const std::int64_t count = split_integer(info, "split.count").value_or(name ? name->count : 1);
  if (count <= 1) {
    return file;
  }
  const std::int64_t index = split_integer(info, "split.no").value_or(name ? name->number - 1 : 0);
  if (index == 0 && name && name->number == 1) {
    return open_numbered_shards(store, file.path, *name);
  }
  const std::string first = name ? "open " + std::string(file_name_of(name->path_of(1)))
                                 : fmt::format(
                                       "name the parts from NAME-00001-of-{:05}.gguf on, "
                                       "and open the first",
                                       count);
  add_note_to(file, fmt::format("this is only shard {} of {} of a split GGUF; for all, {}",
                                static_cast<std::uint64_t>(index) + 1, count, first));
  return file;
}

}  // namespace

TensorFile open_indexed_shards(const Store& store, const ShardIndex& index) {
  return in_context(index.path, {}, [&] {
    const std::vector<std::string> paths = index.shard_paths();
    require_within(kShardCountLimit, std::ssize(paths));
    TensorFile whole = read_shards(store, index.path, paths);
    if (index.names_tensors) {
      compare_with_index(index, whole);
    }
    whole.related_files.push_back(index.path);
    return whole;
  });
}

TensorFile open_numbered_shards(const Store& store, const std::string& path,
                                const ShardName& name) {
  return in_context(path, {}, [&] {
    TensorFile whole = read_shards(store, path, numbered_shard_paths(store, name));
    require_consistent_split(whole);
    return whole;
  });
}

TensorFile with_other_shards(const Store& store, TensorFile file) {
  const std::string& format = file.files.front().format;
  if (format == "gguf") {
    return with_other_gguf_parts(store, std::move(file));
  }
  if (format == "safetensors" || format == "pytorch") {
    if (const auto name = parse_shard_name(file.path); name && name->count > 1) {
      add_note_to(
          file,
          fmt::format("this is only shard {} of {}; for all, open its *.index.json or its folder",
                      name->number, name->count));
    }
  }
  return file;
}

}  // namespace tenspect
