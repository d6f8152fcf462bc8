#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/source.hpp"
#include "io/source_reader.hpp"

namespace tenspect {

// A pickle as inert data: a graph, cycles allowed, in which a call is only a record of its name
// and its arguments. Every accessor throws `Error` if a value is not what it asks for.

enum class PickleKind : std::uint8_t {
  None,
  Bool,
  Integer,
  /// An integer that does not fit 64 bits with its sign.
  BigInteger,
  Float,
  Text,
  /// Python 2's str, which serves as text and as bytes.
  ByteText,
  Bytes,
  /// A list, a tuple or a set.
  Sequence,
  Dict,
  /// A class or a function, by name.
  Global,
  /// What a call would return.
  Object,
  /// A reference to something outside the pickle. Its one item says what.
  Persistent,
};

using PickleId = std::uint32_t;
class Pickle;
class PickleValue;

class PickleList {
 public:
  PickleList(const Pickle& pickle, std::span<const PickleId> ids) : pickle_(&pickle), ids_(ids) {}

  [[nodiscard]] std::size_t size() const noexcept { return ids_.size(); }
  [[nodiscard]] bool empty() const noexcept { return ids_.empty(); }
  [[nodiscard]] PickleValue operator[](std::size_t position) const;

 private:
  const Pickle* pickle_;
  std::span<const PickleId> ids_;
};

/// Valid while its `Pickle` stays where it is.
class PickleValue {
 public:
  PickleValue(const Pickle& pickle, PickleId id) : pickle_(&pickle), id_(id) {}

  /// The same for every reference to one Python object.
  [[nodiscard]] PickleId id() const noexcept { return id_; }
  [[nodiscard]] PickleKind kind() const;
  [[nodiscard]] bool is_text() const;
  /// Whether it is this text, which must be short.
  [[nodiscard]] bool is_text(std::string_view wanted) const;

  /// Of an integer or a bool.
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] double real() const;
  /// Of text, bytes or a big integer: where it lies, and a copy no longer than `kNameLimit`.
  [[nodiscard]] ByteRange range() const;
  [[nodiscard]] std::string text() const;
  /// "module.name" of a global, or of the global that made an object; else empty.
  [[nodiscard]] std::string name() const;

  /// What was appended. This and the rest are empty for a value that has none.
  [[nodiscard]] PickleList items() const;
  /// Keys and values alternate.
  [[nodiscard]] PickleList entries() const;
  /// What `__setstate__` would get, after any keyword arguments.
  [[nodiscard]] PickleList states() const;
  [[nodiscard]] PickleList arguments() const;
  /// Calls `visit` with each item, entry and state, and with the tuple of arguments.
  template <class Visit>
  void for_each_child(Visit visit) const;
  /// A sequence of integers, bare or inside a call such as `torch.Size`, within `kRankLimit`.
  [[nodiscard]] std::vector<std::int64_t> integers() const;

 private:
  const Pickle* pickle_;
  PickleId id_;
};

class Pickle {
 public:
  /// Reads up to and with the STOP opcode. Throws `Error` on bad input or past a limit.
  explicit Pickle(SourceReader& reader);

  [[nodiscard]] PickleValue root() const { return {*this, root_}; }
  /// Ids count from 0.
  [[nodiscard]] std::size_t value_count() const noexcept { return nodes_.size(); }
  [[nodiscard]] std::size_t reference_count() const noexcept { return children_.size(); }
  [[nodiscard]] std::int64_t opcode_count() const noexcept { return opcode_count_; }

  /// By id: whether a value is wanted, or leads to one that is.
  [[nodiscard]] std::vector<bool> leads_to(const std::function<bool(PickleValue)>& is_wanted) const;

 private:
  friend class PickleValue;
  friend class PickleMachine;

  enum Slot : std::uint8_t { kItems, kEntries, kStates, kSlotCount };
  /// Longer text stays in the source.
  static constexpr std::int64_t kShortTextBytes = 256;

  struct Node {
    PickleKind kind = PickleKind::None;
    /// Its text lies in `decoded_`.
    bool is_decoded = false;
    std::uint32_t short_text_offset = 0;
    /// A number's bits; text's offset and size; the ids of a module and a name, or of a callable
    /// and its arguments; where a new tuple's items start among the machine's edges, and their
    /// count.
    std::int64_t first = 0;
    std::int64_t second = 0;
  };

  [[nodiscard]] std::span<const PickleId> children(PickleId id, Slot slot) const;

  SourcePtr source_;
  /// The strings that protocols 0 and 1 write with escapes.
  SourcePtr decoded_;
  std::deque<Node> nodes_;
  std::string short_texts_;
  /// Grouped by parent and slot; group `id * kSlotCount + slot` starts at that entry of `starts_`.
  std::vector<PickleId> children_;
  std::vector<std::uint32_t> starts_;
  PickleId root_ = 0;
  std::int64_t opcode_count_ = 0;
};

// Inline, because each is called several times for every value.

inline PickleKind PickleValue::kind() const { return pickle_->nodes_[id_].kind; }

inline bool PickleValue::is_text() const {
  return kind() == PickleKind::Text || kind() == PickleKind::ByteText;
}

inline std::span<const PickleId> Pickle::children(PickleId id, Slot slot) const {
  const std::size_t group = std::size_t{id} * kSlotCount + slot;
  return std::span(children_).subspan(starts_[group], starts_[group + 1] - starts_[group]);
}

inline PickleList PickleValue::items() const {
  return {*pickle_, pickle_->children(id_, Pickle::kItems)};
}

inline PickleList PickleValue::entries() const {
  return {*pickle_, pickle_->children(id_, Pickle::kEntries)};
}

inline PickleList PickleValue::states() const {
  return {*pickle_, pickle_->children(id_, Pickle::kStates)};
}

inline PickleList PickleValue::arguments() const {
  if (kind() != PickleKind::Object) {
    return {*pickle_, {}};
  }
  return PickleValue(*pickle_, static_cast<PickleId>(pickle_->nodes_[id_].second)).items();
}

template <class Visit>
void PickleValue::for_each_child(Visit visit) const {
  for (const Pickle::Slot slot : {Pickle::kItems, Pickle::kEntries, Pickle::kStates}) {
    for (const PickleId child : pickle_->children(id_, slot)) {
      visit(PickleValue(*pickle_, child));
    }
  }
  if (kind() == PickleKind::Object) {
    visit(PickleValue(*pickle_, static_cast<PickleId>(pickle_->nodes_[id_].second)));
  }
}

/// Sets the marks, by id, of `value` and of all that it leads to, but passes no value that is
/// already marked.
void mark_reachable(PickleValue value, std::vector<bool>& marks);

}  // namespace tenspect
