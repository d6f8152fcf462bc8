#include <algorithm>
#include <cmath>

#include "report/captured_text.hpp"
#include "report/values_text.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

std::string values_printed(const Tensor& tensor, Elision elision, std::size_t columns = 100) {
  return text_written({.columns = columns},
                      [&](const TextOutput& out) { write_values_text(out, tensor, elision); });
}

}  // namespace

TEST_CASE("values are aligned, wrapped and elided", "[inspect]") {
  CHECK(values_printed(tensor_of(DType::Float32, {2, 2}, {0.1, -20.25, NAN, 3}), Elision::None) ==
        "[[  0.1  -20.25]\n [   nan   3.0 ]]\n");
  CHECK(values_printed(tensor_of(DType::Bool, {2}, {1, 0}), Elision::None) == "[ True False]\n");
  CHECK(values_printed(tensor_of(DType::BFloat16, {}, {0.1}), Elision::None) == "0.1\n");
  CHECK(values_printed(arange(DType::Int32, {0, 3}), Elision::None) == "[]\n");
  CHECK(values_printed(arange(DType::Int32, {2, 1, 2}), Elision::None) ==
        "[[[0 1]]\n\n [[2 3]]]\n");
  CHECK(values_printed(arange(DType::Int32, {7}), Elision::None, 10) == "[0 1 2 3\n 4 5 6]\n");
  CHECK(values_printed(arange(DType::Int32, {1001}), Elision::AsNumPy) ==
        "[   0    1    2 ...  998  999 1000]\n");
  CHECK(values_printed(arange(DType::Int32, {101, 1, 1}), Elision::Corners) ==
        "[[[  0]]\n\n ...\n\n [[100]]]\n");
}

TEST_CASE("a corner of a tensor of many short axes stays short", "[inspect]") {
  const Tensor many = arange(DType::Int32, {1}).with_layout({Shape(40, 2), Strides(40, 0), 0});
  const std::string text = values_printed(many, Elision::Corners, 200);
  CHECK(std::count(text.begin(), text.end(), '0') == 8);
  CHECK(std::count(text.begin(), text.end(), '[') == std::count(text.begin(), text.end(), ']'));
}

TEST_CASE("both halves of complex values line up", "[inspect]") {
  const std::vector<float> halves{1.5F, -0.25F, -10, 20};
  CHECK(values_printed(Tensor::from_values(DType::Complex64, {2, 1}, halves), Elision::None) ==
        "[[  1.5 -0.25j]\n [-10.0+20.0j ]]\n");
}

TEST_CASE("a corner narrows rather than wraps", "[inspect]") {
  const Tensor tensor = arange(DType::Int32, {2, 100});
  CHECK(values_printed(tensor, Elision::Corners, 31) ==
        "[[  0   1   2 ...  97  98  99]\n [100 101 102 ... 197 198 199]]\n");
  CHECK(values_printed(tensor, Elision::Corners, 30) ==
        "[[  0   1 ...  98  99]\n [100 101 ... 198 199]]\n");
}

TEST_CASE("a value wider than those that set the alignment is printed whole", "[inspect]") {
  std::vector<std::int32_t> values(100'001);
  values[50'000] = -123456;
  const std::string text =
      values_printed(Tensor::from_values(DType::Int32, {100'001}, values), Elision::None);
  CHECK(text.find(" -123456") != std::string::npos);
  CHECK(std::count(text.begin(), text.end(), '0') == 100'000);
}

}  // namespace tenspect::test
