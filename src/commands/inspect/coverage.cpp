#include "commands/inspect/coverage.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "layout/axis_fusion.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

struct RunRepeat {
  std::int64_t count;
  std::int64_t stride;
};

/// The positions that a view reads, as one run of neighbours that is repeated along some axes.
struct RunPattern {
  const SavedView* view = nullptr;
  std::int64_t run_elements = 1;
  std::vector<RunRepeat> repeats;
  std::int64_t run_count = 1;
  /// Whether each repeat clears all the smaller ones, so that no two runs meet.
  bool are_runs_apart = true;
};

RunPattern run_pattern_of(const SavedView& view) {
  RunPattern pattern{.view = &view};
  const std::vector<std::size_t> axes = axes_by_stride(view.layout.strides());
  std::int64_t reach = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const std::int64_t count = view.layout.shape()[*axis];
    if (count == 1) {
      continue;
    }
    const std::int64_t stride = std::abs(view.layout.strides()[*axis]);
    if (pattern.repeats.empty() && stride <= pattern.run_elements) {
      pattern.run_elements += (count - 1) * stride;
    } else {
      pattern.repeats.push_back({count, stride});
      pattern.run_count *= count;
      pattern.are_runs_apart = pattern.are_runs_apart && stride >= reach;
    }
    reach += (count - 1) * stride;
  }
  return pattern;
}

ByteSpan span_of_positions(const SavedView& view, std::int64_t begin, std::int64_t end) {
  const DTypeInfo& info = info_of(view.dtype);
  return {view.start_bytes + begin / info.block_elements * info.block_bytes,
          view.start_bytes + packed_bytes(view.dtype, end)};
}

void append_run_spans(const RunPattern& pattern, std::vector<ByteSpan>& spans) {
  const std::int64_t first = pattern.view->layout.storage_begin();
  for (std::int64_t run = 0; run < pattern.run_count; ++run) {
    std::int64_t begin = first;
    std::int64_t rest = run;
    for (const RunRepeat& repeat : pattern.repeats) {
      begin += rest % repeat.count * repeat.stride;
      rest /= repeat.count;
    }
    spans.push_back(span_of_positions(*pattern.view, begin, begin + pattern.run_elements));
  }
}

std::int64_t union_size(std::vector<ByteSpan>& spans) {
  std::sort(spans.begin(), spans.end(),
            [](const ByteSpan& left, const ByteSpan& right) { return left.begin < right.begin; });
  std::int64_t size = 0;
  std::int64_t counted_to = 0;
  for (const ByteSpan& span : spans) {
    if (span.end > counted_to) {
      size += span.end - std::max(span.begin, counted_to);
      counted_to = span.end;
    }
  }
  return size;
}

/// What follows from each view's size and reach, with no run traced.
Coverage coverage_by_bounds(const std::vector<RunPattern>& patterns) {
  std::vector<ByteSpan> reaches;
  std::vector<ByteSpan> solid_reaches;
  for (const RunPattern& pattern : patterns) {
    const Layout& layout = pattern.view->layout;
    reaches.push_back(
        span_of_positions(*pattern.view, layout.storage_begin(), layout.storage_end()));
    if (pattern.repeats.empty()) {
      solid_reaches.push_back(reaches.back());
    }
  }
  const std::int64_t reached_bytes = union_size(reaches);
  std::int64_t at_least = union_size(solid_reaches);
  std::int64_t at_most = 0;
  for (const RunPattern& pattern : patterns) {
    std::int64_t bytes = reached_bytes;
    if (pattern.are_runs_apart && !is_packed(pattern.view->dtype)) {
      bytes = packed_bytes(pattern.view->dtype, pattern.run_count * pattern.run_elements);
      at_least = std::max(at_least, bytes);
    }
    at_most += std::min(bytes, reached_bytes - at_most);
  }
  return {at_most, at_least == at_most};
}

}  // namespace

Coverage CoverageCounter::count(std::span<const SavedView> views) {
  std::vector<RunPattern> patterns;
  std::int64_t run_count = 0;
  for (const SavedView& view : views) {
    if (view.layout.element_count() > 0) {
      patterns.push_back(run_pattern_of(view));
      run_count += std::min(patterns.back().run_count, runs_left_ + 1);
    }
  }
  const Coverage bounded = coverage_by_bounds(patterns);
  if (bounded.is_exact || run_count > runs_left_) {
    return bounded;
  }
  runs_left_ -= run_count;
  std::vector<ByteSpan> spans;
  spans.reserve(static_cast<std::size_t>(run_count));
  for (const RunPattern& pattern : patterns) {
    append_run_spans(pattern, spans);
  }
  return {union_size(spans)};
}

}  // namespace tenspect
