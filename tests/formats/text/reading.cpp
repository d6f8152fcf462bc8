#include "formats/text/reading.hpp"

#include "base/text.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "support/files.hpp"

namespace tenspect::test {

std::string described(const Tensor& tensor) {
  std::string text = std::string(tensor.dtype_name()) + " " + list_text(tensor.shape());
  if (!tensor.unreadable_reason().empty()) {
    return text + " unreadable";
  }
  for (const Scalar& value : tensor.values()) {
    text += " " + scalar_text(tensor.dtype(), value);
  }
  return text;
}

std::string described(const TensorFile& file) {
  std::vector<std::string> parts;
  for (const auto& entry : file.tensors) {
    parts.push_back(entry.id + " " + described(entry.tensor));
  }
  return joined(parts, "; ");
}

std::string reading_of(const std::string& path, const std::string& bytes,
                       const OpenOptions& options) {
  try {
    return described(open_bytes(path, bytes, options));
  } catch (const Error& error) {
    return "error: " + error.line();
  }
}

std::string besides_tensors(const std::string& path, const std::string& bytes) {
  const TensorFile file = open_bytes(path, bytes);
  std::vector<std::string> parts;
  for (const Skipped& part : file.skipped) {
    if (part.content == SkippedContent::Numbers) {
      parts.push_back(part.name + ": " + part.reason);
    }
  }
  for (const auto& [name, number] : file.numbers) {
    parts.push_back(name + " = " + scalar_text(number.dtype(), number.values().at(0)));
  }
  return joined(parts, "; ");
}

}  // namespace tenspect::test
