#include "commands/stack/metadata_numbers.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include "base/fail.hpp"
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

std::optional<Tensor> json_non_finite(const MetadataValue& value, const std::string& file) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto* text = std::get_if<std::string>(&value.value);
  if (std::holds_alternative<std::monostate>(value.value) || (text != nullptr && *text == "NaN")) {
    return python_numbers({std::numeric_limits<double>::quiet_NaN()}, file);
  }
  if (text != nullptr && (*text == "Infinity" || *text == "-Infinity")) {
    return python_numbers({text->front() == '-' ? -kInfinity : kInfinity}, file);
  }
  return std::nullopt;
}

}  // namespace tenspect
