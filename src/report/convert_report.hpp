#pragma once

#include <string>

#include "base/json_writer.hpp"
#include "commands/convert.hpp"
#include "report/style.hpp"

namespace tenspect {

void write_conversion_text(const TextOutput& out, const Conversion& conversion,
                           const std::string& output_path);
void write_conversion_json(JsonWriter& json, const Conversion& conversion,
                           const std::string& output_path);

}  // namespace tenspect
