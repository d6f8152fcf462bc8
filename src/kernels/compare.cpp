#include "kernels/compare.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <type_traits>

#include "kernels/compare_exact.hpp"
#include "kernels/compare_simd.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {
namespace {

/// The squares of smaller numbers come near to underflow.
constexpr double kTinyValue = 1e-120;

RunPair piece_at(const RunPair& runs, std::size_t start) {
  const auto from_start = [&](ElementRun run) {
    return ElementRun{run.dtype, run.elements + start * unpacked_width(run.dtype)};
  };
  return {from_start(runs.expected), from_start(runs.actual),
          std::min(kComparePiece, runs.count - start)};
}

bool fits_float(DType dtype) {
  const bool is_short_integer =
      (is_integer(dtype) || dtype == DType::Bool) && unpacked_width(dtype) <= 2;
  return is_short_integer || value_type_of(dtype) == ValueType::Float32;
}

bool is_long_integer(DType dtype) { return dtype == DType::Int64 || dtype == DType::UInt64; }

bool has_finite_sums(const PieceFigures& figures) {
  return std::isfinite(figures.squared_expected + figures.squared_actual + figures.squared_error);
}

bool is_identical(const RunPair& piece) {
  return piece.expected.dtype == piece.actual.dtype &&
         std::memcmp(piece.expected.elements, piece.actual.elements,
                     piece.count * unpacked_width(piece.actual.dtype)) == 0;
}

/// Runs the vector loops on pieces decoded to `T`, and tells when their answer cannot be trusted.
template <class T>
class VectorComparer {
 public:
  VectorComparer(const RunPair& runs, PieceSettings settings)
      : buffers_(2 * kComparePiece * sizeof(T)),
        settings_(settings),
        has_long_integers_(is_long_integer(runs.expected.dtype) ||
                           is_long_integer(runs.actual.dtype)) {}

  /// Empty if the piece needs `exact_sums`. Sets `marks` if a value is not finite.
  std::optional<PieceFigures> compare(const RunPair& piece, PieceMarks& marks) {
    std::optional<PieceFigures> figures;
    if (!expects_non_finite_) {
      figures = compare_as_finite(piece);
    }
    if (expects_non_finite_ || (figures && !has_finite_sums(*figures))) {
      figures = compare_any(piece, marks);
    }
    if (!figures || !has_finite_sums(*figures)) {
      return std::nullopt;
    }
    // The next piece is probably like this one.
    expects_non_finite_ = figures->non_finite_pairs > 0;
    settings_.known_max_rel =
        std::clamp(figures->max_rel, settings_.known_max_rel, std::numeric_limits<double>::max());
    return figures;
  }

 private:
  std::optional<PieceFigures> compare_as_finite(const RunPair& piece) {
    if (is_identical(piece)) {
      return compare_with_itself(as_values(piece.expected, piece.count, 0));
    }
    if (piece.expected.dtype == DType::BFloat16 && piece.actual.dtype == DType::BFloat16 &&
        piece.count % kCompareStep == 0) {
      return compare_piece(reinterpret_cast<const BFloat16Bits*>(piece.expected.elements),
                           reinterpret_cast<const BFloat16Bits*>(piece.actual.elements),
                           piece.count, settings_);
    }
    return compare_values(as_values(piece.expected, piece.count, 0),
                          as_values(piece.actual, piece.count, kComparePiece));
  }

  std::optional<PieceFigures> compare_any(const RunPair& piece, PieceMarks& marks) {
    const std::span<T> expected = buffer(0, piece.count);
    const std::span<T> actual = buffer(kComparePiece, piece.count);
    const PieceFigures non_finite =
        take_non_finite({as_values(piece.expected, piece.count, 0).data(), expected.data()},
                        {as_values(piece.actual, piece.count, kComparePiece).data(), actual.data()},
                        actual.size(), marks);
    std::optional<PieceFigures> figures =
        !has_long_integers_ && std::memcmp(expected.data(), actual.data(), actual.size_bytes()) == 0
            ? compare_with_itself(expected)
            : compare_values(expected, actual);
    if (figures) {
      figures->add(non_finite);
    }
    return figures;
  }

  // These two are empty if float64 is too narrow for the values.

  static std::optional<PieceFigures> compare_with_itself(std::span<const T> values) {
    PieceFigures figures;
    figures.squared_expected = sum_of_squares(values.data(), values.size());
    figures.squared_actual = figures.dot_product = figures.squared_expected;
    return underflows(figures.squared_expected, values) ? std::nullopt : std::optional(figures);
  }

  [[nodiscard]] std::optional<PieceFigures> compare_values(std::span<const T> expected,
                                                           std::span<const T> actual) const {
    const PieceFigures figures =
        compare_piece(expected.data(), actual.data(), actual.size(), settings_);
    // A sum of squares bounds each of its values.
    const bool integers_rounded =
        has_long_integers_ && std::max(figures.squared_expected, figures.squared_actual) >=
                                  kExactIntegerBound * kExactIntegerBound;
    const bool is_inexact = integers_rounded ||
                            (figures.max_abs > 0 && figures.max_abs < kTinyValue) ||
                            underflows(figures.squared_expected, expected) ||
                            underflows(figures.squared_actual, actual);
    return is_inexact ? std::nullopt : std::optional(figures);
  }

  static bool underflows(double squares, std::span<const T> values) {
    return std::is_same_v<T, double> && squares < kTinyValue * kTinyValue &&
           std::any_of(values.begin(), values.end(),
                       [](double value) { return value != 0 && std::abs(value) < kTinyValue; });
  }

  /// Room for `count` values, in whole steps.
  std::span<T> buffer(std::size_t offset, std::size_t count) {
    return buffers_.as<T>().subspan(offset,
                                    (count + kCompareStep - 1) / kCompareStep * kCompareStep);
  }

  /// In place where that is possible, and else decoded and padded with zeros.
  std::span<const T> as_values(ElementRun run, std::size_t count, std::size_t buffer_offset) {
    const bool holds_values = is_real_float(run.dtype) && unpacked_width(run.dtype) == sizeof(T);
    if (holds_values && count % kCompareStep == 0) {
      return {reinterpret_cast<const T*>(run.elements), count};
    }
    const std::span<T> values = buffer(buffer_offset, count);
    decode(run.dtype, run.elements, values.first(count));
    std::ranges::fill(values.subspan(count), T{0});
    return values;
  }

  Scratch buffers_;
  PieceSettings settings_;
  bool has_long_integers_;
  bool expects_non_finite_ = false;
};

/// `quick_figures` gives a piece's figures, or nothing to leave it to the scalar loop.
template <class QuickFigures>
RunDifference compare_by_pieces(const RunPair& runs, const RunQuery& query,
                                const QuickFigures& quick_figures) {
  RunDifference difference;
  DifferenceSums& sums = difference.sums;
  std::optional<ValueMarks>& marks = difference.marks;
  bool wants_mismatches = static_cast<bool>(query.visit);
  std::size_t largest_piece = 0;
  PieceMarks piece_marks;
  for (std::size_t start = 0; start < runs.count; start += kComparePiece) {
    const RunPair piece = piece_at(runs, start);
    const std::int64_t earlier_mismatches = sums.mismatches;
    const Wide earlier_max_abs = sums.max_abs;
    const std::int64_t earlier_non_finite = sums.non_finite_pairs;
    if (const std::optional<PieceFigures> figures = quick_figures(piece, piece_marks)) {
      sums.add(*figures);
    } else {
      sums.add(exact_sums(piece, query.tolerance, piece_marks));
    }
    if (sums.non_finite_pairs > earlier_non_finite) {
      if (!marks) {
        marks = {Bits(runs.count), Bits(runs.count)};
        marks->finite.add_all(0, start);
      }
      marks->finite.add(start, piece_marks.finite.data(), piece.count);
      marks->gained.add(start, piece_marks.gained.data(), piece.count);
    } else if (marks) {
      marks->finite.add_all(start, piece.count);
    }
    if (sums.max_abs > earlier_max_abs) {
      largest_piece = start;
    }
    if (wants_mismatches && sums.mismatches > earlier_mismatches) {
      wants_mismatches = visit_mismatches(piece, query.tolerance, start, query.visit);
    }
  }
  if (sums.max_abs > 0 && sums.max_abs >= query.known_max_abs) {
    difference.largest = largest_piece + position_of_largest(piece_at(runs, largest_piece));
  }
  return difference;
}

template <class T>
RunDifference compare_as(const RunPair& runs, const RunQuery& query, double known_max_rel) {
  VectorComparer<T> comparer(runs, {query.tolerance, known_max_rel});
  return compare_by_pieces(runs, query, [&](const RunPair& piece, PieceMarks& marks) {
    return comparer.compare(piece, marks);
  });
}

}  // namespace

RunDifference compare_runs(const RunPair& runs, const RunQuery& query) {
  if (kind_of(runs.expected.dtype) == DTypeKind::Complex ||
      kind_of(runs.actual.dtype) == DTypeKind::Complex) {
    return compare_by_pieces(
        runs, query, [](const RunPair&, PieceMarks&) { return std::optional<PieceFigures>(); });
  }
  // Among float64's smallest numbers the test against a known ratio is inexact, and the result
  // would depend on what was known.
  return fits_float(runs.expected.dtype) && fits_float(runs.actual.dtype)
             ? compare_as<float>(runs, query, query.known_max_rel)
             : compare_as<double>(runs, query, 0);
}

}  // namespace tenspect
