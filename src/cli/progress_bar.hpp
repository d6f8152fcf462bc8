#pragma once

#include <memory>

namespace tenspect {

/// While it lives, shows the current context's progress, rate and time left on standard error, if
/// that is a terminal and the work is long. It erases itself; print results after it is gone.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar(ProgressBar&&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ProgressBar& operator=(ProgressBar&&) = delete;
  ~ProgressBar();

 private:
  class Painter;

  std::unique_ptr<Painter> painter_;
};

/// Returns `work()`, with a bar meanwhile.
template <class Work>
[[nodiscard]] auto with_progress_bar(const Work& work) {
  const ProgressBar bar;
  return work();
}

}  // namespace tenspect
