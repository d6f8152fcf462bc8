#include "commands/unpicked_scales.hpp"

#include "base/fail.hpp"
#include "checkpoint/shard_name.hpp"
#include "commands/reruns.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"
#include "tensor/scaled_codes.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

/// A pipe cannot be read again.
bool can_reopen(const std::string& path) {
  return path != "-" && store_for(path).stat(path).kind != EntryKind::Special;
}

/// If `path` is named as a shard, adds all shards of its set.
void add_shards_beside(const std::string& path, std::unordered_set<std::string>& paths) {
  const auto shard = parse_shard_name(file_name_of(path));
  if (!shard || shard->count <= 1) {
    return;
  }
  const std::string folder = std::string(folder_of(path)) + ".";
  if (!store_for(path).can_list(folder)) {
    const ShardName own = *parse_shard_name(path);
    require_within(kShardCountLimit, own.count);
    for (std::int64_t number = 0; number <= own.count; ++number) {
      paths.insert(own.path_of(number));
    }
    return;
  }
  for (const StoreEntry& entry : store_for(path).list(folder)) {
    const auto other = parse_shard_name(file_name_of(entry.key));
    if (other && other->before == shard->before && other->after == shard->after) {
      paths.insert(entry.key);
    }
  }
}

}  // namespace

void UnpickedScales::require_cast_keeps_codes(const std::string& name, const Tensor& source,
                                              DType to) {
  // A dequantised weight has taken its scales in.
  if (source.dtype() == to ||
      (source.handle().is_existing() && source.handle().get()->rounding())) {
    return;
  }
  if (!names_) {
    std::unordered_set<std::string> paths;
    for (const TensorFile& file : picked_) {
      if (held_ == nullptr && file.naming == Naming::Stored && can_reopen(file.path)) {
        paths.insert(file.path);
      }
      add_shards_beside(file.path, paths);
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
  const HasName is_held = [&](const std::string& other) {
    return names_->contains(other) || (held_ != nullptr && held_->get(other) != nullptr);
  };
  if (const auto scales = scales_of(name, source, is_held)) {
    in_context(source.provenance().file, name,
               [&] { require_codes_stay_codes(source.dtype(), to, *scales); });
  }
}

}  // namespace tenspect
