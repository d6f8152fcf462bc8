#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "io/source.hpp"

namespace tenspect {

/// How a file holds its items.
enum class JsonItems : std::uint8_t { Lines, List };

/// Gives `take` the text of a list, piece by piece, with each entry on a line of its own and every
/// byte in its place. Returns the number of entries, or 0 if the list has a comment, is never
/// closed, or is followed by anything. It checks no other syntax.
std::int64_t list_as_lines(const Source& source, const std::function<void(std::string_view)>& take);

/// Reads no more than a piece at a time, and checks no syntax.
[[nodiscard]] std::int64_t count_items(const Source& source, JsonItems items);

/// The items whose tensors tell how many the rest have.
inline constexpr std::int64_t kSampledJsonItems = 256;

/// Refuses `count` items of `tensors_each` before their tensors are named, if those would be past
/// `kTensorCountLimit`. `noun` is what the message calls an item.
void require_few_enough_items(std::int64_t count, std::string_view noun, std::int64_t tensors_each,
                              std::string_view remedy);

}  // namespace tenspect
