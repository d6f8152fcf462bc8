#include "kernels/compare_exact.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <type_traits>

#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {
namespace {

// `T` is double, int64, uint64 or Complex. A complex value meets only another.

template <class T>
bool is_finite(T value) {
  return std::isfinite(value);
}

bool is_finite(Complex value) { return std::isfinite(value.real) && std::isfinite(value.imag); }

template <class T>
bool is_nan(T value) {
  return std::isnan(value);
}

bool is_nan(Complex value) { return std::isnan(value.real) || std::isnan(value.imag); }

template <class E, class A>
bool is_same_non_finite(E expected, A actual) {
  return (is_nan(expected) && is_nan(actual)) ||
         static_cast<double>(expected) == static_cast<double>(actual);
}

bool is_same_non_finite(Complex expected, Complex actual) {
  return (is_nan(expected) && is_nan(actual)) || expected == actual;
}

template <class T>
double magnitude(T value) {
  return std::abs(static_cast<double>(value));
}

/// As float64 gives it, unless that would overflow.
Wide hypotenuse(Wide real, Wide imag) {
  const double rounded = std::hypot(static_cast<double>(real), static_cast<double>(imag));
  return std::isinf(rounded) ? std::hypot(real, imag) : rounded;
}

Wide magnitude(Complex value) { return hypotenuse(value.real, value.imag); }

template <class E, class A>
Wide product(E left, A right) {
  return static_cast<Wide>(left) * static_cast<Wide>(right);
}

Wide product(Complex left, Complex right) {
  return product(left.real, right.real) + product(left.imag, right.imag);
}

/// As float64 gives it, unless that would overflow or lose bits of an integer.
template <class E, class A>
Wide distance(E expected, A actual) {
  const double rounded = std::abs(static_cast<double>(actual) - static_cast<double>(expected));
  const bool has_large_integer = (std::is_integral_v<E> || std::is_integral_v<A>)&&std::max(
                                     magnitude(expected), magnitude(actual)) >= kExactIntegerBound;
  if (has_large_integer || std::isinf(rounded)) {
    return std::abs(static_cast<Wide>(actual) - static_cast<Wide>(expected));
  }
  return rounded;
}

Wide distance(Complex expected, Complex actual) {
  return hypotenuse(distance(expected.real, actual.real), distance(expected.imag, actual.imag));
}

/// The error that a value may have, and the part of that which `rtol` gives.
struct ErrorAllowance {
  Wide total;
  Wide relative;
};

/// As float64 gives it, unless that would overflow and so allow any error.
ErrorAllowance error_allowance(ValueTolerance tolerance, Wide size) {
  const double rounded = tolerance.rtol * static_cast<double>(size);
  if (const double total = tolerance.atol + rounded; std::isfinite(total)) {
    return {total, rounded};
  }
  return {tolerance.atol + tolerance.rtol * size, tolerance.rtol * size};
}

template <class E, class A>
bool is_mismatch(E expected, A actual, ValueTolerance tolerance) {
  if (!is_finite(expected) || !is_finite(actual)) {
    return !is_same_non_finite(expected, actual);
  }
  return distance(expected, actual) > error_allowance(tolerance, magnitude(expected)).total;
}

template <class E, class A>
void add_non_finite_pair(DifferenceSums& sums, E expected, A actual, std::size_t position,
                         PieceMarks& marks) {
  ++sums.non_finite_pairs;
  const bool differs = !is_same_non_finite(expected, actual);
  sums.mismatches += differs ? 1 : 0;
  if (is_finite(actual)) {
    ++sums.lost_non_finite;
    return;
  }
  const Bits::Word bit = Bits::Word{1} << position % Bits::kWordBits;
  marks.finite[position / Bits::kWordBits] &= ~bit;
  if (differs) {
    marks.gained[position / Bits::kWordBits] |= bit;
    ++sums.gained_non_finite;
    sums.gained_nans += is_nan(actual) ? 1 : 0;
  }
}

template <class E, class A>
void add_finite_pair(DifferenceSums& sums, E expected, A actual, ValueTolerance tolerance) {
  sums.squared_expected += product(expected, expected);
  sums.squared_actual += product(actual, actual);
  sums.dot_product += product(expected, actual);
  const Wide error = distance(expected, actual);
  if (error == 0) {
    return;
  }
  const Wide size = magnitude(expected);
  const ErrorAllowance allowed = error_allowance(tolerance, size);
  sums.mismatches += error > allowed.total ? 1 : 0;
  sums.squared_error += error * error;
  sums.max_abs = std::max(sums.max_abs, error);
  sums.max_excess = std::max(sums.max_excess, error - allowed.relative);
  if (size != 0 && error > sums.max_rel * size) {
    sums.max_rel = error / size;
  }
}

template <class T, class Use>
void with_decoded(ElementRun run, std::size_t count, const Use& use) {
  const Scratch values(count * sizeof(T));
  decode(run.dtype, run.elements, values.as<T>());
  use(static_cast<const T*>(values.as<T>().data()));
}

template <class Use>
void with_reals(ElementRun run, std::size_t count, const Use& use) {
  if (run.dtype == DType::Int64) {
    use(reinterpret_cast<const std::int64_t*>(run.elements));
  } else if (run.dtype == DType::UInt64) {
    use(reinterpret_cast<const std::uint64_t*>(run.elements));
  } else {
    with_decoded<double>(run, count, use);
  }
}

/// Calls `use(expected, actual)` with arrays that hold the values exactly.
template <class Use>
void with_values(const RunPair& piece, const Use& use) {
  if (kind_of(piece.expected.dtype) == DTypeKind::Complex ||
      kind_of(piece.actual.dtype) == DTypeKind::Complex) {
    with_decoded<Complex>(piece.expected, piece.count, [&](const Complex* expected) {
      with_decoded<Complex>(piece.actual, piece.count,
                            [&](const Complex* actual) { use(expected, actual); });
    });
    return;
  }
  with_reals(piece.expected, piece.count, [&](const auto* expected) {
    with_reals(piece.actual, piece.count, [&](const auto* actual) { use(expected, actual); });
  });
}

}  // namespace

DifferenceSums exact_sums(const RunPair& piece, ValueTolerance tolerance, PieceMarks& marks) {
  DifferenceSums sums;
  marks.finite.fill(~Bits::Word{});
  marks.gained.fill(0);
  with_values(piece, [&](const auto* expected, const auto* actual) {
    for (std::size_t i = 0; i < piece.count; ++i) {
      if (is_finite(expected[i]) && is_finite(actual[i])) {
        add_finite_pair(sums, expected[i], actual[i], tolerance);
      } else {
        add_non_finite_pair(sums, expected[i], actual[i], i, marks);
      }
    }
  });
  return sums;
}

bool visit_mismatches(const RunPair& piece, ValueTolerance tolerance, std::size_t offset,
                      const MismatchVisitor& visit) {
  bool wants_more = true;
  with_values(piece, [&](const auto* expected, const auto* actual) {
    for (std::size_t i = 0; i < piece.count && wants_more; ++i) {
      wants_more = !is_mismatch(expected[i], actual[i], tolerance) || visit(offset + i);
    }
  });
  return wants_more;
}

std::size_t position_of_largest(const RunPair& piece) {
  std::size_t position = 0;
  with_values(piece, [&](const auto* expected, const auto* actual) {
    Wide largest = 0;
    for (std::size_t i = 0; i < piece.count; ++i) {
      if (!is_finite(expected[i]) || !is_finite(actual[i])) {
        continue;
      }
      if (const Wide error = distance(expected[i], actual[i]); error > largest) {
        largest = error;
        position = i;
      }
    }
  });
  return position;
}

}  // namespace tenspect
