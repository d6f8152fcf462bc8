#include "checkpoint/shard_index.hpp"

#include <algorithm>
#include <span>
#include <unordered_set>

#include "base/fail.hpp"
#include "base/json_tree.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

/// Under another name than an index's, only a start like this leads to parsing.
bool may_be_shard_index(const Input& input) {
  const bool is_read_raw = input.options.raw && input.extension != ".json";
  return !is_read_raw && input.source->size_bytes() <= kHeaderLimit.maximum &&
         trimmed(input.head).starts_with('{') && glob_matches(R"(*"weight_map"*:*\{*)", input.head);
}

/// Keras maps each layer's group to the shard, or the list of shards, that it lies in. False for
/// any other entry.
bool add_keras_shards(const JsonTree& entry, ShardIndex& index) {
  const std::span<const JsonTree> shards =
      entry.children.empty() ? std::span(&entry, 1) : std::span(entry.children);
  if (!std::ranges::all_of(
          shards, [](const JsonTree& shard) { return shard.text.ends_with(".weights.h5"); })) {
    return false;
  }
  for (const JsonTree& shard : shards) {
    index.entries.push_back({entry.key, shard.text});
  }
  index.names_tensors = false;
  return true;
}

std::optional<ShardIndex> parse_shard_index(const Input& input) {
  require_within(kHeaderLimit, input.source->size_bytes());
  const std::string text = input.source->read_string(0, input.source->size_bytes());
  if (text.find("\"weight_map\"") == std::string::npos) {
    return std::nullopt;
  }
  std::optional<ShardIndex> index;
  for (JsonTree& map : parse_json_tree(text, "the shard index", 3).children) {
    if (map.key != "weight_map" || map.kind != JsonTree::Kind::Object) {
      continue;
    }
    require_within(kTensorCountLimit, std::ssize(map.children));
    index = ShardIndex{input.path, {}};  // As in Python, the last of a repeated key counts.
    for (JsonTree& entry : map.children) {
      if (add_keras_shards(entry, *index)) {
        continue;
      }
      if (entry.kind != JsonTree::Kind::String) {
        fail("the weight_map entry '{}' is not a file name", excerpt(entry.key));
      }
      index->entries.push_back({std::move(entry.key), std::move(entry.text)});
    }
  }
  if (index && index->entries.empty()) {
    fail("the shard index has an empty weight_map");
  }
  return index;
}

}  // namespace

std::vector<std::string> ShardIndex::shard_paths() const {
  std::unordered_set<std::string_view> seen;
  std::vector<std::string> paths;
  for (const Entry& entry : entries) {
    if (seen.insert(entry.shard).second) {
      paths.push_back(
          in_context(path, entry.tensor, [&] { return sibling_path(path, entry.shard); }));
    }
  }
  std::sort(paths.begin(), paths.end(), natural_less);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

bool has_shard_index_name(std::string_view path) {
  if (path.size() < 5 || lower_case(path.substr(path.size() - 5)) != ".json") {
    return false;
  }
  const std::string name = lower_case(file_name_of(path));
  return name.find(".index.") != std::string::npos;
}

std::optional<ShardIndex> read_shard_index(const Input& input) {
  const bool is_named_so = has_shard_index_name(input.path);
  if (!is_named_so && !may_be_shard_index(input)) {
    return std::nullopt;
  }
  try {
    return parse_shard_index(with_text_in_utf8(input));
  } catch (const Error& error) {
    if (is_named_so || error.kind() != ErrorKind::BadInput) {
      throw with_context(error, input.path, {});
    }
    return std::nullopt;  // It may well be a tensor that is called weight_map.
  }
}

}  // namespace tenspect
