#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/files.hpp"

namespace tenspect::test {

/// Every file under data/ but the scripts that write them, relative to data/ and sorted.
[[nodiscard]] std::vector<std::string> fixture_names();

/// Whether it holds recorded answers for tests, and is no sample of a format.
[[nodiscard]] bool is_table_of_answers(const std::string& fixture_name);

/// Whether it is a file of a folder that is meant to be dequantised.
[[nodiscard]] bool is_quantised_model(const std::string& fixture_name);
/// Whether it is read only through its folder, as a chunk is.
[[nodiscard]] bool is_part_of_dataset(const std::string& fixture_name);

/// Inspects other bytes in the place of one fixture, with its shards and external data beside it.
class FileProbe {
 public:
  explicit FileProbe(const std::string& fixture_name);

  /// Lists the tensors, reads their values, and renders the text and the JSON report.
  /// Throws `Error` on bad input, and `std::logic_error` if a report is malformed.
  void inspect(std::string_view bytes);

  /// Cuts `bytes` at `position`, and changes the byte there in three ways. An `Error` is fine.
  void inspect_damaged(std::string bytes, std::size_t position);

 private:
  TemporaryFolder folder_;
  std::string path_;
  std::string operand_;
  bool is_quantised_ = false;
};

}  // namespace tenspect::test
