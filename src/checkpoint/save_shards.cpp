#include "checkpoint/save_shards.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <unordered_set>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "checkpoint/shard_name.hpp"
#include "formats/format.hpp"
#include "io/output_set.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kShardExtension = ".safetensors";

/// 0 if `unit`, in lower case, is none.
double bytes_per_unit(std::string_view unit) {
  if (unit.empty() || unit == "b") {
    return 1;
  }
  const std::size_t prefix = std::string_view("kmgt").find(unit.front());
  const std::string_view rest = unit.substr(1);
  const double base = rest.empty() || rest == "b" ? 1000 : rest == "i" || rest == "ib" ? 1024 : 0;
  return prefix == std::string_view::npos ? 0 : std::pow(base, static_cast<double>(prefix + 1));
}

std::string index_path_of(const std::string& model_path) { return model_path + ".index.json"; }

std::string shard_path_of(const std::string& model_path, std::int64_t number, std::int64_t count) {
  const std::size_t dot = model_path.size() - kShardExtension.size();
  return fmt::format("{}-{:05}-of-{:05}{}", model_path.substr(0, dot), number, count,
                     model_path.substr(dot));
}

/// The existing files that a save under `model_path` could have written.
std::vector<std::string> earlier_save_of(const std::string& model_path) {
  const std::string folder(folder_of(model_path));
  const Store& store = store_for(model_path);
  std::vector<std::string> paths;
  if (!store.is_folder(folder + ".")) {
    return paths;
  }
  for (const StoreEntry& entry : store.list(folder + ".")) {
    const std::string path = folder + std::string(file_name_of(entry.key));
    const std::optional<ShardName> shard = parse_shard_name(path);
    if (path == model_path || path == index_path_of(model_path) ||
        (shard && path == shard_path_of(model_path, shard->number, shard->count))) {
      paths.push_back(path);
    }
  }
  return paths;
}

void write_shard_index(OutputFile& file, const ShardPlan& plan) {
  std::int64_t total_bytes = 0;
  for (const ShardPlan::Shard& shard : plan.shards) {
    total_bytes = checked_add(total_bytes, shard.size_bytes);
  }
  JsonWriter json([&](std::string_view piece) { file.append(bytes_of(piece)); });
  json.begin_object().key("metadata").begin_object().key("total_size").integer(total_bytes);
  json.end_object().key("weight_map").begin_object();
  for (const ShardPlan::Shard& shard : plan.shards) {
    for (const NamedTensors::Entry& entry : shard.tensors) {
      json.key(entry.id).string(file_name_of(shard.path));
    }
  }
  json.end_object().end_object();
}

}  // namespace

std::int64_t parse_shard_size(std::string_view text) {
  const std::string_view size = trimmed(text);
  double count = 0;
  const char* const end = std::from_chars(size.data(), size.data() + size.size(), count).ptr;
  const std::string unit = lower_case(trimmed({end, size.data() + size.size()}));
  const double bytes = std::round(count * bytes_per_unit(unit));
  if (!std::isfinite(bytes) || bytes < 1 || bytes >= 0x1p63) {
    fail(ErrorKind::BadUsage, "'{}' is no size for a shard, as 5GB, 512MiB or 1000000 would be",
         excerpt(text));
  }
  return static_cast<std::int64_t>(bytes);
}

std::string sharded_model_path(const std::string& path) {
  if (path.ends_with('/') || store_for(path).is_folder(path)) {
    return as_folder(path) + "model.safetensors";
  }
  if (extension_of(path) != kShardExtension || parse_shard_name(path)) {
    throw Error(ErrorKind::BadUsage,
                "the output of shards is a folder that exists, or a name such as "
                "model.safetensors, to which their numbers are added",
                {}, path);
  }
  return path;
}

std::vector<std::string> ShardPlan::paths() const {
  std::vector<std::string> all = stale_paths;
  for (const Shard& shard : shards) {
    all.push_back(shard.path);
  }
  if (!index_path.empty()) {
    all.push_back(index_path);
  }
  return all;
}

ShardPlan plan_shards(const std::string& model_path, const NamedTensors& tensors,
                      std::int64_t max_shard_bytes) {
  require_writable(model_path, tensors);
  ShardPlan plan;
  for (const auto& [name, tensor] : tensors) {
    if (plan.shards.empty() ||
        tensor.size_bytes() > max_shard_bytes - plan.shards.back().size_bytes) {
      plan.shards.push_back({model_path, {}});
    }
    plan.shards.back().tensors.register_tensor(name, tensor);
    plan.shards.back().size_bytes += tensor.size_bytes();
  }
  if (plan.shards.size() > 1) {
    plan.index_path = index_path_of(model_path);
    std::int64_t number = 0;
    for (ShardPlan::Shard& shard : plan.shards) {
      shard.path = shard_path_of(model_path, ++number, std::ssize(plan.shards));
    }
  }
  const std::vector<std::string> paths = plan.paths();
  const std::unordered_set<std::string> written(paths.begin(), paths.end());
  plan.stale_paths = earlier_save_of(model_path);
  std::erase_if(plan.stale_paths, [&](const std::string& path) { return written.contains(path); });
  return plan;
}

void save_shards(const ShardPlan& plan, const Metadata& metadata) {
  OutputSet files(plan.shards.size() + (plan.index_path.empty() ? 0 : 1));
  for (const std::string& path : plan.stale_paths) {
    files.remove(path);
  }
  std::size_t number = 0;
  for (const ShardPlan::Shard& shard : plan.shards) {
    files.write(number++, shard.path, [&](OutputFile& file) {
      in_context(shard.path, {},
                 [&] { writer_for(shard.path).write(file, shard.tensors, metadata); });
    });
  }
  if (!plan.index_path.empty()) {
    files.write(number, plan.index_path, [&](OutputFile& file) { write_shard_index(file, plan); });
  }
  files.commit();
}

}  // namespace tenspect
