#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/delimited/table_start.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// Works out from all the values of a table its dtype, and what its points and commas mean.
class CellCensus {
 public:
  /// `cell` is not text.
  void add(std::int64_t line, const Cell& cell);

  /// How many cells are written as integers.
  [[nodiscard]] std::int64_t integer_count() const noexcept { return integer_count_; }

  /// Throws `Error` if there are only integers, and no 64-bit type holds them all.
  [[nodiscard]] DType dtype() const;

  /// Appends what a person should know of the points and commas. Throws `Error` if one could
  /// separate thousands and nothing in the table, its separator included, speaks against that.
  /// `has_mixed_column`: whether some column has both integers and other numbers.
  void explain_marks(char separator, bool has_mixed_column, std::vector<std::string>& notes) const;
  /// Appends what was filled in or rounded.
  void explain(std::vector<std::string>& notes) const;

 private:
  void add_integer(std::int64_t line, const Cell& cell);

  DType widest_ = DType::Bool;
  std::int64_t integer_count_ = 0;
  Sighting missing_;
  Sighting negative_;
  Sighting above_int64_;
  Sighting above_64_bits_;
  /// Integers that a float64 would round.
  Sighting inexact_;
  /// Counted only until one is known to be a decimal mark.
  Sighting points_;
  Sighting commas_;
  /// Whether some point, or some comma, can only be a decimal mark.
  bool has_decimal_point_ = false;
  bool has_decimal_comma_ = false;
  /// As in "1.200".
  bool has_padded_point_ = false;
};

}  // namespace tenspect
