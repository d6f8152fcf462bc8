#pragma once

#include <string>
#include <vector>

#include "formats/delimited/cell_census.hpp"
#include "formats/delimited/table_start.hpp"

namespace tenspect {

/// Unquoted, "1,050", "2,5" and "1 050" look like two cells each. This watches a table for signs
/// that its separator also stands inside numbers.
class SplitNumberWatch {
 public:
  explicit SplitNumberWatch(const TableStart& start);

  /// Throws `Error` if tabs separate what look like numbers with spaces in them.
  void add(const Row& row);

  /// Throws `Error` where one column of such numbers is as likely as two of integers, and else
  /// appends a note on any doubt. `first` is the first row of data.
  void explain(const Row& first, std::vector<std::string>& notes) const;

 private:
  void add_comma_row(const Row& row);

  const TableStart& start_;
  /// 0 if the file declares it, which leaves no doubt.
  char separator_;
  /// Whether every row is one integer, or two with only a comma between them.
  bool is_all_pairs_ = true;
  /// Such as "1,050" and "-0,5", where one side is an odd way to write an integer.
  Sighting odd_pairs_;
};

}  // namespace tenspect
