#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/torch/op_functions.hpp"

namespace tenspect::op {
namespace {

using OrderFunction = AxisOrder (*)(const Layout&);

AxisOrder column_major_order_for(const Layout& layout) { return column_major_order(layout.rank()); }

AxisOrder channels_last_order_for(const Layout& layout) {
  AxisOrder order = row_major_order(layout.rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

OrderFunction order_of_format(const std::string& format, std::size_t rank) {
  if (format == "contiguous_format") {
    return row_major_order_for;
  }
  if (format != "channels_last" && format != "channels_last_3d") {
    fail(
        "memory_format must be torch.contiguous_format, torch.channels_last or "
        "torch.channels_last_3d, not '{}'",
        excerpt(format));
  }
  const std::size_t needed_rank = format == "channels_last" ? 4 : 5;
  if (rank != needed_rank) {
    fail("{} needs rank {}, not {}", format, needed_rank, rank);
  }
  return channels_last_order_for;
}

/// NumPy gives a scalar one axis here.
Moves dense_array(AxisOrder order) {
  return {order.empty() ? Move{ReshapeMove{{1}}} : Move{DenseMove{std::move(order)}}};
}

}  // namespace

AxisOrder row_major_order_for(const Layout& layout) { return row_major_order(layout.rank()); }

Moves contiguous(const OpCall& call) {
  const OrderFunction order_for =
      order_of_format(call.text("memory_format", "contiguous_format"), call.rank());
  return {DenseMove{order_for(Layout::contiguous(call.shape()))}};
}

Moves as_contiguous_array(const OpCall& call) { return dense_array(row_major_order(call.rank())); }

Moves as_fortran_array(const OpCall& call) { return dense_array(column_major_order(call.rank())); }

Moves clone(const OpCall& call) {
  const std::string format = call.text("memory_format", "preserve_format");
  if (format == "preserve_format") {
    return {CopyMove{torch_preserved_order,
                     "clone always copies, and keeps the order of the axes in storage."}};
  }
  return {CopyMove{order_of_format(format, call.rank()), "clone always copies."}};
}

Moves numpy_copy(const OpCall& call) {
  // `np.copy(x)` keeps the order in storage, and `x.copy()` does not.
  const std::string order = call.text("order", call.context().form == CallForm::Method ? "C" : "K");
  if (order != "C" && order != "F" && order != "K") {
    fail("order '{}' is not planned; use 'C', 'F' or 'K'", excerpt(order));
  }
  const OrderFunction fixed = order == "C" ? row_major_order_for : column_major_order_for;
  return {CopyMove{order == "K" ? numpy_kept_order : fixed, "copy always copies."}};
}

Moves alias(const OpCall& /*call*/) { return {}; }

}  // namespace tenspect::op
