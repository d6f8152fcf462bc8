#include "formats/pytorch/pickle_metadata.hpp"

#include <fmt/core.h>

#include "core/byte_order.hpp"
#include "core/names.hpp"
#include "core/scalar_text.hpp"
#include "core/text.hpp"
#include "formats/pytorch/pickle_bytes.hpp"
#include "formats/pytorch/pickle_members.hpp"
#include "formats/pytorch/pickled_numpy.hpp"

namespace tenspect {
namespace {

MetadataValue pickled_big_integer(PickleValue value) {
  const std::int64_t size_bytes = value.range().size_bytes;
  if (size_bytes == 9 && value.text().back() == '\0') {
    return {load<std::uint64_t>(value.text().data())};
  }
  return {fmt::format("<an integer of {}>", count_text(size_bytes, "byte"))};
}

/// A path or a device, whose arguments are its parts.
std::optional<MetadataValue> joined_arguments(PickleList parts, char separator) {
  std::string text;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const PickleValue part = parts[i];
    const bool is_number = part.kind() == PickleKind::Integer;
    if (std::ssize(text) + std::int64_t(i) > kKiB ||
        (!is_number && (!part.is_text() || part.range().size_bytes > kKiB))) {
      return std::nullopt;
    }
    if (!text.empty() && text.back() != separator) {
      text += separator;
    }
    text += is_number ? std::to_string(part.integer()) : part.text();
  }
  return MetadataValue{std::move(text)};
}

std::optional<MetadataValue> pickled_object_scalar(PickleValue value) {
  const std::string name = value.name();
  if (name == "torch.device") {
    return joined_arguments(value.arguments(), ':');
  }
  if (name.starts_with("pathlib.")) {
    return joined_arguments(value.arguments(), '/');
  }
  if (is_pickled_bytes(value)) {
    return MetadataValue{std::string("<bytes>")};
  }
  return pickled_numpy_scalar(value);
}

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

std::int64_t metadata_cost(std::string_view key, const std::optional<MetadataValue>& scalar) {
  const auto* text = scalar ? std::get_if<std::string>(&scalar->value) : nullptr;
  return 1 + (std::ssize(key) + (text != nullptr ? std::ssize(*text) : 0)) / 16;
}

}  // namespace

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

std::int64_t PickleMetadata::add(const std::string& key, PickleValue value) {
  std::optional<MetadataValue> scalar = pickled_scalar(value);
  if (!scalar) {
    add_container(key, value, 0);
    return 0;
  }
  const std::int64_t cost = metadata_cost(key, scalar);
  entries_.push_back({key, std::move(*scalar)});
  return cost;
}

bool PickleMetadata::spend(std::int64_t cost) {
  spent_ += cost;
  if (spent_ > kPickleMetadataLimit.maximum) {
    passed_limit_ = &kPickleMetadataLimit;
  }
  return spent_ <= kPickleMetadataLimit.maximum;
}

/// Returns false if an item is not a scalar.
bool PickleMetadata::add_flat_list(const std::string& key, PickleList items) {
  if (std::ssize(items) > kPickleMetadataLimit.maximum - spent_) {
    passed_limit_ = &kPickleMetadataLimit;
    return true;
  }
  MetadataValue::List list;
  for (std::size_t i = 0; i < items.size(); ++i) {
    std::optional<MetadataValue> scalar = pickled_scalar(items[i]);
    if (!scalar) {
      return false;
    }
    if (!spend(metadata_cost({}, scalar))) {
      return true;
    }
    list.push_back(std::move(*scalar));
  }
  entries_.push_back({key, {std::move(list)}});
  return true;
}

void PickleMetadata::add_container(const std::string& key, PickleValue value, std::int64_t depth) {
  if (depth > kNestingLimit.maximum) {
    passed_limit_ = &kNestingLimit;
    return;
  }
  if (is_open_[value.id()] || !spend(1) ||
      (value.kind() == PickleKind::Sequence && add_flat_list(key, value.items()))) {
    return;
  }
  is_open_[value.id()] = true;
  for_each_member(value, [&](const PickleMember& member) {
    std::string member_key = join_name(key, member.key);
    const bool is_shown = member.role == MemberRole::Content;
    std::optional<MetadataValue> scalar = is_shown ? pickled_scalar(member.value) : std::nullopt;
    if (!spend(metadata_cost(member_key, scalar))) {
      return false;
    }
    if (scalar) {
      entries_.push_back({std::move(member_key), std::move(*scalar)});
    } else if (is_shown) {
      add_container(member_key, member.value, depth + 1);
    }
    return true;
  });
  is_open_[value.id()] = false;
}

}  // namespace tenspect
