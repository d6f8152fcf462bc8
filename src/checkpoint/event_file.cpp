// An event file is a row of records: a 64-bit length, its checksum, an `Event`, and that one's
// checksum. Field numbers are those of event.proto, summary.proto, histogram.proto and
// tensor.proto.

#include "checkpoint/event_file.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/numpy/saves.hpp"
#include "formats/onnx/proto_reader.hpp"
#include "io/codecs/checksums.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kRecordHeaderBytes = 12;
constexpr std::int64_t kRecordFooterBytes = 4;

enum EventField : std::uint8_t { kEventStep = 2, kEventSummary = 5 };
enum SummaryField : std::uint8_t { kSummaryValue = 1 };
enum ValueField : std::uint8_t {
  kValueTag = 1,
  kValueScalar = 2,
  kValueHistogram = 5,
  kValueTensor = 8,
};
enum TensorField : std::uint8_t { kTensorDtype = 1, kTensorContent = 4 };

/// Its least and greatest value, their sum and the sum of their squares.
constexpr std::array<std::uint32_t, 4> kHistogramFigures{1, 2, 4, 5};

struct LoggedFloats {
  /// TensorFlow's `DataType`.
  std::uint64_t code;
  /// Of each part, for complex numbers.
  DType dtype;
  /// Where they are listed, if they are not bytes in `kTensorContent`.
  NumberField list;
};

constexpr auto kLoggedFloats = std::to_array<LoggedFloats>({
    {1, DType::Float32, {5, WireType::Fixed32}},
    {2, DType::Float64, {6, WireType::Fixed64}},
    {8, DType::Float32, {9, WireType::Fixed32}},
    {14, DType::BFloat16, {13, WireType::Varint}},
    {18, DType::Float64, {12, WireType::Fixed64}},
    {19, DType::Float16, {13, WireType::Varint}},
});

class EventReader {
 public:
  explicit EventReader(const SourcePtr& source) : reader_(source) {}

  /// Empty if the file ends before the record does.
  std::optional<ProtoSpan> event_at(std::int64_t offset_bytes) {
    const std::int64_t begin_bytes = offset_bytes + kRecordHeaderBytes;
    const std::int64_t size_bytes = reader_.everything().end_bytes;
    if (begin_bytes > size_bytes && offset_bytes > 0) {
      return std::nullopt;
    }
    ProtoSpan header{offset_bytes, std::min(begin_bytes, size_bytes)};
    const std::uint64_t length = reader_.take_number(header, WireType::Fixed64);
    const std::uint32_t crc = crc32c_of(std::as_bytes(std::span(&length, 1)));
    constexpr std::uint32_t kMaskDelta = 0xa282ead8;
    if (reader_.take_number(header, WireType::Fixed32) != std::rotr(crc, 15) + kMaskDelta) {
      fail("a record's length has the wrong checksum");
    }
    if (length > static_cast<std::uint64_t>(size_bytes - begin_bytes)) {
      return std::nullopt;
    }
    return ProtoSpan{begin_bytes, begin_bytes + static_cast<std::int64_t>(length)};
  }

  void add_nans(ProtoSpan event, std::map<std::string, std::int64_t>& steps) {
    for (ProtoSpan summary = reader_.find_field(event, kEventSummary);
         const auto value = reader_.take_field(summary);) {
      if (value->is_delimited(kSummaryValue) && value_has_nan(value->span)) {
        steps.emplace(reader_.text_field(value->span, kValueTag),
                      static_cast<std::int64_t>(varint_in(event, kEventStep)));
        require_within(kTensorCountLimit, std::ssize(steps));
      }
    }
  }

 private:
  /// A field that is 0 is left out.
  std::uint64_t varint_in(ProtoSpan message, std::uint32_t number) {
    RepeatedNumbers numbers(message, {number, WireType::Varint});
    return numbers.has_more(reader_) ? numbers.take(reader_) : 0;
  }

  bool lists_nan(ProtoSpan message, NumberField field, DType dtype) {
    for (RepeatedNumbers numbers(message, field); numbers.has_more(reader_);) {
      const std::uint64_t bits = numbers.take(reader_);
      // PyTorch lists its halves by their bits as float32.
      const DType listed =
          field.type == WireType::Varint && bits > UINT16_MAX ? DType::Float32 : dtype;
      if (has_nan(listed, std::as_bytes(std::span(&bits, 1)).first(unpacked_width(listed)))) {
        return true;
      }
    }
    return false;
  }

  bool has_nan(DType dtype, std::span<const std::byte> bytes) {
    values_.resize(bytes.size() / unpacked_width(dtype));
    decode(dtype, bytes.data(), std::span(values_));
    return std::ranges::any_of(values_, [](double value) { return std::isnan(value); });
  }

  bool tensor_has_nan(ProtoSpan tensor) {
    const auto* const floats =
        std::ranges::find(kLoggedFloats, varint_in(tensor, kTensorDtype), &LoggedFloats::code);
    if (floats == kLoggedFloats.end()) {
      return false;
    }
    constexpr std::int64_t kPieceBytes = 64 * kKiB;
    for (ProtoSpan rest = reader_.find_field(tensor, kTensorContent); rest.size_bytes() > 0;
         rest.begin_bytes += kPieceBytes) {
      const std::int64_t end_bytes = std::min(rest.begin_bytes + kPieceBytes, rest.end_bytes);
      if (has_nan(floats->dtype,
                  bytes_of(reader_.text({rest.begin_bytes, end_bytes}, kHeaderLimit)))) {
        return true;
      }
    }
    return lists_nan(tensor, floats->list, floats->dtype);
  }

  bool value_has_nan(ProtoSpan value) {
    const ProtoSpan histogram = reader_.find_field(value, kValueHistogram);
    return lists_nan(value, {kValueScalar, WireType::Fixed32}, DType::Float32) ||
           tensor_has_nan(reader_.find_field(value, kValueTensor)) ||
           std::ranges::any_of(kHistogramFigures, [&](std::uint32_t number) {
             return lists_nan(histogram, {number, WireType::Fixed64}, DType::Float64);
           });
  }

  ProtoReader reader_;
  std::vector<double> values_;
};

}  // namespace

std::map<std::string, std::int64_t> steps_of_logged_nans(const SourcePtr& events) {
  std::map<std::string, std::int64_t> steps;
  EventReader reader(events);
  std::int64_t offset_bytes = 0;
  try {
    while (offset_bytes < events->size_bytes()) {
      throw_if_cancelled();
      const std::optional<ProtoSpan> event = reader.event_at(offset_bytes);
      if (!event) {
        break;
      }
      reader.add_nans(*event, steps);
      offset_bytes = event->end_bytes + kRecordFooterBytes;
    }
  } catch (const Error& error) {
    rethrow_unless_of_content(error);
    fail("TensorBoard's record at byte {} is damaged", count_text(offset_bytes));
  }
  return steps;
}

}  // namespace tenspect
