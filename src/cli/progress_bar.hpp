#pragma once

#include <memory>

#include "runtime/file_counter.hpp"

namespace tenspect {

/// While it lives, shows `current_progress` with its rate and time left on standard error, if
/// that is a terminal and the work is long. It erases itself; print results after it is gone.
class ProgressBar {
 public:
  ProgressBar();
  /// Shows `files` in place of bytes.
  explicit ProgressBar(const FileCounter& files);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar(ProgressBar&&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ProgressBar& operator=(ProgressBar&&) = delete;
  ~ProgressBar();

 private:
  class Painter;

  void start(const FileCounter* files);

  std::unique_ptr<Painter> painter_;
};

}  // namespace tenspect
