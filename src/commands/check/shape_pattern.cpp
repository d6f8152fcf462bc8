#include "commands/check/shape_pattern.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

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

/// Narrows `pattern` by one comparison with the number `text`.
void add_extent_bound(ExtentPattern& pattern, bool is_upper, bool is_strict, std::string_view text,
                      std::string_view entry) {
  const std::optional<std::int64_t> bound = to_integer(trimmed(text));
  if (!bound || *bound < 0 || *bound == ExtentPattern::kUnbounded) {
    fail("'{}' in a shape needs a name or '*', and extents as its bounds, as in 1<=T<=512",
         excerpt(entry));
  }
  if (is_upper) {
    pattern.most = std::min(pattern.most, *bound - (is_strict ? 1 : 0));
  } else {
    pattern.least = std::max(pattern.least, *bound + (is_strict ? 1 : 0));
  }
  if (pattern.least > pattern.most) {
    fail("no extent fits '{}'", excerpt(entry));
  }
}

/// "3", "T", "*", "T<=512", "<=512", "1<=T<=512" or "T>=1<=512".
ExtentPattern parse_extent_pattern(std::string entry) {
  for (const auto& [sign, plain] : {std::pair{"\u2264", " <="}, {"\u2265", " >="}}) {
    for (std::size_t at = 0; (at = entry.find(sign, at)) != std::string::npos;) {
      entry.replace(at, std::string_view(sign).size(), plain);
    }
  }
  const std::string_view text = entry;
  ExtentPattern pattern;
  std::size_t sign = text.find_first_of("<>");
  std::string_view subject = trimmed(text.substr(0, sign));
  const std::int64_t number = to_integer(subject).value_or(-1);
  if (number >= 0 && sign == std::string_view::npos) {
    return {"", number, number};
  }
  for (bool is_reversed = number >= 0; sign != std::string_view::npos; is_reversed = false) {
    const bool is_less = text[sign] == '<';
    const bool is_strict = !text.substr(sign + 1).starts_with('=');
    const std::size_t start = sign + (is_strict ? 1 : 2);
    sign = text.find_first_of("<>", start);
    const std::string_view term = trimmed(text.substr(start, sign - start));
    add_extent_bound(pattern, is_less != is_reversed, is_strict,
                     is_reversed ? std::exchange(subject, term) : term, text);
  }
  if (is_any_extent(subject) || (subject.empty() && number < 0 && !text.empty())) {
    return pattern;
  }
  if (!is_extent_name(subject)) {
    fail("'{}' in a shape is not an extent, a name, '*' or '...'", excerpt(text));
  }
  pattern.name = subject;
  return pattern;
}

std::string extent_pattern_text(const ExtentPattern& pattern) {
  if (pattern.name.empty() && pattern.least == pattern.most) {
    return std::to_string(pattern.least);
  }
  const std::string subject = pattern.name.empty() ? "*" : pattern.name;
  if (pattern.most == ExtentPattern::kUnbounded) {
    return pattern.least == 0 ? subject : fmt::format("{}>={}", subject, pattern.least);
  }
  return pattern.least == 0 ? fmt::format("{}<={}", subject, pattern.most)
                            : fmt::format("{}<={}<={}", pattern.least, subject, pattern.most);
}

}  // namespace

ShapePattern::ShapePattern(std::span<const std::string> entries) {
  for (const std::string& entry : entries) {
    if (entry == "..." || entry == "\u2026") {
      if (ellipsis_) {
        fail("a shape can hold only one '...'");
      }
      ellipsis_ = entries_.size();
    } else {
      entries_.push_back(parse_extent_pattern(entry));
    }
    require_within(kRankLimit, std::ssize(entries_));
  }
}

ShapePattern::ShapePattern(const GraphValue& value) {
  if (!value.shape) {
    ellipsis_ = 0;
    return;
  }
  for (const GraphExtent& extent : *value.shape) {
    ExtentPattern& pattern = entries_.emplace_back();
    if (const auto* number = std::get_if<std::int64_t>(&extent)) {
      pattern.least = pattern.most = *number;
    } else if (const auto* symbol = std::get_if<std::string>(&extent)) {
      pattern.name = is_any_extent(*symbol) ? "" : *symbol;
    }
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
    const auto& [name, least, most] = entries_[i];
    if (extent < least || extent > most) {
      const char* const relation = least == most ? "not" : extent < least ? "below" : "above";
      return because(fmt::format("axis {} is {}, {} {}", axis, extent, relation,
                                 std::clamp(extent, least, most)));
    }
    if (!name.empty()) {
      const auto known = bindings.find(name);
      const BoundExtent& bound =
          known != bindings.end()
              ? known->second
              : added.try_emplace(name, BoundExtent{extent, tensor}).first->second;
      if (extent != bound.extent) {
        return because(fmt::format("axis {} is {}, but {} is {} in {}", axis, extent, name,
                                   bound.extent, bound.tensor));
      }
    }
  }
  bindings.merge(added);
  return std::nullopt;
}

std::string ShapePattern::text() const {
  std::vector<std::string> parts(entries_.size());
  std::ranges::transform(entries_, parts.begin(), extent_pattern_text);
  if (ellipsis_) {
    parts.insert(parts.begin() + static_cast<std::ptrdiff_t>(*ellipsis_), "...");
  }
  return "[" + joined(parts, ", ") + "]";
}

}  // namespace tenspect
