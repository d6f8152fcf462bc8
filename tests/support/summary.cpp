#include "support/summary.hpp"

#include <fmt/format.h>

#include "layout/shape.hpp"
#include "support/tensors.hpp"

namespace tenspect::test {
namespace {

struct SummaryText {
  template <class Plain>
  std::string operator()(const Plain& value) const {
    return fmt::format("{}", value);
  }
  std::string operator()(const Complex& value) const {
    return fmt::format("{}{:+}j", value.real, value.imag);
  }
};

}  // namespace

std::string summary_of(const TensorFile& file, const std::string& name) {
  const Tensor& tensor = named(file.tensors, name);
  std::string text = fmt::format("{} {}:", tensor.dtype_name(), list_text(tensor.shape()));
  if (!tensor.unreadable_reason().empty()) {
    return text + " " + tensor.unreadable_reason();
  }
  for (const Scalar& value : tensor.values()) {
    text += " " + std::visit(SummaryText(), value);
  }
  return text;
}

}  // namespace tenspect::test
