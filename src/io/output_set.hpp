#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/output_file.hpp"

namespace tenspect {

/// Files that replace their older selves together, once all are written. Until `commit`, an error,
/// a signal or a kill leaves every older file as it was.
class OutputSet {
 public:
  explicit OutputSet(std::size_t count);

  /// Makes file `number` at `path`, by `fill`. Safe from several threads.
  void write(std::size_t number, const std::string& path,
             const std::function<void(OutputFile&)>& fill);

  /// Before any `write`: has `commit` remove an older file that no new one replaces (of a link, the
  /// link alone). Throws `Error` now if it is not a file that could be replaced.
  void remove(const std::string& path);

  /// After every file is written. If one cannot take its place, the older files are put back.
  void commit();

 private:
  [[nodiscard]] bool is_one_file() const { return files_.size() == 1 && stale_paths_.empty(); }

  std::vector<std::optional<OutputFile>> files_;
  std::vector<std::string> stale_paths_;
  /// The first so many stay open and unnamed, so that even SIGKILL leaves no trace of them.
  std::size_t unnamed_count_;
};

}  // namespace tenspect
