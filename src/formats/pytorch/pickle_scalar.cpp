#include "formats/pytorch/pickle_scalar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <variant>

#include "base/byte_order.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/pytorch/pickle_bytes.hpp"
#include "formats/pytorch/pickle_text.hpp"
#include "formats/pytorch/pickled_numpy.hpp"
#include "layout/scalar_text.hpp"

namespace tenspect {
namespace {

std::optional<std::uint64_t> pickled_unsigned(PickleValue value) {
  if (value.range().size_bytes == 9 && value.text().back() == '\0') {
    return load<std::uint64_t>(value.text().data());
  }
  return std::nullopt;
}

MetadataValue pickled_big_integer(PickleValue value) {
  if (const std::optional<std::uint64_t> number = pickled_unsigned(value)) {
    return {*number};
  }
  return {fmt::format("<an integer of {}>", count_text(value.range().size_bytes, "byte"))};
}

std::optional<Complex> pickled_complex(const std::string& name, PickleList parts) {
  if ((name == "builtins.complex" || name == "__builtin__.complex") && parts.size() == 2 &&
      parts[0].kind() == PickleKind::Float && parts[1].kind() == PickleKind::Float) {
    return Complex{parts[0].real(), parts[1].real()};
  }
  return std::nullopt;
}

std::optional<Scalar> pickled_object_number(PickleValue value) {
  const std::string name = value.name();
  const PickleList parts = value.arguments();
  if (name == "decimal.Decimal" && parts.size() == 1 && parts[0].is_text() &&
      parts[0].range().size_bytes <= kKiB) {
    return python_float(parts[0].text());
  }
  if (const std::optional<Complex> number = pickled_complex(name, parts)) {
    return *number;
  }
  return name.starts_with("numpy.") ? pickled_numpy_number(value) : std::nullopt;
}

/// `Number` is at least as general as what `scalar` holds.
template <class Number>
Number widened_scalar(const Scalar& scalar) {
  return std::visit(
      [](auto held) -> Number {
        if constexpr (std::is_same_v<decltype(held), Number>) {
          return held;
        } else if constexpr (std::is_same_v<decltype(held), Complex>) {
          return {};
        } else if constexpr (std::is_same_v<Number, Complex>) {
          return {static_cast<double>(held)};
        } else {
          return static_cast<Number>(held);
        }
      },
      scalar);
}

template <class Number>
TensorDescriptor describe_numbers_as(DType dtype, std::span<const Scalar> numbers, Shape shape) {
  std::string bytes(numbers.size() * sizeof(Number), '\0');
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    store(&bytes[i * sizeof(Number)], widened_scalar<Number>(numbers[i]));
  }
  TensorDescriptor descriptor;
  descriptor.dtype = dtype;
  descriptor.layout = Layout::contiguous(std::move(shape));
  descriptor.bytes = whole(memory_source(std::move(bytes)));
  return descriptor;
}

/// A path or a device, whose arguments are its parts.
std::optional<MetadataValue> joined_arguments(PickleList parts, char separator) {
  constexpr std::size_t kMostParts = 64;
  if (parts.size() > kMostParts) {
    return std::nullopt;
  }
  std::string text;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const PickleValue part = parts[i];
    const bool is_number = part.kind() == PickleKind::Integer;
    if (!is_number && (!part.is_text() || part.range().size_bytes > kKiB)) {
      return std::nullopt;
    }
    if (!text.empty() && text.back() != separator) {
      text += separator;
    }
    text += is_number ? std::to_string(part.integer()) : part.text();
  }
  return MetadataValue{std::move(text)};
}

/// In ISO 8601, to the second and without its time zone.
MetadataValue pickled_date_time(PickleValue packed) {
  // The year takes two bytes, the top bit of the month is a flag, and microseconds follow.
  std::array<std::uint8_t, 7> parts{};
  const ByteRange bytes = PickleBytes().of(packed, 10);
  bytes.source->read(bytes.offset_bytes, std::as_writable_bytes(std::span(parts)));
  return {fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", parts[0] * 256 + parts[1],
                      parts[2] % 128, parts[3], parts[4], parts[5], parts[6])};
}

std::optional<MetadataValue> pickled_object_scalar(PickleValue value) {
  const std::string name = value.name();
  if (name == "torch.device") {
    return joined_arguments(value.arguments(), ':');
  }
  if (name.starts_with("pathlib.")) {
    return joined_arguments(value.arguments(), '/');
  }
  if (const std::optional<Complex> number = pickled_complex(name, value.arguments())) {
    return MetadataValue{scalar_text(DType::Complex128, *number)};
  }
  if (name == "datetime.datetime" && !value.arguments().empty() &&
      is_pickled_bytes(value.arguments()[0])) {
    return pickled_date_time(value.arguments()[0]);
  }
  if (is_pickled_bytes(value)) {
    return MetadataValue{std::string("<bytes>")};
  }
  return pickled_numpy_scalar(value);
}

}  // namespace

std::optional<MetadataValue> pickled_scalar(PickleValue value) {
  switch (value.kind()) {
    case PickleKind::None:
      return MetadataValue{};
    case PickleKind::Bool:
      return MetadataValue{value.integer() != 0};
    case PickleKind::Integer:
      return MetadataValue{value.integer()};
    case PickleKind::BigInteger:
      return pickled_big_integer(value);
    case PickleKind::Float:
      return MetadataValue{value.real()};
    case PickleKind::Text:
    case PickleKind::ByteText:
      if (value.range().size_bytes > kNameLimit.maximum) {
        return MetadataValue{fmt::format("<{} of text>", bytes_text(value.range().size_bytes))};
      }
      return MetadataValue{value.text()};
    case PickleKind::Bytes:
      return MetadataValue{std::string("<bytes>")};
    case PickleKind::Global:
      return MetadataValue{value.name()};
    case PickleKind::Object:
      return pickled_object_scalar(value);
    default:
      return std::nullopt;
  }
}

std::optional<Scalar> pickled_number(PickleValue value) {
  switch (value.kind()) {
    case PickleKind::Bool:
      return Scalar(value.integer() != 0);
    case PickleKind::Integer:
      return Scalar(value.integer());
    case PickleKind::BigInteger:
      return pickled_unsigned(value);
    case PickleKind::Float:
      return Scalar(value.real());
    case PickleKind::Object:
      return pickled_object_number(value);
    default:
      return std::nullopt;
  }
}

TensorDescriptor describe_numbers(std::span<const Scalar> numbers, Shape shape) {
  const auto has = [&]<class Number>(Number /*kind*/) {
    return std::any_of(numbers.begin(), numbers.end(),
                       [](const Scalar& number) { return std::holds_alternative<Number>(number); });
  };
  const bool has_negative = std::any_of(numbers.begin(), numbers.end(), [](const Scalar& number) {
    return std::holds_alternative<std::int64_t>(number) && std::get<std::int64_t>(number) < 0;
  });
  if (has(Complex{})) {
    return describe_numbers_as<Complex>(DType::Complex128, numbers, std::move(shape));
  }
  if (has(double{}) || (has_negative && has(std::uint64_t{}))) {
    return describe_numbers_as<double>(DType::Float64, numbers, std::move(shape));
  }
  if (has(std::uint64_t{})) {
    return describe_numbers_as<std::uint64_t>(DType::UInt64, numbers, std::move(shape));
  }
  if (has(std::int64_t{})) {
    return describe_numbers_as<std::int64_t>(DType::Int64, numbers, std::move(shape));
  }
  return describe_numbers_as<bool>(DType::Bool, numbers, std::move(shape));
}

std::optional<std::string> pickled_scalar_text(PickleValue value) {
  const std::optional<MetadataValue> scalar = pickled_scalar(value);
  if (!scalar) {
    return std::nullopt;
  }
  return std::visit(
      [](const auto& held) -> std::string {
        using Held = std::decay_t<decltype(held)>;
        if constexpr (std::is_same_v<Held, std::string>) {
          return held;
        } else if constexpr (std::is_same_v<Held, bool>) {
          return held ? "True" : "False";
        } else if constexpr (std::is_integral_v<Held>) {
          return std::to_string(held);
        } else if constexpr (std::is_same_v<Held, double>) {
          return scalar_text(DType::Float64, held);
        } else {
          return "None";
        }
      },
      scalar->value);
}

}  // namespace tenspect
