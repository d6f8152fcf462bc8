#pragma once

// `fmt` formatters for the library's types. They take a string's options, such as "{:>12}".

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tenspect/container.hpp"
#include "tenspect/dtype.hpp"
#include "tenspect/handle.hpp"
#include "tenspect/layout.hpp"
#include "tenspect/location.hpp"
#include "tenspect/reshape.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect::detail {

struct TextFormatter : fmt::formatter<fmt::string_view> {
  auto write(std::string_view text, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format({text.data(), text.size()}, context);
  }
};

inline std::string bracketed(const std::vector<std::int64_t>& numbers) {
  std::string text = "[";
  for (const std::int64_t number : numbers) {
    text += (text.size() == 1 ? "" : ", ") + std::to_string(number);
  }
  return text + "]";
}

}  // namespace tenspect::detail

/// "float32".
template <>
struct fmt::formatter<tenspect::DType> : tenspect::detail::TextFormatter {
  auto format(tenspect::DType dtype, fmt::format_context& context) const {
    return write(tenspect::name_of(dtype), context);
  }
};

/// "host" or "device".
template <>
struct fmt::formatter<tenspect::TensorLocation> : tenspect::detail::TextFormatter {
  auto format(tenspect::TensorLocation location, fmt::format_context& context) const {
    return write(tenspect::name_of(location), context);
  }
};

/// "shape [2, 3], strides [3, 1], offset 0".
template <>
struct fmt::formatter<tenspect::Layout> : tenspect::detail::TextFormatter {
  auto format(const tenspect::Layout& layout, fmt::format_context& context) const {
    using tenspect::detail::bracketed;
    return write(fmt::format("shape {}, strides {}, offset {}", bracketed(layout.shape()),
                             bracketed(layout.strides()), layout.offset()),
                 context);
  }
};

/// "NoChange", "UpdateStrides [3, 1]" or "Recompute".
template <>
struct fmt::formatter<tenspect::ReshapeAction> : tenspect::detail::TextFormatter {
  auto format(const tenspect::ReshapeAction& action, fmt::format_context& context) const {
    std::string text(tenspect::name_of(action));
    if (const auto* update = std::get_if<tenspect::UpdateStrides>(&action)) {
      text += " " + tenspect::detail::bracketed(update->strides);
    }
    return write(text, context);
  }
};

/// "NotInit" or "Existing(VALUE)"; "Existing" where `H` has no formatter.
template <class H>
struct fmt::formatter<tenspect::Handle<H>> : tenspect::detail::TextFormatter {
  auto format(const tenspect::Handle<H>& handle, fmt::format_context& context) const {
    if (handle.is_not_init()) {
      return write("NotInit", context);
    }
    if constexpr (fmt::is_formattable<H>::value) {
      return write(fmt::format("Existing({})", handle.get()), context);
    } else {
      return write("Existing", context);
    }
  }
};

/// "float32 [2, 3]", then " on device" and " (not_init)" where they apply. Reads no values.
template <>
struct fmt::formatter<tenspect::Tensor> : tenspect::detail::TextFormatter {
  auto format(const tenspect::Tensor& tensor, fmt::format_context& context) const {
    const bool is_on_device = tensor.location() == tenspect::TensorLocation::Device;
    return write(
        fmt::format("{} {}{}{}", tensor.dtype_name(), tenspect::detail::bracketed(tensor.shape()),
                    is_on_device ? " on device" : "",
                    tensor.handle().is_not_init() ? " (not_init)" : ""),
        context);
  }
};

/// "{weight: float32 [2, 3], bias: float32 [2]}". `Id` needs a formatter.
template <class Id, class Hash>
struct fmt::formatter<tenspect::TensorContainer<Id, Hash>> : tenspect::detail::TextFormatter {
  auto format(const tenspect::TensorContainer<Id, Hash>& tensors,
              fmt::format_context& context) const {
    std::string text = "{";
    for (const auto& entry : tensors) {
      text += fmt::format("{}{}: {}", text.size() == 1 ? "" : ", ", entry.id, entry.tensor);
    }
    return write(text + "}", context);
  }
};
