#include "kernels/compare.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <type_traits>

#include "core/dtype_table.hpp"
#include "core/scratch.hpp"
#include "kernels/compare_exact.hpp"
#include "kernels/compare_simd.hpp"
#include "kernels/decode.hpp"

namespace tenspect {
namespace {

using PieceFigures = DifferenceFigures<double>;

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

/// Runs the vector loops on pieces decoded to `T`, and tells when their answer cannot be trusted.
template <class T>
class VectorComparer {
 public:
  VectorComparer(const RunPair& runs, ValueTolerance tolerance)
      : buffers_(2 * kComparePiece * sizeof(T)),
        settings_{tolerance},
        has_long_integers_(is_long_integer(runs.expected.dtype) ||
                           is_long_integer(runs.actual.dtype)) {}

  /// Empty if the piece needs `exact_sums`.
  std::optional<PieceFigures> compare(const RunPair& piece) {
    const std::span<const T> expected = decoded(piece.expected, piece.count, 0);
    if (settings_.non_finite == NonFinite::Absent && is_identical(piece)) {
      PieceFigures figures;
      figures.squared_expected = sum_of_squares(expected.data(), expected.size());
      figures.squared_actual = figures.dot_product = figures.squared_expected;
      if (has_finite_sums(figures) && !underflows(figures.squared_expected, expected)) {
        return figures;
      }
    }
    const std::span<const T> actual = decoded(piece.actual, piece.count, kComparePiece);
    PieceFigures figures = compare_piece(expected.data(), actual.data(), actual.size(), settings_);
    if (settings_.non_finite == NonFinite::Absent && !has_finite_sums(figures)) {
      settings_.non_finite = NonFinite::Handled;
      figures = compare_piece(expected.data(), actual.data(), actual.size(), settings_);
    }
    // The next piece is probably like this one.
    settings_.non_finite = figures.non_finite_pairs > 0 ? NonFinite::Handled : NonFinite::Absent;
    if (!is_exact(figures, expected, actual)) {
      return std::nullopt;
    }
    settings_.known_max_rel = std::min(figures.max_rel, std::numeric_limits<double>::max());
    return figures;
  }

 private:
  static bool is_identical(const RunPair& piece) {
    return piece.expected.dtype == piece.actual.dtype &&
           std::memcmp(piece.expected.elements, piece.actual.elements,
                       piece.count * unpacked_width(piece.actual.dtype)) == 0;
  }

  static bool underflows(double squares, std::span<const T> values) {
    return std::is_same_v<T, double> && squares < kTinyValue * kTinyValue &&
           std::any_of(values.begin(), values.end(),
                       [](double value) { return value != 0 && std::abs(value) < kTinyValue; });
  }

  [[nodiscard]] bool is_exact(const PieceFigures& figures, std::span<const T> expected,
                              std::span<const T> actual) const {
    // A sum of squares bounds each of its values.
    const bool integers_rounded =
        has_long_integers_ && std::max(figures.squared_expected, figures.squared_actual) >=
                                  kExactIntegerBound * kExactIntegerBound;
    return has_finite_sums(figures) && !integers_rounded &&
           (figures.max_abs == 0 || figures.max_abs >= kTinyValue) &&
           !underflows(figures.squared_expected, expected) &&
           !underflows(figures.squared_actual, actual);
  }

  /// Padded with zeros to whole steps.
  std::span<const T> decoded(ElementRun run, std::size_t count, std::size_t buffer_offset) {
    constexpr DType kOwnDType = std::is_same_v<T, float> ? DType::Float32 : DType::Float64;
    const std::size_t padded = (count + kCompareStep - 1) / kCompareStep * kCompareStep;
    if (run.dtype == kOwnDType && padded == count) {
      return {reinterpret_cast<const T*>(run.elements), count};
    }
    const std::span<T> values = buffers_.as<T>().subspan(buffer_offset, padded);
    decode(run.dtype, run.elements, values.first(count));
    std::fill(values.data() + count, values.data() + padded, T{0});
    return values;
  }

  Scratch buffers_;
  PieceSettings settings_;
  bool has_long_integers_;
};

/// `quick_figures` gives a piece's figures, or nothing to leave it to the scalar loop.
template <class QuickFigures>
RunDifference compare_by_pieces(const RunPair& runs, ValueTolerance tolerance,
                                const MismatchVisitor& visit, const QuickFigures& quick_figures) {
  RunDifference difference;
  DifferenceSums& sums = difference.sums;
  bool wants_mismatches = static_cast<bool>(visit);
  std::size_t largest_piece = 0;
  for (std::size_t start = 0; start < runs.count; start += kComparePiece) {
    const RunPair piece = piece_at(runs, start);
    const std::int64_t earlier_mismatches = sums.mismatches;
    const Wide earlier_max_abs = sums.max_abs;
    if (const std::optional<PieceFigures> figures = quick_figures(piece)) {
      sums.add(*figures);
    } else {
      sums.add(exact_sums(piece, tolerance));
    }
    if (sums.max_abs > earlier_max_abs) {
      largest_piece = start;
    }
    if (wants_mismatches && sums.mismatches > earlier_mismatches) {
      wants_mismatches = visit_mismatches(piece, tolerance, start, visit);
    }
  }
  if (sums.max_abs > 0) {
    difference.largest = largest_piece + position_of_largest(piece_at(runs, largest_piece));
  }
  return difference;
}

template <class T>
RunDifference compare_as(const RunPair& runs, ValueTolerance tolerance,
                         const MismatchVisitor& visit) {
  VectorComparer<T> comparer(runs, tolerance);
  return compare_by_pieces(runs, tolerance, visit,
                           [&](const RunPair& piece) { return comparer.compare(piece); });
}

}  // namespace

RunDifference compare_runs(const RunPair& runs, ValueTolerance tolerance,
                           const MismatchVisitor& visit) {
  if (kind_of(runs.expected.dtype) == DTypeKind::Complex ||
      kind_of(runs.actual.dtype) == DTypeKind::Complex) {
    return compare_by_pieces(runs, tolerance, visit,
                             [](const RunPair&) { return std::optional<PieceFigures>(); });
  }
  return fits_float(runs.expected.dtype) && fits_float(runs.actual.dtype)
             ? compare_as<float>(runs, tolerance, visit)
             : compare_as<double>(runs, tolerance, visit);
}

}  // namespace tenspect
