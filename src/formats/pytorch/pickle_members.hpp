#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/pytorch/pickle.hpp"

namespace tenspect {

/// Each shows less than the one before, and holds for all that is inside the member.
enum class MemberRole : std::uint8_t {
  /// What a person would say the value holds.
  Content,
  /// A module's parameter, buffer or child. Its scalars are not worth showing.
  Registered,
  /// The rest of an object, which often repeats its content: only new tensors count there.
  Internal,
};

struct PickleMember {
  /// Empty if the member stands for its parent.
  std::string key;
  PickleValue value;
  MemberRole role;
};

/// The two dicts, or the one, in the state of a class with `__slots__`; else `state` itself.
[[nodiscard]] std::vector<PickleValue> parts_of_state(PickleValue state);

/// Calls `visit` with each member of a container or an object, until it returns false. Keys are
/// those of Python: a module's join to give the names of its `state_dict`.
/// The work between two calls is bounded by the size of a key.
void for_each_member(PickleValue value, const std::function<bool(const PickleMember&)>& visit);

}  // namespace tenspect
