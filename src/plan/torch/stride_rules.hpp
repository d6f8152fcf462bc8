#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "plan/torch/op_table.hpp"

namespace tenspect::op {

/// Throws `Error`, with both shapes, unless they broadcast.
[[nodiscard]] Shape broadcast_shapes(const Shape& left, const Shape& right);
/// The strides of `layout` broadcast to `shape`: 0 along each axis that it lacks or repeats.
[[nodiscard]] Strides broadcast_strides(const Layout& layout, const Shape& shape);
/// Throws `Error` unless `from` broadcasts to `to`.
void require_broadcast(const Shape& from, const Shape& to);
/// Throws `Error` unless the first argument's rank is from `least` to `most`.
void require_rank(const OpCall& call, std::size_t least, std::size_t most = kRankLimit.maximum);
/// The extents from `first` up to `last`.
[[nodiscard]] Shape extents_between(const Shape& shape, std::size_t first, std::size_t last);
/// `shape` with the axes from `first` up to `last` replaced by `extents`.
[[nodiscard]] Shape with_axes_replaced(Shape shape, std::size_t first, std::size_t last,
                                       const Shape& extents);

/// PyTorch's `suggest_memory_format`. Gaps are allowed, and the strides of unit axes count.
[[nodiscard]] bool looks_channels_last(const Layout& layout);
[[nodiscard]] bool is_channels_last_contiguous(const Layout& layout);
[[nodiscard]] bool is_column_major(const Layout& layout);

/// Row-major, but with the last two axes swapped in storage. For rank 2 or more.
[[nodiscard]] Layout column_major_matrices(const Shape& shape);
/// `shape`, channels-last if `model` looks so, and else row-major.
[[nodiscard]] Layout in_format_of(const Layout& model, const Shape& shape);

using LayoutFor = Layout (*)(const Layout&);

// What a copy of `layout` gets.
[[nodiscard]] Layout row_major_like(const Layout& layout);
[[nodiscard]] Layout column_major_like(const Layout& layout);
[[nodiscard]] Layout channels_last_like(const Layout& layout);
/// Under `torch.preserve_format`.
[[nodiscard]] Layout torch_preserved(const Layout& layout);
/// Under NumPy's `order="K"`.
[[nodiscard]] Layout numpy_kept(const Layout& layout);
/// Under the call's `memory_format` or `order`; without one, the order of axes is kept.
[[nodiscard]] LayoutFor requested_format(const OpCall& call, std::size_t rank);
/// NumPy's `order` in upper case: 'C', 'F', 'A' or 'K'.
[[nodiscard]] char order_letter(const OpCall& call, char fallback);

/// What PyTorch's `TensorIterator`, or NumPy's `nditer`, allocates for these operands.
[[nodiscard]] Layout iterated_layout(const OpCall& call, const Shape& shape,
                                     std::span<const Layout> operands);

[[nodiscard]] Shape same_shape(const OpCall& call);
/// Of every tensor among the arguments.
[[nodiscard]] Shape broadcast_shape(const OpCall& call);

inline constexpr std::string_view kOperandOrderPhrase = "keeps its operands' order of axes";
inline constexpr std::string_view kInputOrderPhrase = "keeps its input's order of axes";
inline constexpr std::string_view kInputFormatPhrase =
    "is channels-last if its input looks so, and else row-major";

extern const StrideRule kRowMajor;
extern const StrideRule kOperandOrder;
/// For a result of the input's shape.
extern const StrideRule kInputOrder;
extern const StrideRule kInputFormat;

}  // namespace tenspect::op
