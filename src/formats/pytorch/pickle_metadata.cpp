#include "formats/pytorch/pickle_metadata.hpp"

#include <optional>

#include "base/names.hpp"
#include "formats/pytorch/pickle_members.hpp"
#include "formats/pytorch/pickle_scalar.hpp"

namespace tenspect {
namespace {

/// A value, or 16 bytes of a key or of text, counts one.
constexpr Limit kPickleMetadataLimit{"metadata values in a pickle", 500'000};

std::int64_t metadata_cost(std::string_view key, const std::optional<MetadataValue>& scalar) {
  const auto* text = scalar ? std::get_if<std::string>(&scalar->value) : nullptr;
  return 1 + (std::ssize(key) + (text != nullptr ? std::ssize(*text) : 0)) / 16;
}

}  // namespace

void PickleMetadata::add(const std::string& key, PickleValue value) {
  if (!spend(spent_.scalars, 0)) {
    return;
  }
  std::optional<MetadataValue> scalar = pickled_scalar(value);
  if (!scalar) {
    add_container(key, value, 0);
  } else if (spend(spent_.scalars, metadata_cost(key, scalar))) {
    entries_.push_back({key, std::move(*scalar)});
  }
}

bool PickleMetadata::spend(std::int64_t& spent, std::int64_t cost) {
  spent += cost;
  if (spent > kPickleMetadataLimit.maximum) {
    passed_limit_ = &kPickleMetadataLimit;
  }
  return spent <= kPickleMetadataLimit.maximum;
}

/// Returns false if an item is not a scalar.
bool PickleMetadata::add_flat_list(const std::string& key, PickleList items) {
  if (std::ssize(items) > kPickleMetadataLimit.maximum - spent_.containers) {
    passed_limit_ = &kPickleMetadataLimit;
    return true;
  }
  MetadataValue::List list;
  for (std::size_t i = 0; i < items.size(); ++i) {
    std::optional<MetadataValue> scalar = pickled_scalar(items[i]);
    if (!scalar) {
      return false;
    }
    if (!spend(spent_.containers, metadata_cost({}, scalar))) {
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
  if (is_open_[value.id()] || !spend(spent_.containers, metadata_cost(key, {})) ||
      (value.kind() == PickleKind::Sequence && add_flat_list(key, value.items()))) {
    return;
  }
  is_open_[value.id()] = true;
  for_each_member(value, [&](const PickleMember& member) {
    std::string member_key = join_name(key, member.key);
    const bool is_shown = member.role == MemberRole::Content;
    std::optional<MetadataValue> scalar = is_shown ? pickled_scalar(member.value) : std::nullopt;
    if (!spend(spent_.containers, metadata_cost(member_key, scalar))) {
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
