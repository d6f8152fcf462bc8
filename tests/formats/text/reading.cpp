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

}  // namespace tenspect::test
