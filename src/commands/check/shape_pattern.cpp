#include "commands/check/shape_pattern.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

bool is_extent_name(std::string_view text) {
  const auto is_name_byte = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '_' || byte >= 0x80;
  };
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) == 0 &&
         std::all_of(text.begin(), text.end(), is_name_byte);
}

/// As NumPy, Keras, ONNX and a Python unpacking spell it.
bool is_any_extent(std::string_view text) {
  constexpr std::array<std::string_view, 6> kSpellings{"*", "-1", ":", "None", "?", "_"};
  return std::find(kSpellings.begin(), kSpellings.end(), text) != kSpellings.end();
}

}  // namespace

ShapePattern::ShapePattern(std::span<const std::string> entries) {
  for (const std::string& entry : entries) {
    const std::optional<std::int64_t> extent = to_integer(entry);
    if (entry == "..." || entry == "\u2026") {
      if (ellipsis_) {
        fail("a shape can hold only one '...'");
      }
      ellipsis_ = entries_.size();
    } else if (is_any_extent(entry)) {
      entries_.emplace_back(AnyExtent{});
    } else if (extent && *extent >= 0) {
      entries_.emplace_back(*extent);
    } else if (is_extent_name(entry)) {
      entries_.emplace_back(entry);
    } else {
      fail("'{}' in a shape is not an extent, a name, '*' or '...'", excerpt(entry));
    }
    require_within(kRankLimit, std::ssize(entries_));
  }
}

std::optional<std::string> ShapePattern::misfit(const Shape& shape, const std::string& tensor,
                                                ExtentBindings& bindings) const {
  const auto because = [&](const std::string& reason) {
    return fmt::format("shape {} does not fit {}: {}", list_text(shape), text(), reason);
  };
  if (ellipsis_ ? shape.size() < entries_.size() : shape.size() != entries_.size()) {
    return because(fmt::format("the rank is {}, not {}{}", shape.size(), entries_.size(),
                               ellipsis_ ? " or more" : ""));
  }
  ExtentBindings added;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const std::size_t axis = ellipsis_ && i >= *ellipsis_ ? i + shape.size() - entries_.size() : i;
    const std::int64_t extent = shape[axis];
    if (const auto* wanted = std::get_if<std::int64_t>(&entries_[i])) {
      if (extent != *wanted) {
        return because(fmt::format("axis {} is {}, not {}", axis, extent, *wanted));
      }
    } else if (const auto* name = std::get_if<std::string>(&entries_[i])) {
      const auto known = bindings.find(*name);
      const BoundExtent& bound =
          known != bindings.end()
              ? known->second
              : added.try_emplace(*name, BoundExtent{extent, tensor}).first->second;
      if (extent != bound.extent) {
        return because(fmt::format("axis {} is {}, but {} is {} in {}", axis, extent, *name,
                                   bound.extent, bound.tensor));
      }
    }
  }
  bindings.merge(added);
  return std::nullopt;
}

std::string ShapePattern::text() const {
  std::vector<std::string> parts;
  for (const Entry& entry : entries_) {
    const auto* const extent = std::get_if<std::int64_t>(&entry);
    const auto* const name = std::get_if<std::string>(&entry);
    parts.push_back(extent != nullptr ? std::to_string(*extent) : name != nullptr ? *name : "*");
  }
  if (ellipsis_) {
    parts.insert(parts.begin() + static_cast<std::ptrdiff_t>(*ellipsis_), "...");
  }
  return "[" + joined(parts, ", ") + "]";
}

}  // namespace tenspect
