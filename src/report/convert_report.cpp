#include "report/convert_report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "report/loss_report.hpp"

namespace tenspect {

void write_conversion_text(const TextOutput& out, const Conversion& conversion,
                           const std::string& output_path) {
  out.line(fmt::format("Wrote {} ({}) to {}{}",
                       count_text(std::ssize(conversion.tensors), "tensor"),
                       bytes_text(conversion.size_bytes), printable(output_path),
                       skipped_numbers_text(conversion.skipped)));
  write_cast_losses_text(out, conversion.cast_counters);
}

void write_conversion_json(JsonWriter& json, const Conversion& conversion,
                           const std::string& output_path) {
  json.begin_object().key("ok").boolean(true).key("output").string(output_path);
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
