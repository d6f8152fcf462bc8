#pragma once

#include <optional>
#include <utility>

#include "tenspect/error.hpp"

namespace tenspect {

/// The state of a `Handle` whose storage has not been created.
struct NotInit {};

/// The state of a `Handle` whose storage exists.
template <class H>
struct Existing {
  H value;
};
template <class H>
Existing(H) -> Existing<H>;

/// `NotInit`, or `Existing(H)`: whether a tensor's storage has been created.
template <class H>
class Handle {
 public:
  Handle() = default;
  Handle(NotInit /*state*/) {}                                   // NOLINT(*-explicit-constructor)
  Handle(Existing<H> state) : value_(std::move(state.value)) {}  // NOLINT(*-explicit-constructor)

  [[nodiscard]] bool is_existing() const noexcept { return value_.has_value(); }
  [[nodiscard]] bool is_not_init() const noexcept { return !value_.has_value(); }

  /// Throws `Error` on `NotInit`.
  [[nodiscard]] const H& get() const {
    if (!value_) {
      throw Error("has a shape but no values (state not_init)");
    }
    return *value_;
  }

  friend bool operator==(const Handle&, const Handle&) = default;

 private:
  std::optional<H> value_;
};

}  // namespace tenspect
