#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>

#include "base/text.hpp"
#include "io/remote/http.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

/// Work that ends sooner shows no bar.
constexpr std::chrono::milliseconds kBarDelay{500};
constexpr std::chrono::milliseconds kBarInterval{100};
constexpr std::chrono::seconds kLongestSilentWait{1};
constexpr std::size_t kWidestBar = 30;
constexpr std::size_t kNarrowestBar = 5;
constexpr std::size_t kUsualFiguresWidth = 52;

std::string time_left_text(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(std::min(seconds, 1e9)));
  if (whole < 60) {
    return fmt::format("{} s", whole);
  }
  if (whole < 3600) {
    return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  }
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string amount_text(std::int64_t amount, WorkUnit unit) {
  return unit == WorkUnit::Bytes ? bytes_text(amount) : count_text(amount, "file");
}

/// At most `columns` wide: the figures come first, and the bar takes what they leave.
std::string progress_line(const Progress& reading, double seconds, std::size_t columns) {
  const std::int64_t done = std::min(reading.done, reading.expected);
  const double share = static_cast<double>(done) / static_cast<double>(reading.expected);
  std::string figures = fmt::format("{:3}% of {}", static_cast<int>(share * 100),
                                    amount_text(reading.expected, reading.unit));
  if (done > 0) {
    const double rate = static_cast<double>(done) / seconds;
    figures += fmt::format("  {}/s  {} left", amount_text(std::llround(rate), reading.unit),
                           time_left_text(static_cast<double>(reading.expected - done) / rate));
  }
  // The bar keeps its width while the figures change theirs.
  const std::size_t taken =
      std::max(figures.size(), kUsualFiguresWidth) + std::string_view("[] ").size();
  if (columns < taken + kNarrowestBar) {
    return figures.substr(0, columns);
  }
  const std::size_t width = std::min(kWidestBar, columns - taken);
  const auto filled = static_cast<std::size_t>(share * static_cast<double>(width));
  return "[" + std::string(filled, '#') + std::string(width - filled, '-') + "] " + figures;
}

/// For work of no known size, such as reading remote headers. Empty if nothing has been asked for.
std::string transfer_line(const Transfer& transfer) {
  return transfer.requests == 0 ? ""
                                : fmt::format("fetched {} in {}", bytes_text(transfer.bytes),
                                              count_text(transfer.requests, "request"));
}

std::string waiting_line(std::chrono::seconds wait) {
  return "the server is busy; asking again in " + time_left_text(static_cast<double>(wait.count()));
}

/// One less than the terminal has, so that the line never wraps.
std::size_t progress_columns() {
  winsize size{};
  const bool is_known = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return (is_known ? size.ws_col : 80) - 1;
}

bool can_redraw_standard_error() {
  const char* terminal = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

/// A job in the background must not draw over the prompt.
bool is_background_job() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

void redraw_line(const std::string& text) { std::fputs(("\r" + text + "\x1b[K").c_str(), stderr); }

}  // namespace

class ProgressBar::Painter {
 public:
  explicit Painter(const Context& context)
      : context_(context), thread_([this] { paint_until_stopped(); }) {}
  Painter(const Painter&) = delete;
  Painter(Painter&&) = delete;
  Painter& operator=(const Painter&) = delete;
  Painter& operator=(Painter&&) = delete;

  ~Painter() {
    {
      const std::lock_guard lock(mutex_);
      is_stopped_ = true;
    }
    stopped_.notify_one();
    thread_.join();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void paint_until_stopped() {
    // The rate is taken from when the work was announced, which may be well after the start.
    Clock::time_point start = Clock::now();
    const Clock::time_point first_paint = start + kBarDelay;
    bool has_painted = false;
    std::unique_lock lock(mutex_);
    while (!stopped_.wait_for(lock, kBarInterval, [this] { return is_stopped_; })) {
      const Progress reading = context_.progress();
      const Clock::time_point now = Clock::now();
      // One file has no steps to show, and may be somebody typing at standard input.
      const bool has_steps = reading.expected > 1;
      start = has_steps ? start : now;
      const double seconds = std::chrono::duration<double>(now - start).count();
      const std::size_t columns = progress_columns();
      const std::chrono::seconds wait = retry_wait_left();
      const std::string line = wait > kLongestSilentWait ? waiting_line(wait)
                               : has_steps               ? progress_line(reading, seconds, columns)
                                                         : transfer_line(context_.transfer());
      if (!line.empty() && now >= first_paint && !is_background_job()) {
        redraw_line(line.substr(0, columns));
        has_painted = true;
      }
    }
    if (has_painted) {
      redraw_line("");
    }
  }

  const Context& context_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  bool is_stopped_ = false;
  std::thread thread_;
};

ProgressBar::ProgressBar() {
  expect_work_if_idle(0);
  if (can_redraw_standard_error()) {
    try {
      painter_ = std::make_unique<Painter>(*current_context());
    } catch (const std::system_error&) {
      // With no thread to spare, the work goes on without a bar.
      painter_ = nullptr;
    }
  }
}

ProgressBar::~ProgressBar() = default;

}  // namespace tenspect
