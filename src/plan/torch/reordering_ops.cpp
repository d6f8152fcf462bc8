#include <algorithm>
#include <cctype>

#include "base/fail.hpp"
#include "layout/shape.hpp"
#include "plan/torch/op_functions.hpp"

namespace tenspect::op {
namespace {

Moves swapping(const OpCall& call, std::int64_t first, std::int64_t second) {
  AxisOrder axes = row_major_order(call.lenient_rank());
  std::swap(axes[resolve_axis(first, axes.size())], axes[resolve_axis(second, axes.size())]);
  axes.resize(call.rank());
  return {permuting(std::move(axes))};
}

Moves permuting_all(const OpCall& call, std::string_view parameter, std::string_view advice) {
  const std::size_t count = call.integers(parameter).size();
  if (count != call.rank()) {
    fail("a permutation names all {} axes, and this names {}{}", call.rank(), count,
         count == 2 ? advice : "");
  }
  return {permuting(call.axes(parameter, call.rank()))};
}

/// One label for each axis. Those under the ellipsis get 1, 2, ..., which sort before letters.
std::string einsum_labels(std::string side, std::size_t hidden_axes) {
  std::string hidden;
  for (std::size_t axis = 1; axis <= hidden_axes; ++axis) {
    hidden += static_cast<char>(axis);
  }
  const std::size_t ellipsis = side.find("...");
  if (ellipsis != std::string::npos) {
    side.erase(ellipsis, 3);
  }
  if (!std::all_of(side.begin(), side.end(),
                   [](unsigned char label) { return std::isalpha(label); })) {
    fail("an equation that only permutes has one operand, of letters and at most one '...'");
  }
  return ellipsis == std::string::npos ? side : side.insert(ellipsis, hidden);
}

}  // namespace

ViewMove permuting(AxisOrder axes) {
  return {[axes = std::move(axes)](const Layout& layout) { return layout.permuted(axes); }};
}

Moves permute(const OpCall& call) {
  return permuting_all(call, "dims", "; transpose or swapaxes swaps two");
}

Moves torch_transpose(const OpCall& call) {
  std::vector<std::int64_t> axes = call.has("axes") ? call.integers("axes") : Shape{};
  for (const std::string_view keyword : {"dim0", "dim1"}) {
    if (call.has(keyword)) {
      axes.push_back(call.integer(keyword));
    }
  }
  if (axes.size() != 2) {
    fail("PyTorch's transpose swaps 2 axes, not {}; use permute, or --rules numpy", axes.size());
  }
  return swapping(call, axes[0], axes[1]);
}

Moves numpy_transpose(const OpCall& call) {
  if (!call.has("axes")) {
    return reverse_axes(call);
  }
  return permuting_all(call, "axes", "; under NumPy's rules, swapaxes swaps two");
}

Moves swap_axes(const OpCall& call) {
  return swapping(call, call.integer("dim0"), call.integer("dim1"));
}

Moves move_axes(const OpCall& call) {
  const AxisOrder sources = call.axes("source", call.lenient_rank());
  const AxisOrder destinations = call.axes("destination", call.lenient_rank());
  if (sources.size() != destinations.size()) {
    fail("it has {} source axes and {} destinations", sources.size(), destinations.size());
  }
  AxisOrder staying = column_major_order(call.rank());
  std::erase_if(staying, [&](std::size_t axis) {
    return std::find(sources.begin(), sources.end(), axis) != sources.end();
  });
  AxisOrder axes;
  for (std::size_t place = 0; place < call.rank(); ++place) {
    const auto moved = std::find(destinations.begin(), destinations.end(), place);
    if (moved != destinations.end()) {
      axes.push_back(sources[moved - destinations.begin()]);
    } else {
      axes.push_back(staying.back());
      staying.pop_back();
    }
  }
  return {permuting(std::move(axes))};
}

Moves reverse_axes(const OpCall& call) { return {permuting(column_major_order(call.rank()))}; }

Moves swap_last_axes(const OpCall& call) {
  if (call.lenient_rank() < 2 && call.lenient_rank() == call.rank()) {
    fail("it swaps the last two axes, and the rank is {}", call.rank());
  }
  return call.rank() == 0 ? Moves{} : swapping(call, -2, -1);
}

Moves transpose_matrix(const OpCall& call) {
  if (call.rank() > 2) {
    fail("it needs rank 2 or less, not {}; use transpose(a, b) or mT", call.rank());
  }
  return reverse_axes(call);
}

Moves einsum(const OpCall& call) {
  std::string equation = call.text("equation");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow);
  const std::size_t letters = einsum_labels(left, 0).size();
  const std::size_t hidden_axes = call.rank() - std::min(letters, call.rank());
  const std::string from = einsum_labels(left, hidden_axes);
  if (from.size() != call.rank()) {
    fail("the equation names {} axes, and the rank is {}", letters, call.rank());
  }
  std::string sorted = from;
  std::sort(sorted.begin(), sorted.end());
  if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
    fail("'{}' is named twice, so this does more than permute; use diagonal", *twice);
  }
  const std::string to =
      arrow == std::string::npos ? sorted : einsum_labels(equation.substr(arrow + 2), hidden_axes);
  if (!std::is_permutation(to.begin(), to.end(), from.begin(), from.end())) {
    fail("the two sides differ in their axes, so this does more than permute");
  }
  AxisOrder axes;
  for (const char label : to) {
    axes.push_back(from.find(label));
  }
  return {permuting(std::move(axes))};
}

}  // namespace tenspect::op
