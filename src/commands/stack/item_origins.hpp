#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tenspect/batch_stacker.hpp"

namespace tenspect {

/// What the items of one source are called.
enum class ItemNaming : std::uint8_t {
  /// It is one item: `NAME.FIELD`.
  Own,
  /// `7.FIELD`, as in JSON Lines.
  Numbered,
  /// `NAME.FIELD[7]`, a row of each tensor.
  Rows,
};

/// A file, or a part of one, that gives successive items.
struct ItemSource {
  ItemOrigin origin;
  std::size_t item_count = 1;
  ItemNaming naming = ItemNaming::Own;
};

/// Where each item came from.
class ItemOrigins {
 public:
  void reserve(std::size_t source_count) { sources_.reserve(source_count); }
  /// Throws `Error` past the limit on items.
  void append(ItemSource source);

  [[nodiscard]] std::size_t size() const noexcept { return ends_.empty() ? 0 : ends_.back(); }
  /// The file and the name under which an item, or its field, can be inspected.
  [[nodiscard]] ItemOrigin of(std::size_t item, const std::string& field = {}) const;

 private:
  std::vector<ItemSource> sources_;
  /// One past each source's last item.
  std::vector<std::size_t> ends_;
};

/// "FILE", or "FILE::NAME".
[[nodiscard]] std::string origin_text(const ItemOrigin& origin);

}  // namespace tenspect
