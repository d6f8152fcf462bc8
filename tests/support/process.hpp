#pragma once

#include <string>
#include <vector>

namespace tenspect::test {

struct Outcome {
  /// 128 plus the signal's number if it was killed.
  int exit_code = 0;
  std::string out;
  std::string err;
};

/// Runs a bash script in `folder` (by default the project's root), with the built tool on PATH.
[[nodiscard]] Outcome run_shell(const std::string& script, const std::string& folder = {});

/// Runs the built tool in `folder` (by default the project's root), with empty standard input.
[[nodiscard]] Outcome run_tenspect(const std::vector<std::string>& arguments,
                                   const std::string& folder = {});

/// The value at a JSON pointer such as "/tensors/0/shape", as compact JSON; "absent" if there is
/// none. Throws unless `document` is strictly valid.
[[nodiscard]] std::string json_at(const std::string& document, const std::string& pointer);
/// As `json_at`, for a number, a string, and the length of a list.
[[nodiscard]] double json_number_at(const std::string& document, const std::string& pointer);
[[nodiscard]] std::string json_string_at(const std::string& document, const std::string& pointer);
[[nodiscard]] std::size_t json_size_at(const std::string& document, const std::string& pointer);

}  // namespace tenspect::test
