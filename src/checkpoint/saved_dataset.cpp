#include "checkpoint/saved_dataset.hpp"

#include <string_view>

#include "base/fail.hpp"
#include "base/json_tree.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "checkpoint/shard_name.hpp"
#include "formats/text/text_file.hpp"
#include "io/paths.hpp"

namespace tenspect {

SavedDataset::SavedDataset(const Store& store, const std::string& state_path) {
  in_context(state_path, {}, [&] {
    const SourcePtr source = store.open(state_path);
    require_within(kHeaderLimit, source->size_bytes());
    const JsonTree state =
        parse_json_tree(text_sample(*source, source->size_bytes()), "the dataset's state");
    for (const JsonTree& file : state.member("_data_files").children) {
      const std::string& name = file.member("filename").text;
      const std::string path = sibling_path(state_path, name);
      if (!store.exists(path)) {
        fail("the shard '{}' is missing (finish the download, or name the shards to read)",
             excerpt(name));
      }
      shard_paths_.insert(path);
    }
  });
}

std::optional<FileVerdict> SavedDataset::verdict_on(const std::string& path) const {
  const std::string_view name = file_name_of(path);
  if (name == "state.json") {
    return FileVerdict{FileKind::Companion, "a config"};
  }
  if (name.starts_with("data-") && name.ends_with(".arrow") && parse_shard_name(path) &&
      !shard_paths_.empty() && !shard_paths_.contains(path)) {
    return FileVerdict{FileKind::Companion, "left by an earlier save of the dataset"};
  }
  return std::nullopt;
}

}  // namespace tenspect
