#include "report/convert_report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace tenspect {

void write_conversion_text(const TextOutput& out, const Conversion& conversion,
                           const std::string& output_path) {
  out.line(fmt::format("Wrote {} ({}) to {}", count_text(std::ssize(conversion.tensors), "tensor"),
                       bytes_text(conversion.size_bytes), printable(output_path)));
}

void write_conversion_json(JsonWriter& json, const Conversion& conversion,
                           const std::string& output_path) {
  json.begin_object().key("ok").boolean(true).key("output").string(output_path);
  json.key("tensors").begin_array();
  for (const auto& [name, tensor] : conversion.tensors) {
    json.begin_object().key("name").string(name).key("dtype").string(tensor.dtype_name());
    json.key("shape").integers(tensor.shape()).key("bytes").integer(tensor.size_bytes());
    json.end_object();
  }
  json.end_array().end_object();
}

}  // namespace tenspect
