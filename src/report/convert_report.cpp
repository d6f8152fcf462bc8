#include "report/convert_report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "report/loss_report.hpp"

namespace tenspect {
namespace {

/// The file by which the result opens.
const std::string& entry_path_of(const Conversion& conversion, const std::string& output_path) {
  return conversion.shards && !conversion.shards->index_path.empty() ? conversion.shards->index_path
                                                                     : output_path;
}

void write_shard_keys(JsonWriter& json, const ShardPlan& plan) {
  json.key("shards").begin_array();
  for (const ShardPlan::Shard& shard : plan.shards) {
    json.begin_object().key("path").string(shard.path);
    json.key("tensors").integer(std::ssize(shard.tensors));
    json.key("bytes").integer(shard.size_bytes).end_object();
  }
  json.end_array().key("removed").begin_array();
  for (const std::string& path : plan.stale_paths) {
    json.string(path);
  }
  json.end_array();
}

}  // namespace

void write_conversion_text(const TextOutput& out, const Conversion& conversion,
                           const std::string& output_path) {
  const std::optional<ShardPlan>& plan = conversion.shards;
  const std::string shards = plan && plan->shards.size() > 1
                                 ? count_text(std::ssize(plan->shards), "shard") + " and "
                                 : "";
  out.line(fmt::format(
      "Wrote {} ({}) to {}{}{}", count_text(std::ssize(conversion.tensors), "tensor"),
      bytes_text(conversion.size_bytes), shards, printable(entry_path_of(conversion, output_path)),
      skipped_numbers_text(conversion.skipped)));
  if (plan && !plan->stale_paths.empty()) {
    out.line(fmt::format(
        "Removed {} of that model: {}{}", count_text(std::ssize(plan->stale_paths), "older file"),
        printable(plan->stale_paths.front()), plan->stale_paths.size() > 1 ? ", ..." : ""));
  }
  write_cast_losses_text(out, conversion.cast_counters);
}

void write_conversion_json(JsonWriter& json, const Conversion& conversion,
                           const std::string& output_path) {
  json.begin_object().key("ok").boolean(true).key("output").string(
      entry_path_of(conversion, output_path));
  if (conversion.shards) {
    write_shard_keys(json, *conversion.shards);
  }
  json.key("tensors").begin_array();
  for (const auto& [name, tensor] : conversion.tensors) {
    json.begin_object().key("name").string(name).key("dtype").string(tensor.dtype_name());
    json.key("shape").integers(tensor.shape()).key("bytes").integer(tensor.size_bytes());
    if (const auto counter = conversion.cast_counters.find(name);
        counter != conversion.cast_counters.end()) {
      write_cast_losses_json(json, counter->second->losses());
    }
    json.end_object();
  }
  json.end_array();
  write_cast_losses_json(json, total_losses(conversion.cast_counters));
  json.key("metadata_conflicts").begin_array();
  for (const MetadataConflict& conflict : conversion.metadata_conflicts) {
    json.begin_object().key("key").string(conflict.key).key("kept").string(conflict.kept_file);
    json.key("dropped").string(conflict.dropped_file).end_object();
  }
  json.end_array().end_object();
}

}  // namespace tenspect
