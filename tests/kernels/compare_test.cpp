#include "tenspect/compare.hpp"

#include <cmath>
#include <functional>
#include <limits>
#include <sstream>

#include "kernels/simd_target.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/threads.hpp"

namespace tenspect::test {
namespace {

constexpr double kCompareNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kCompareInfinity = std::numeric_limits<double>::infinity();

void compare_on_each_target(const std::function<void()>& work) {
  for (const SimdTarget target : runnable_simd_targets()) {
    set_simd_target(target);
    INFO(name_of(target));
    work();
  }
}

/// The definitions, one value at a time.
Comparison plain_comparison(const Tensor& expected, const Tensor& actual, Tolerance tolerance) {
  const std::vector<double> expected_values = doubles_of(expected);
  const std::vector<double> actual_values = doubles_of(actual);
  Comparison plain;
  long double errors = 0, expected_squares = 0, actual_squares = 0, dot = 0, finite_pairs = 0;
  for (std::size_t i = 0; i < expected_values.size(); ++i) {
    const double e = expected_values[i];
    const double a = actual_values[i];
    bool is_close = e == a || (std::isnan(e) && std::isnan(a));
    if (std::isfinite(e) && std::isfinite(a)) {
      const double error = std::abs(a - e);
      is_close = error <= tolerance.atol + tolerance.rtol * std::abs(e);
      plain.max_abs = std::max(plain.max_abs, error);
      plain.max_rel = std::max(plain.max_rel, e == 0 ? 0 : error / std::abs(e));
      errors += static_cast<long double>(error) * error;
      expected_squares += static_cast<long double>(e) * e;
      actual_squares += static_cast<long double>(a) * a;
      dot += static_cast<long double>(e) * a;
      ++finite_pairs;
    } else if (!is_close) {
      ++plain.non_finite_mismatches;
    }
    if (!is_close && plain.mismatches++ == 0) {
      plain.first_mismatch = unravel(static_cast<std::int64_t>(i), expected.shape());
    }
  }
  plain.rmse = static_cast<double>(std::sqrt(errors / finite_pairs));
  plain.rel_rmse = static_cast<double>(std::sqrt(errors / expected_squares));
  plain.cosine = static_cast<double>(dot / std::sqrt(expected_squares * actual_squares));
  return plain;
}

void check_against_plain(const Tensor& expected, const Tensor& actual, Tolerance tolerance) {
  const Comparison plain = plain_comparison(expected, actual, tolerance);
  compare_on_each_target([&] {
    const Comparison found = compare(expected, actual, tolerance);
    CHECK(found.mismatches == plain.mismatches);
    CHECK(found.non_finite_mismatches == plain.non_finite_mismatches);
    CHECK(found.first_mismatch == plain.first_mismatch);
    CHECK(found.max_abs == plain.max_abs);
    CHECK(found.max_rel / plain.max_rel == Approx(1).epsilon(1e-15));
    CHECK(found.rmse / plain.rmse == Approx(1).epsilon(1e-13));
    CHECK(found.rel_rmse / plain.rel_rmse == Approx(1).epsilon(1e-13));
    CHECK(found.cosine.value() == Approx(*plain.cosine).epsilon(1e-13));
  });
}

template <class T>
Tensor exact_vector(DType dtype, const std::vector<T>& values) {
  return Tensor::from_values(dtype, {std::ssize(values)}, values);
}

}  // namespace

TEST_CASE("pass or fail agrees with numpy.isclose, at the boundary too", "[diff]") {
  const std::vector<std::string> lines = lines_of(read_text(data_path("diff/isclose.txt")));
  REQUIRE(lines.size() > 300);
  compare_on_each_target([&] {
    for (std::size_t i = 1; i < lines.size(); ++i) {
      INFO(lines[i]);
      std::istringstream fields(lines[i]);
      const auto next = [&] {
        std::string field;
        fields >> field;
        return field;
      };
      const auto next_number = [&] { return to_double(parse_scalar(next())); };
      const DType dtype = parse_dtype(next());
      const Tolerance tolerance{next_number(), next_number()};
      const Tensor expected = tensor_of(dtype, {1}, {next_number()});
      const Tensor actual = tensor_of(dtype, {1}, {next_number()});
      const Comparison found = compare(expected, actual, tolerance);
      CHECK(found.passes == (next() == "1"));
      CHECK(found.first_mismatch.has_value() == !found.passes);
    }
  });
}

TEST_CASE("the figures match their definitions at every scale, on every target", "[diff]") {
  struct Case {
    DType expected;
    DType actual;
    double scale;
  };
  Random random(1);
  for (const Case& item :
       {Case{DType::Float32, DType::Float32, 1e37}, Case{DType::Float32, DType::Float32, 1e-25},
        Case{DType::Float32, DType::BFloat16, 1}, Case{DType::BFloat16, DType::BFloat16, 1},
        Case{DType::Float16, DType::Float64, 1}, Case{DType::Float64, DType::Float64, 1e300},
        Case{DType::Float64, DType::Float64, 1e-300}, Case{DType::Int16, DType::Float32, 1000},
        Case{DType::Int32, DType::Int64, 1e8}}) {
    INFO(name_of(item.expected) << " against " << name_of(item.actual) << " near " << item.scale);
    const Shape shape{7, random.between(1200, 1400)};
    std::vector<double> expected;
    std::vector<double> actual;
    for (std::int64_t i = 0; i < element_count_of(shape); ++i) {
      const auto scaled = [&](double value) {
        return item.scale >= 1000 ? std::round(value * item.scale) : value * item.scale;
      };
      const double value = i % 97 == 0 ? 0 : random.normal();
      expected.push_back(scaled(value));
      // The first piece is identical, which takes a path of its own.
      actual.push_back(scaled(i < 2100 ? value : value + 0.01 * random.normal()));
    }
    if (kind_of(item.expected) == DTypeKind::Float) {
      // The pieces after the next are all finite again.
      expected[2200] = actual[2200] = kCompareNaN;
      expected[2300] = actual[2300] = kCompareInfinity;
      expected[2400] = actual[2500] = -kCompareInfinity;
      actual[2600] = kCompareNaN;
    }
    const Tensor expected_tensor = tensor_of(item.expected, shape, expected);
    const Tensor actual_tensor = tensor_of(item.actual, shape, actual);
    check_against_plain(expected_tensor, actual_tensor, {});
    check_against_plain(expected_tensor, actual_tensor, {0.01, 0.005 * item.scale});
  }
}

TEST_CASE("integers compare exactly over all 64 bits", "[diff]") {
  constexpr std::int64_t kTop = std::numeric_limits<std::int64_t>::max();
  const auto signed_of = [](std::int64_t value) {
    return exact_vector<std::int64_t>(DType::Int64, {0, value});
  };
  const auto unsigned_of = [](std::uint64_t value) {
    return exact_vector<std::uint64_t>(DType::UInt64, {0, value});
  };
  const Comparison off_by_one = compare(signed_of(kTop), signed_of(kTop - 1));
  CHECK(off_by_one.mismatches == 1);
  CHECK(off_by_one.max_abs == 1);
  CHECK(off_by_one.first_mismatch == Index{1});
  CHECK(compare(signed_of(kTop), signed_of(kTop - 1), {0, 1}).passes);
  CHECK(compare(signed_of(kTop), unsigned_of(kTop)).is_equal);
  CHECK(compare(signed_of(-1), unsigned_of(~0ULL)).max_abs == 0x1p64);
  CHECK(compare(signed_of(-kTop - 1), signed_of(kTop)).max_abs == 0x1p64);
  CHECK(compare(unsigned_of(~0ULL), unsigned_of(~0ULL - 1)).max_abs == 1);
  const Tensor power = tensor_of(DType::Float64, {2}, {0, 0x1p53});
  CHECK(compare(signed_of(1LL << 53), power).is_equal);
  CHECK(compare(signed_of((1LL << 53) + 1), power).max_abs == 1);
  CHECK_FALSE(compare(signed_of(kTop), signed_of(kTop - 1), {0, 0, 0.0}).passes);
}

TEST_CASE("complex numbers differ by their distance, and bools as 0 and 1", "[diff]") {
  const Tensor expected = exact_vector<Complex>(DType::Complex128, {{3, 4}, {1, 0}});
  const Tensor turned = exact_vector<Complex>(DType::Complex128, {{3, -4}, {1, 0}});
  CHECK(compare(expected, turned).max_abs == 8);
  CHECK(compare(expected, turned).max_rel == 1.6);
  CHECK(compare(expected, turned, {1.6, 0}).passes);
  CHECK(compare(expected, tensor_of(DType::Float32, {2}, {3, 1})).max_abs == 4);
  const Tensor mask = tensor_of(DType::Bool, {3}, {1, 0, 1});
  CHECK(compare(mask, tensor_of(DType::Float32, {3}, {1, -0.0, 1})).is_equal);
  CHECK(compare(mask, tensor_of(DType::Bool, {3}, {1, 1, 1})).first_mismatch == Index{1});
}

TEST_CASE("zero norms, empty tensors and scalars have defined figures", "[diff]") {
  const Tensor zeros = tensor_of(DType::Float32, {2}, {0, 0});
  const Comparison same = compare(zeros, zeros, {0, 0, 0.0});
  CHECK((same.passes && same.rel_rmse == 0 && !same.cosine));
  const Comparison other = compare(zeros, tensor_of(DType::Float32, {2}, {0, 1}), {0, 0, 100.0});
  CHECK((!other.passes && other.rel_rmse == kCompareInfinity && other.max_rel == 0));
  CHECK(compare(arange(DType::Int8, {0, 3}), arange(DType::Float32, {0, 3})).is_equal);
  CHECK(compare(tensor_of(DType::Int8, {}, {1}), tensor_of(DType::Int8, {}, {2})).first_mismatch ==
        Index{});
  CHECK(compare(arange(DType::Float32, {5000}), arange(DType::Float32, {5000})).cosine == 1.0);
  CHECK(error_of([&] { return compare(zeros, arange(DType::Int8, {3})); }) ==
        Containing{"shape [2] with [3]"});
  CHECK(error_of([&] { return compare(zeros, zeros, {-1, 0}); }) == Containing{"rtol is -1"});
}

TEST_CASE("min_atol passes, and anything clearly less does not", "[diff]") {
  Random random(2);
  for (int round = 0; round < 200; ++round) {
    const Tensor expected = tensor_of(DType::Float64, {2}, {random.normal(), random.normal()});
    const Tensor actual = tensor_of(DType::Float64, {2}, {9 + random.normal(), random.normal()});
    const double rtol = round % 2 == 0 ? 0 : random.uniform();
    const double least = compare(expected, actual, {rtol, 0}).min_atol.value();
    CHECK(compare(expected, actual, {rtol, least}).passes);
    CHECK_FALSE(compare(expected, actual, {rtol, least * (1 - 1e-14)}).passes);
  }
}

TEST_CASE("layouts and threads change no figure of a comparison", "[diff]") {
  const Tensor expected = arange(DType::Float32, {600, 700});
  std::vector<double> values = doubles_of(expected);
  values[3 * 700 + 699] += 0.5;
  values[599 * 700] -= 2;
  const auto flipped = [](const Tensor& tensor) {
    return tensor.with_layout(tensor.layout().transposed(0, 1));
  };
  const Tensor column_major =
      flipped(flipped(tensor_of(DType::Float32, {600, 700}, values)).row_major_copy());
  set_thread_count(1);
  const Comparison alone = compare(expected, column_major);
  set_thread_count(5);
  const Comparison shared = compare(expected, column_major);
  set_thread_count(0);
  CHECK(alone.mismatches == 2);
  CHECK(alone.max_rel == 0.5 / (3 * 700 + 699));
  CHECK(shared.max_rel == alone.max_rel);
  CHECK(shared.first_mismatch == alone.first_mismatch);
  CHECK(alone.first_mismatch == Index{3, 699});
  CHECK(alone.max_abs == 2);
  CHECK((shared.rel_rmse == alone.rel_rmse && shared.cosine == alone.cosine));
}

TEST_CASE("a complex magnitude beyond float64 has a relative error", "[compare]") {
  const auto number = [](double imag) {
    return Tensor::from_values(DType::Complex128, {}, std::vector{Complex{1.5e308, imag}});
  };
  CHECK(compare(number(1.5e308), number(0)).max_rel == Approx(std::sqrt(0.5)));
}

}  // namespace tenspect::test
