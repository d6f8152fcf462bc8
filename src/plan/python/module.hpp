#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "plan/python/objects.hpp"
#include "plan/python/syntax/source.hpp"

namespace tenspect::python {

// A module's top level runs lazily. It is cut into units, and reading a global runs only the units
// that bind or change it. Each binding is kept with its unit's index, so that a unit which runs
// late still sees the values of its own time.

using UnitIndex = std::size_t;
/// After every unit.
inline constexpr UnitIndex kModuleEnd = std::numeric_limits<UnitIndex>::max();

/// A statement, one name of an import, the test of an `if`, or the body of a `try`.
struct Unit {
  const Syntax* statement = nullptr;
  const Syntax* alias = nullptr;
  /// It runs only if that unit's `outcome` is `branch`.
  std::optional<UnitIndex> guard;
  std::size_t branch = 0;

  bool has_started = false;
  /// 0 if the test held or the body raised nothing; else 1, or 1 + the handler's index.
  std::optional<std::size_t> outcome;
  /// What a star import reads from, or why the outcome is unknown.
  Value value;
};

struct Global {
  /// Those that bind it, in order.
  std::vector<UnitIndex> units;
  /// Those that may change its value, as `table[key] = ...` and `@registry.add` do.
  std::vector<UnitIndex> changers;
  /// Empty where it was deleted.
  std::map<UnitIndex, std::optional<Value>> bindings;
  /// Whether `changers` has those that call a function which names it.
  bool has_indirect_changers = false;
  /// How many of the files read so far were searched for calls that change it.
  std::size_t files_searched = 0;
};

struct Module : Object {
  enum class Origin : std::uint8_t {
    /// The caller's code, whose free names may fall back.
    Given,
    Imported,
    /// tenspect's own stand-in for a library.
    Library,
  };

  Origin origin = Origin::Given;
  /// Dotted.
  std::string name;
  /// The folder of its file, which relative imports start from.
  std::string folder;
  bool is_package = false;
  /// It loads its exports on demand.
  bool is_lazy = false;
  /// tenspect's own definitions of some of its names.
  Module* stand_in = nullptr;
  /// Null if it is in no file.
  std::shared_ptr<const std::string> file;
  std::unique_ptr<syntax::Source> source;

  std::vector<Unit> units;
  std::unordered_map<std::string_view, Global> globals;
  /// The units of `from ... import *`.
  std::vector<UnitIndex> stars;
  /// For each name, the units that call it or are decorated by it.
  std::unordered_map<std::string_view, std::vector<UnitIndex>> callers;
  /// What searches of `stars` have given.
  std::unordered_map<std::string_view, std::optional<Value>> starred;
  /// The unit that is running.
  UnitIndex now = kModuleEnd;

  [[nodiscard]] Value value() { return {Kind::Module, this}; }
};

/// Fills `units`, `globals`, `stars` and `callers` from the source.
void index_top_level(Module& module);

/// What `node` itself assigns to or deletes.
[[nodiscard]] std::span<const Syntax> targets_of(const Syntax& node);

/// Calls `visit` with each name that `statement` binds in its own scope.
void for_each_bound_name(const Syntax& statement,
                         const std::function<void(std::string_view)>& visit);

/// The name that an import's `alias` binds.
[[nodiscard]] std::string_view bound_name(const Syntax& alias);

}  // namespace tenspect::python
