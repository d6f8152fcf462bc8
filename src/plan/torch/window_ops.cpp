// The ops that slide a window over the last axes, or resample them.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/moves.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"
#include "plan/word_list.hpp"

namespace tenspect::op {
namespace {

/// The 2 of "conv2d". Throws `Error` unless the input has channels, and at most a batch, besides.
std::size_t spatial_rank(const OpCall& call) {
  const std::size_t digit = call.name().find_first_of("123");
  const auto rank =
      static_cast<std::size_t>(digit == std::string_view::npos ? 2 : call.name()[digit] - '0');
  require_rank(call, rank + 1, rank + 2);
  return rank;
}

Shape last_extents(const Shape& shape, std::size_t count) {
  return extents_between(shape, shape.size() - count, shape.size());
}

Shape with_last_replaced(const Shape& shape, std::size_t count, const Shape& extents) {
  return with_axes_replaced(shape, shape.size() - count, shape.size(), extents);
}

/// A sliding window, with one number for each spatial axis.
struct Window {
  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation;

  Window(const OpCall& call, const Shape& size)
      : kernel(size),
        stride(call.has("stride") && !call.integers("stride").empty()
                   ? call.each("stride", size.size())
                   : size),
        padding(call.value("padding").is(Kind::Str) ? Shape(size.size())
                                                    : call.each("padding", size.size())),
        dilation(call.has("dilation") ? call.each("dilation", size.size())
                                      : Shape(size.size(), 1)) {
    for (std::size_t axis = 0; axis < size.size(); ++axis) {
      if (std::min({kernel[axis], stride[axis], dilation[axis]}) < 1 || padding[axis] < 0) {
        fail(
            "the kernel {}, stride {} and dilation {} must be positive, and the padding {} not "
            "negative",
            list_text(kernel), list_text(stride), list_text(dilation), list_text(padding));
      }
    }
  }

  /// How much longer than its padding the dilated kernel is.
  [[nodiscard]] std::int64_t overhang(std::size_t axis) const {
    return checked_subtract(checked_add(checked_multiply(dilation[axis], kernel[axis] - 1), 1),
                            checked_multiply(2, padding[axis]));
  }

  /// How many places it takes along each of `extents`. Rounding up, the last may hang over the end.
  [[nodiscard]] Shape places_in(const Shape& extents, bool rounds_up = false) const {
    Shape counts;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const std::int64_t room = checked_add(checked_subtract(extents[axis], overhang(axis)),
                                            rounds_up ? stride[axis] - 1 : 0);
      if (room < 0) {
        fail("the extents {} are too small for a kernel of {}", list_text(extents),
             list_text(kernel));
      }
      const bool starts_in_padding =
          rounds_up && room / stride[axis] * stride[axis] - padding[axis] >= extents[axis];
      counts.push_back(room / stride[axis] + (starts_in_padding ? 0 : 1));
    }
    return counts;
  }
};

bool is_transposed(const OpCall& call) { return call.name().starts_with("conv_transpose"); }

Shape convolved_shape(const OpCall& call) {
  const std::size_t rank = spatial_rank(call);
  const Shape& weight = call.tensor("weight").shape();
  const std::int64_t groups = call.integer("groups");
  const std::int64_t channels = call.shape()[call.rank() - rank - 1];
  if (weight.size() != rank + 2 || groups < 1 || weight[0] % groups != 0 ||
      channels != (is_transposed(call) ? weight[0] : checked_multiply(weight[1], groups))) {
    fail("the input's shape {}, with {}, does not fit a weight of shape {} in {}",
         list_text(call.shape()), count_text(channels, "channel"), list_text(weight),
         count_text(groups, "group"));
  }
  const Window window(call, last_extents(weight, rank));
  Shape extents = last_extents(call.shape(), rank);
  if (is_transposed(call)) {
    const Shape added = call.each("output_padding", rank);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      extents[axis] = checked_add(checked_multiply(extents[axis] - 1, window.stride[axis]),
                                  checked_add(window.overhang(axis), added[axis]));
      if (extents[axis] == 0) {
        fail(ErrorKind::Unsupported, "whether an empty result is refused depends on the kernel");
      }
      if (extents[axis] < 0) {
        fail("the padding {} leaves nothing of the extents {}", list_text(window.padding),
             list_text(last_extents(call.shape(), rank)));
      }
    }
  } else if (!call.value("padding").is(Kind::Str) || call.word("padding") == "valid") {
    extents = window.places_in(extents);
  } else if (call.word("padding") != "same" || window.stride != Shape(rank, 1)) {
    fail("a padding in words must be 'valid', or 'same' with a stride of 1");
  }
  extents.insert(extents.begin(),
                 is_transposed(call) ? checked_multiply(weight[1], groups) : weight[0]);
  if (call.has("bias") && call.tensor("bias").shape() != Shape{extents.front()}) {
    fail("a bias of shape {} does not fit a weight of shape {}",
         list_text(call.tensor("bias").shape()), list_text(weight));
  }
  return with_last_replaced(call.shape(), rank + 1, extents);
}

/// In three dimensions only oneDNN keeps channels last, and PyTorch leaves small inputs to its own
/// kernel.
bool uses_onednn(const OpCall& call, const Layout& input, const Window& window) {
  constexpr std::int64_t kMostSmallElements = 20'480;  // From PyTorch's `ConvParams::use_mkldnn`.
  const DType dtype = call.input().dtype;
  if (dtype == DType::Float16 || dtype == DType::BFloat16) {
    fail(ErrorKind::Unsupported, "in {}, whether the result is channels-last depends on the CPU",
         name_of(dtype));
  }
  const Shape added = is_transposed(call) ? call.each("output_padding", 3) : Shape(3);
  const bool is_large = call.integer("groups") > 1 ||
                        std::min(window.kernel[1], window.kernel[2]) > 3 || input.shape()[0] > 1 ||
                        element_count_of(extents_between(input.shape(), 0, 4)) > kMostSmallElements;
  if (dtype != DType::Float32 || !is_large ||
      !std::equal(added.begin(), added.end(), window.stride.begin(), std::less())) {
    return false;
  }
  if (last_extents(window.kernel, 2) == Shape{1, 1} && window.stride == Shape(3, 1) &&
      window.dilation == Shape(3, 1) && input.shape()[0] < 16) {
    call.python().assume(
        "PyTorch has more than one thread, so a pointwise conv3d keeps channels last");
  }
  return true;
}

Layout convolved_layout(const OpCall& call, const Shape& shape) {
  const std::size_t rank = spatial_rank(call);
  const bool is_batched = call.rank() == rank + 2;
  Layout input = is_batched ? call.input().layout() : call.input().layout().unsqueezed(0);
  Layout weight = call.tensor("weight").layout();
  Layout result = Layout::contiguous(is_batched ? shape : with_axes_replaced(shape, 0, 0, {1}));
  const Window window(call, last_extents(weight.shape(), rank));
  // 'same' pads the input first where the two sides need different widths.
  for (std::size_t axis = 0;
       axis < rank && call.value("padding").is(Kind::Str) && call.word("padding") == "same";
       ++axis) {
    if (window.overhang(axis) % 2 == 0) {
      input = in_format_of(input, with_axes_replaced(input.shape(), axis + 2, axis + 3,
                                                     {checked_add(input.shape()[axis + 2], 1)}));
    }
  }
  if (rank == 1) {
    input = (input.is_contiguous() ? input : row_major_like(input)).unsqueezed(2);
    weight = weight.unsqueezed(2);
    result = result.unsqueezed(2);
  }
  if ((looks_channels_last(input) || looks_channels_last(weight)) &&
      (rank < 3 || uses_onednn(call, input, window))) {
    // oneDNN has no float64, and PyTorch's own kernel joins one result for each group.
    const std::int64_t parts = call.input().dtype == DType::Float64 ? call.integer("groups") : 1;
    const Layout part = channels_last_like(result.sliced(1, 0, result.shape()[1] / parts));
    result = parts > 1 ? in_format_of(part, result.shape()) : part;
  }
  result = rank == 1 ? result.selected(2, 0) : result;
  return is_batched ? result : result.selected(0, 0);
}

constexpr StrideRule kConvolved{
    "is channels-last if its input or weight looks so, and else row-major", convolved_layout};
constexpr StrideRule kConvolvedInOneAxis{
    "is row-major, unless its weight stores the channels innermost", convolved_layout};

Shape pooled_shape(const OpCall& call) {
  const std::size_t rank = spatial_rank(call);
  const Window window(call, call.each("kernel_size", rank));
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (call.name() == "avg_pool3d" &&
        window.kernel[axis] > last_extents(call.shape(), rank)[axis]) {
      fail("the extents are too small for a kernel of {}", list_text(window.kernel));
    }
    if (window.padding[axis] > window.kernel[axis] / 2) {
      fail("the padding {} is more than half of the kernel {}", list_text(window.padding),
           list_text(window.kernel));
    }
  }
  return with_last_replaced(
      call.shape(), rank,
      window.places_in(last_extents(call.shape(), rank), call.flag("ceil_mode")));
}

Shape adapted_shape(const OpCall& call) {
  const std::size_t rank = spatial_rank(call);
  const Value size = call.value("output_size");
  if (!size.is_sequence() || size.items().size() != rank) {
    return with_last_replaced(call.shape(), rank, call.each("output_size", rank));
  }
  Shape extents = last_extents(call.shape(), rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    extents[axis] =
        size.items()[axis].is_none() ? extents[axis] : call.integer_of(size.items()[axis]);
  }
  return with_last_replaced(call.shape(), rank, extents);
}

constexpr StrideRule kPooled{
    kInputFormatPhrase, [](const OpCall& call, const Shape& shape) {
      const std::size_t rank = spatial_rank(call);
      const bool has_own_kernel =
          call.name() == "max_pool1d" && !call.flag("return_indices") && !call.tracks_gradient();
      const bool is_mean = last_extents(shape, rank) == Shape(rank, 1);
      if (call.name() == "max_pool3d" && call.rank() == 4) {
        const Layout batch = call.input().layout().unsqueezed(0);
        if (!batch.is_contiguous() && is_channels_last_contiguous(batch)) {
          return channels_last_like(Layout::contiguous(shape).unsqueezed(0)).selected(0, 0);
        }
        if (looks_channels_last(call.input().layout())) {
          fail("without a batch, it refuses an input that looks channels-last");
        }
      }
      if (call.rank() == rank + 1 || has_own_kernel ||
          (call.name() == "adaptive_avg_pool3d" && !is_mean)) {
        return Layout::contiguous(shape);
      }
      // A pool over one axis runs as one over two.
      return rank == 1 ? in_format_of(call.input().layout().unsqueezed(2),
                                      with_axes_replaced(shape, 2, 2, {1}))
                             .selected(2, 0)
                       : in_format_of(call.input().layout(), shape);
    }};

template <ShapeRule Extents, const StrideRule* Strides = &kPooled>
Value max_pool(const OpCall& call) {
  const Value values = call.emit(ComputeRule{Extents, same_dtype, Strides});
  return call.flag("return_indices")
             ? call.heap().tuple(
                   {values, call.emit(ComputeRule{Extents, always<DType::Int64>, Strides})})
             : values;
}

Value adaptive_average(const OpCall& call) {
  // Pooling to one element is a mean, which takes any rank.
  const std::int64_t rank = call.name()[call.name().size() - 2] - '0';
  const std::int64_t spare = std::ssize(call.shape()) - rank;
  const Value size = call.value("output_size");
  const auto is_one = [](Value extent) { return extent.is_int() && extent.as_int() == 1; };
  if (rank > 1 && ((spare == 0 && !size.is_sequence()) || spare > 2) &&
      (size.is_sequence() ? std::all_of(size.items().begin(), size.items().end(), is_one)
                          : is_one(size))) {
    return call.apply(
        "torch.mean",
        {call.self(), call.heap().int_tuple(rank == 2 ? Shape{-1, -2} : Shape{-1, -2, -3}),
         Value::boolean(true)});
  }
  return call.emit(ComputeRule{adapted_shape, same_dtype, &kPooled});
}

Shape interpolated_shape(const OpCall& call) {
  require_rank(call, 3, 5);
  const std::size_t rank = call.rank() - 2;
  constexpr std::array<std::string_view, 3> kModesByRank{"linear", "bilinear bicubic", "trilinear"};
  if (!is_word_of("nearest nearest-exact area", call.word("mode")) &&
      !is_word_of(kModesByRank.at(rank - 1), call.word("mode"))) {
    fail("there is no mode '{}' for rank {}", excerpt(call.word("mode")), call.rank());
  }
  if (call.has("size") == call.has("scale_factor")) {
    fail("it takes either a size or a scale_factor");
  }
  const Value given = call.value(call.has("size") ? "size" : "scale_factor");
  if (given.is_sequence() && given.items().size() != rank) {
    fail("it has {} numbers for the extents {}", given.items().size(),
         list_text(last_extents(call.shape(), rank)));
  }
  Shape extents = call.has("size") ? call.each("size", rank) : last_extents(call.shape(), rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Value factor =
        call.has("size") ? Value::integer(1) : (given.is_sequence() ? given.items()[axis] : given);
    const double scaled = std::floor(static_cast<double>(extents[axis]) * call.real_of(factor));
    if (!(scaled >= 1 && scaled < 0x1p53)) {
      fail("axis {} would get the extent {}", axis + 2, scaled);
    }
    extents[axis] = static_cast<std::int64_t>(scaled);
  }
  return with_last_replaced(call.shape(), rank, extents);
}

Value interpolate(const OpCall& call) {
  if (call.word("mode") != "area") {
    return call.emit(ComputeRule{interpolated_shape, same_dtype, &kInputFormat});
  }
  const Shape shape = interpolated_shape(call);
  return call.apply(fmt::format("torch.nn.functional.adaptive_avg_pool{}d", shape.size() - 2),
                    {call.self(), call.heap().int_tuple(last_extents(shape, shape.size() - 2))});
}

Shape shuffled_shape(const OpCall& call) {
  require_rank(call, 3);
  if (call.rank() == 5 && looks_channels_last(call.input().layout())) {
    fail("at rank 5, it refuses an input that looks channels-last");
  }
  const std::int64_t factor = call.integer("factor");
  const bool spreads = call.name() == "pixel_shuffle";
  Shape extents = last_extents(call.shape(), 3);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::int64_t by = axis == 0 ? checked_multiply(factor, factor) : factor;
    const bool shrinks = spreads == (axis == 0);
    if (factor < 1 || (shrinks && extents[axis] % by != 0)) {
      fail("a factor of {} needs an extent that {} divides, not {}", factor, by, extents[axis]);
    }
    extents[axis] = shrinks ? extents[axis] / by : checked_multiply(extents[axis], by);
  }
  return with_last_replaced(call.shape(), 3, extents);
}

Shape regrouped_shape(const OpCall& call) {
  require_rank(call, 3);
  if (call.integer("groups") < 1 || call.shape()[1] % call.integer("groups") != 0) {
    fail("its {} channels make no {} equal groups", call.shape()[1], call.integer("groups"));
  }
  return call.shape();
}

Shape patches_shape(const OpCall& call) {
  const Shape image = last_extents(call.shape(), spatial_rank(call) + 1);
  const Window window(call, call.each("kernel_size", 2));
  return with_last_replaced(call.shape(), 3,
                            {checked_multiply(image[0], element_count_of(window.kernel)),
                             element_count_of(window.places_in(last_extents(image, 2)))});
}

Shape unpatched_shape(const OpCall& call) {
  require_rank(call, 2, 3);
  const Shape size = call.each("output_size", 2);
  const Window window(call, call.each("kernel_size", 2));
  const Shape patches = last_extents(call.shape(), 2);
  if (patches[0] % element_count_of(window.kernel) != 0 ||
      patches[1] != element_count_of(window.places_in(size))) {
    fail("the shape {} is not that of {} patches of {} from {}", list_text(call.shape()),
         list_text(window.places_in(size)), list_text(window.kernel), list_text(size));
  }
  return with_last_replaced(call.shape(), 2,
                            {patches[0] / element_count_of(window.kernel), size[0], size[1]});
}

Shape resampled_shape(const OpCall& call) {
  require_rank(call, 4, 5);
  const Shape& grid = call.tensor("grid").shape();
  if (grid.size() != call.rank() || grid.front() != call.shape().front() ||
      grid.back() != std::ssize(grid) - 2) {
    fail("a grid of shape {} does not fit shape {}", list_text(grid), list_text(call.shape()));
  }
  return with_axes_replaced(call.shape(), 2, call.rank(),
                            extents_between(grid, 1, grid.size() - 1));
}

constexpr std::string_view kConvolutionParameters =
    "input weight bias? stride=1 padding=0 dilation=1 groups=1";
constexpr std::string_view kTransposedParameters =
    "input weight bias? stride=1 padding=0 output_padding=0 groups=1 dilation=1";
constexpr std::string_view kAverageParameters =
    "input kernel_size stride? padding=0 ceil_mode? count_include_pad? divisor_override?";

// clang-format off
constexpr auto kWindowOps = std::to_array<Op>({
  {"torch,F: conv1d", kConvolutionParameters, ComputeRule{convolved_shape, matching_dtype, &kConvolvedInOneAxis}},
  {"torch,F: conv2d conv3d", kConvolutionParameters, ComputeRule{convolved_shape, matching_dtype, &kConvolved}},
  {"torch,F: conv_transpose1d", kTransposedParameters, ComputeRule{convolved_shape, matching_dtype, &kConvolvedInOneAxis}},
  {"torch,F: conv_transpose2d conv_transpose3d", kTransposedParameters, ComputeRule{convolved_shape, matching_dtype, &kConvolved}},
  {"torch,F: max_pool1d max_pool2d max_pool3d", "input kernel_size stride? padding=0 dilation=1 ceil_mode? return_indices?", Procedure{max_pool<pooled_shape>, kInputFormatPhrase}},
  {"F: avg_pool1d avg_pool2d", kAverageParameters, ComputeRule{pooled_shape, same_dtype, &kPooled}},
  {"F: avg_pool3d", kAverageParameters, ComputeRule{pooled_shape, same_dtype, &kRowMajor}},
  {"F: adaptive_max_pool1d adaptive_max_pool2d", "input output_size return_indices?", Procedure{max_pool<adapted_shape>, kInputFormatPhrase}},
  {"F: adaptive_max_pool3d", "input output_size return_indices?", Procedure{max_pool<adapted_shape, &kRowMajor>, "is row-major"}},
  {"F: adaptive_avg_pool1d adaptive_avg_pool2d", "input output_size", Procedure{adaptive_average, kInputFormatPhrase}},
  {"F: adaptive_avg_pool3d", "input output_size", Procedure{adaptive_average, "is row-major"}},
  {"F: interpolate upsample", "input size? scale_factor? mode='nearest' align_corners? recompute_scale_factor? antialias?", Procedure{interpolate, kInputFormatPhrase}},
  {"torch,F: pixel_shuffle pixel_unshuffle", "input factor|upscale_factor|downscale_factor", ComputeRule{shuffled_shape, same_dtype, &kInputFormat}},
  {"torch,F: channel_shuffle", "input groups", ComputeRule{regrouped_shape, same_dtype, &kInputFormat}},
  {"F: unfold", "input kernel_size dilation=1 padding=0 stride=1", ComputeRule{patches_shape, same_dtype, &kRowMajor}},
  {"F: fold", "input output_size kernel_size dilation=1 padding=0 stride=1", ComputeRule{unpatched_shape, same_dtype, &kRowMajor}},
  {"F: grid_sample", "input grid mode? padding_mode? align_corners?", ComputeRule{resampled_shape, matching_dtype, &kRowMajor}},
  {"F: affine_grid", "theta size align_corners?", Composite{"theta.new_empty(size[0], *size[2:], len(size) - 2)", "is row-major"}},
});
// clang-format on

}  // namespace

std::span<const Op> window_ops() { return kWindowOps; }

}  // namespace tenspect::op
