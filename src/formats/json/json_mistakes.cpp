#include "formats/json/json_mistakes.hpp"

#include <algorithm>
#include <initializer_list>

#include "base/text.hpp"

namespace tenspect {

std::string_view advice_on_json_mistake(std::string_view text, const char* position) {
  const std::string_view before = trimmed(std::string_view(text.data(), position));
  const std::string_view rest = text.substr(position - text.data());
  const auto starts_with_any = [&](std::initializer_list<std::string_view> starts) {
    return std::any_of(starts.begin(), starts.end(),
                       [&](std::string_view start) { return rest.starts_with(start); });
  };
  if (rest.empty()) {
    return " (is the file cut off?)";
  }
  if (before.ends_with(',') && starts_with_any({"]", "}"})) {
    return " (remove the trailing comma before it)";
  }
  if (starts_with_any({"//", "/*", "#"})) {
    return " (remove the comment)";
  }
  if (starts_with_any({"```"})) {
    return " (remove the Markdown code fence)";
  }
  if (starts_with_any({"..."})) {
    return " (this printout leaves values out; write the tensor with json.dump)";
  }
  if (starts_with_any(
          {"'", "(", "True", "False", "None", "nan", "inf", "-inf", "tensor(", "array(", "np."})) {
    return " (this is how Python prints a value; write it with json.dump)";
  }
  if (starts_with_any({"\ufeff"})) {
    return " (this is a byte-order mark, as where files were joined; remove it)";
  }
  if (starts_with_any({"\u201c", "\u201d"})) {
    return " (use straight quotes)";
  }
  return before.empty() ? " (JSON cannot have a title or a header)" : "";
}

}  // namespace tenspect
