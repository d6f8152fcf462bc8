#include "commands/stack/metadata_numbers.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/json/json_token.hpp"
#include "formats/text/decimal.hpp"
#include "layout/scalar_text.hpp"

namespace tenspect {
namespace {

template <class... Types>
bool all_entries_are(std::span<const MetadataValue> entries) {
  return std::all_of(entries.begin(), entries.end(), [](const MetadataValue& entry) {
    return (std::holds_alternative<Types>(entry.value) || ...);
  });
}

/// `entries` are all numbers.
template <class Element>
Tensor inferred_tensor(DType dtype, const Shape& shape, std::span<const MetadataValue> entries,
                       const std::string& file) {
  std::vector<Element> elements;
  for (const MetadataValue& entry : entries) {
    std::visit(
        [&](const auto& number) {
          if constexpr (std::is_arithmetic_v<std::decay_t<decltype(number)>>) {
            elements.push_back(static_cast<Element>(number));
          }
        },
        entry.value);
  }
  const Tensor tensor = Tensor::from_values(dtype, shape, elements);
  return {dtype, tensor.layout(), tensor.handle(), TensorLocation::Host,
          std::make_shared<const Provenance>(Provenance{file, {}, {}, DTypeBasis::Inferred})};
}

}  // namespace

std::optional<Tensor> python_numbers(const MetadataValue& value, const std::string& file) {
  const auto* list = std::get_if<MetadataValue::List>(&value.value);
  const auto entries = list != nullptr ? std::span(*list) : std::span(&value, 1);
  const Shape shape = list != nullptr ? Shape{std::ssize(*list)} : Shape{};
  if (all_entries_are<std::int64_t>(entries)) {
    return inferred_tensor<std::int64_t>(DType::Int64, shape, entries, file);
  }
  if (all_entries_are<std::uint64_t>(entries)) {
    return inferred_tensor<std::uint64_t>(DType::UInt64, shape, entries, file);
  }
  if (all_entries_are<bool>(entries)) {
    return inferred_tensor<std::uint8_t>(DType::Bool, shape, entries, file);
  }
  if (all_entries_are<std::int64_t, double>(entries)) {
    for (const MetadataValue& entry : entries) {
      const auto* integer = std::get_if<std::int64_t>(&entry.value);
      if (integer != nullptr && exact_value(*integer) != to_double(*integer)) {
        fail("a list has {} among floats, and float64 would round it", *integer);
      }
    }
    return inferred_tensor<double>(DType::Float64, shape, entries, file);
  }
  return std::nullopt;
}

BadValue bad_value_of(std::size_t item, const MetadataValue& value, Spelling spelling) {
  const bool is_json = spelling == Spelling::Json;
  if (std::holds_alternative<std::monostate>(value.value)) {
    return is_json ? BadValue{item, "null", std::numeric_limits<double>::quiet_NaN()}
                   : BadValue{item, "None"};
  }
  const auto* text = std::get_if<std::string>(&value.value);
  if (text == nullptr) {
    return {item, "a list that is not numbers"};
  }
  return {item, fmt::format("the text \"{}\"", excerpt(*text)),
          is_json && is_non_finite_word(*text) ? non_finite_value(*text) : std::nullopt};
}

BadValue bad_value_of(std::size_t item, const Tensor& tensor) {
  const std::string reason = tensor.unreadable_reason();
  return {item, reason.starts_with("holds ") ? "a list that " + reason
                                             : "of the dtype " + excerpt(tensor.dtype_name())};
}

}  // namespace tenspect
