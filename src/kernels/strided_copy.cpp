#include "kernels/strided_copy.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/copy_plan.hpp"
#include "kernels/transpose.hpp"

namespace tenspect {
namespace {

/// Copies `line.extent` runs of `Bytes` each, or of `run_bytes` where that is 0.
template <std::size_t Bytes>
void copy_line(const LoopAxis& line, std::size_t run_bytes, const std::byte* source,
               std::byte* destination) {
  const LoopAxis local = line;  // The stores could alias `line`.
  for (std::int64_t i = 0; i < local.extent; ++i) {
    std::memcpy(destination + i * local.to_stride, source + i * local.from_stride,
                Bytes == 0 ? run_bytes : Bytes);
  }
}

auto line_copier(std::size_t run_bytes) {
  // clang-format off
  switch (run_bytes) {
    case 1:  return copy_line<1>;
    case 2:  return copy_line<2>;
    case 3:  return copy_line<3>;
    case 4:  return copy_line<4>;
    case 8:  return copy_line<8>;
    case 12: return copy_line<12>;
    case 16: return copy_line<16>;
    default: return copy_line<0>;
  }
  // clang-format on
}

LoopAxis take_loop(std::vector<LoopAxis>& loops, std::vector<LoopAxis>::iterator position) {
  const LoopAxis loop = *position;
  loops.erase(position);
  return loop;
}

/// The innermost loop, unless it is so short that an outer one repays a call better.
LoopAxis take_line(std::vector<LoopAxis>& loops) {
  if (loops.empty()) {
    return {1, 0, 0};
  }
  auto line = loops.end() - 1;
  if (line->extent < 8 && loops.size() > 1 && (line - 1)->extent > line->extent) {
    --line;
  }
  return take_loop(loops, line);
}

}  // namespace

void copy_strided(std::size_t width_bytes, const std::byte* source, const Layout& from,
                  std::byte* destination, const Layout& to) {
  if (from.element_count() == 0) {
    return;
  }
  std::vector<LoopAxis> loops = plan_loops(from, to);
  const std::int64_t run = take_shared_run(loops);
  const auto width = static_cast<std::int64_t>(width_bytes);
  const auto visit_outer_loops = [&](const auto& copy_inner) {
    for_each_position(loops, from.offset(), to.offset(), [&](std::int64_t in, std::int64_t out) {
      copy_inner(source + in * width, destination + out * width);
    });
  };

  const auto along_source = std::find_if(
      loops.begin(), loops.end(), [](const LoopAxis& loop) { return loop.from_stride == 1; });
  if (run == 1 && along_source != loops.end() && loops.back().to_stride == 1) {
    const LoopAxis columns = take_loop(loops, along_source);
    const LoopAxis rows = take_loop(loops, loops.end() - 1);
    const TransposedPlane plane{width_bytes, rows.extent, columns.extent, rows.from_stride,
                                columns.to_stride};
    visit_outer_loops([&](const std::byte* in, std::byte* out) { transpose(plane, in, out); });
    return;
  }

  const LoopAxis line = take_line(loops);
  const LoopAxis line_bytes{line.extent, line.from_stride * width, line.to_stride * width};
  const auto run_bytes = static_cast<std::size_t>(run * width);
  const auto copy = line_copier(run_bytes);
  visit_outer_loops(
      [&](const std::byte* in, std::byte* out) { copy(line_bytes, run_bytes, in, out); });
}

}  // namespace tenspect
