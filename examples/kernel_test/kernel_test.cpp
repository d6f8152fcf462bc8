// Tests a kernel against a reference file. Run it in this folder; `kernel_test '[bug]'` shows how
// a failure names its cause.

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif
#include <numeric>
#include <span>
#include <tenspect/diff.hpp>
#include <tenspect/file.hpp>
#include <vector>

namespace {

constexpr int kRows = 4;
constexpr int kInputs = 16;
constexpr int kOutputs = 8;

/// y = x @ weight.T, with `y` stored under the given strides.
void linear(const float* x, const float* weight, float* y, int row_stride, int column_stride) {
  for (int row = 0; row < kRows; ++row) {
    for (int column = 0; column < kOutputs; ++column) {
      y[row * row_stride + column * column_stride] = std::inner_product(
          x + row * kInputs, x + (row + 1) * kInputs, weight + column * kInputs, 0.0F);
    }
  }
}

void check_linear(int row_stride, int column_stride) {
  const tenspect::TensorFile reference = tenspect::open("reference.npz");
  const std::vector<float> x = reference.tensors.get("x")->to_vector<float>();
  const std::vector<float> weight = reference.tensors.get("weight")->to_vector<float>();

  std::vector<float> y(kRows * kOutputs);
  linear(x.data(), weight.data(), y.data(), row_stride, column_stride);

  const auto actual = tenspect::Tensor::borrow(tenspect::DType::Float32,
                                               tenspect::Layout::contiguous({kRows, kOutputs}),
                                               std::as_bytes(std::span(y)));
  CHECK(tenspect::diff("reference.npz::y", actual, {.rtol = 1e-5, .atol = 1e-5}));
}

}  // namespace

TEST_CASE("linear agrees with the reference") { check_linear(kOutputs, 1); }

TEST_CASE("linear writes column-major, as BLAS does", "[.bug]") { check_linear(1, kRows); }
