#include "commands/unpicked_scales.hpp"

#include "base/fail.hpp"
#include "checkpoint/shard_name.hpp"
#include "commands/reruns.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"
#include "tensor/scaled_codes.hpp"

namespace tenspect {
namespace {

/// The paths that hold what `picked` lacks of its checkpoint. A pipe cannot be read again.
std::unordered_set<std::string> paths_around(const TensorFile& picked) {
  std::unordered_set<std::string> paths;
  std::size_t held_count = 0;
  for (const FileInfo& file : picked.files) {
    held_count += file.tensor_count;
  }
  const Store& store = store_for(picked.path);
  if (held_count > picked.tensors.size() && picked.path != "-" &&
      store.stat(picked.path).kind != EntryKind::Special) {
    paths.insert(picked.path);
  }
  if (const auto shard = parse_shard_name(file_name_of(picked.path)); shard && shard->count > 1) {
    for (const StoreEntry& entry : store.list(std::string(folder_of(picked.path)) + ".")) {
      const auto other = parse_shard_name(file_name_of(entry.key));
      if (other && other->before == shard->before && other->after == shard->after) {
        paths.insert(entry.key);
      }
    }
  }
  return paths;
}

}  // namespace

void UnpickedScales::require_cast_keeps_codes(const std::string& name, const Tensor& source,
                                              DType to) {
  if (source.dtype() == to) {
    return;
  }
  if (!names_) {
    std::unordered_set<std::string> paths;
    for (const TensorFile& file : picked_) {
      paths.merge(paths_around(file));
    }
    names_.emplace();
    for (const std::string& path : paths) {
      if (const std::optional<TensorFile> file = open_if_readable(path)) {
        for (const NamedTensors::Entry& entry : file->tensors) {
          names_->insert(entry.id);
        }
      }
    }
  }
  const HasName is_held = [&](const std::string& other) { return names_->contains(other); };
  if (const auto scales = scales_of(name, source.dtype(), is_held)) {
    in_context(source.provenance().file, name,
               [&] { require_codes_stay_codes(source.dtype(), to, *scales); });
  }
}

}  // namespace tenspect
