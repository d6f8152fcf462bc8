// Fourier transforms and matrix factorisations, whose layouts are those of the libraries behind
// them.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"

namespace tenspect::op {
namespace {

bool takes_real(const OpCall& call) { return call.name().starts_with("fft.rfft"); }

bool gives_real(const OpCall& call) { return call.name().starts_with("fft.irfft"); }

AxisOrder transformed_axes(const OpCall& call) {
  require_rank(call, 1);
  if (call.has("dim")) {
    return call.axes("dim", call.rank());
  }
  const std::size_t count =
      call.name().ends_with('2') ? 2 : (call.has("s") ? call.integers("s").size() : call.rank());
  require_rank(call, count);
  AxisOrder axes(count);
  std::iota(axes.begin(), axes.end(), call.rank() - count);
  return axes;
}

/// The extents of the signal, which `s` may cut or pad.
Shape signal_shape(const OpCall& call) {
  const AxisOrder axes = transformed_axes(call);
  const std::vector<std::int64_t> lengths =
      call.has("s") ? call.integers("s") : Shape(axes.size(), -1);
  if (axes.empty() || lengths.size() != axes.size()) {
    fail("it has {} lengths for {} axes", lengths.size(), axes.size());
  }
  Shape shape = call.shape();
  for (std::size_t place = 0; place < axes.size(); ++place) {
    std::int64_t& extent = shape[axes[place]];
    const bool is_half = gives_real(call) && place + 1 == axes.size();
    extent = lengths[place] != -1 ? lengths[place]
                                  : (is_half ? checked_multiply(2, extent - 1) : extent);
    if (extent < 1) {
      fail("axis {} would have {} points", axes[place], extent);
    }
  }
  return shape;
}

Shape with_last_halved(const OpCall& call, Shape shape) {
  std::int64_t& extent = shape[transformed_axes(call).back()];
  extent = extent / 2 + 1;
  return shape;
}

Shape spectrum_shape(const OpCall& call) {
  return takes_real(call) ? with_last_halved(call, signal_shape(call)) : signal_shape(call);
}

DType spectrum_dtype(const OpCall& call) {
  return gives_real(call) ? magnitude_dtype(call) : complex_dtype(quotient_dtype(call));
}

/// PyTorch's `_exec_fft`: the other axes by stride, then `axes` by stride, but for `fixed` last
/// ones.
Layout transformed(const Layout& input, const Shape& shape, AxisOrder axes, std::ptrdiff_t fixed) {
  const auto is_outer = [&](std::size_t left, std::size_t right) {
    return input.strides()[left] > input.strides()[right];
  };
  std::stable_sort(axes.begin(), axes.end() - fixed, is_outer);
  AxisOrder order = row_major_order(shape.size());
  const auto batch_end = std::partition(order.begin(), order.end(), [&](std::size_t axis) {
    return std::find(axes.begin(), axes.end(), axis) == axes.end();
  });
  std::stable_sort(order.begin(), batch_end, is_outer);
  std::copy(axes.begin(), axes.end(), batch_end);
  return dense_layout(shape, order);
}

constexpr StrideRule kTransformed{
    "stores the transformed axes innermost, and otherwise keeps its input's order of axes",
    [](const OpCall& call, const Shape& shape) {
      call.python().assume("PyTorch's FFTs use MKL, as they do on x86");
      AxisOrder axes = transformed_axes(call);
      const bool is_single = call.name().ends_with('t');
      const DType own = call.input().dtype;
      const bool is_cast =
          !is_inexact(own) || (kind_of(own) != DTypeKind::Complex && !takes_real(call) &&
                               (!is_single || gives_real(call)));
      Layout input = is_cast ? torch_preserved(call.input().layout()) : call.input().layout();
      const Shape read =
          gives_real(call) ? with_last_halved(call, signal_shape(call)) : signal_shape(call);
      const bool is_padded =
          !std::equal(read.begin(), read.end(), input.shape().begin(), std::less_equal());
      Shape cut = read;
      std::transform(cut.begin(), cut.end(), input.shape().begin(), cut.begin(),
                     [](auto left, auto right) { return std::min(left, right); });
      input = {cut, input.strides(), 0};
      input = is_padded ? in_format_of(input, read) : input;
      if (gives_real(call) && axes.size() > 1) {
        input = transformed(input, read, {axes.begin(), axes.end() - 1}, 0);
        axes = {axes.back()};
      }
      return transformed(input, shape, axes, takes_real(call) ? 1 : 0);
    }};

Shape square_shape(const OpCall& call) {
  require_rank(call, 2);
  if (call.shape().back() != call.shape()[call.rank() - 2]) {
    fail("it needs square matrices");
  }
  return call.shape();
}

constexpr StrideRule kColumnMajorMatrices{
    "stores each matrix column-major, as LAPACK does",
    [](const OpCall&, const Shape& shape) { return column_major_matrices(shape); }};

constexpr ComputeRule kTransform{spectrum_shape, spectrum_dtype, &kTransformed};

// clang-format off
constexpr auto kAlgebraOps = std::to_array<Op>({
  {"torch: fft.fft fft.ifft fft.rfft fft.irfft", "input s|n? dim=-1 norm?", kTransform},
  {"torch: fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn", "input s? dim? norm?", kTransform},
  {"torch: fft.fftshift fft.ifftshift", "input dim?", Composite{R"(
dims = range(input.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
return input.roll([(input.shape[axis] + (name == 'fft.ifftshift')) // 2 for axis in dims], dims))", "is that of roll"}},
  {"torch,x: stft", "input n_fft hop_length? win_length? window? center=True pad_mode? normalized? onesided? return_complex?", Composite{R"(
if input.ndim not in (1, 2):
  raise ValueError(f'stft needs rank 1 or 2, not {input.ndim}')
signal = F.pad(input.reshape(-1, input.shape[-1]), [n_fft // 2 * bool(center)] * 2)
frames = signal.unfold(1, n_fft, hop_length or n_fft // 4)
frames = frames if window is None else frames * window.new_empty(n_fft)
is_halved = not frames.is_complex() if onesided is None else onesided
spectra = (torch.fft.rfft if is_halved else torch.fft.fft)(frames).mT
spectra = spectra[0] if input.ndim == 1 else spectra
return torch.view_as_real(spectra) if return_complex is False else spectra)", "stores the frequencies innermost"}},
  {"torch,x: inverse torch: linalg.inv linalg.cholesky", "input", ComputeRule{square_shape, inexact_dtype, &kColumnMajorMatrices}},
});
// clang-format on

}  // namespace

std::span<const Op> algebra_ops() { return kAlgebraOps; }

}  // namespace tenspect::op
