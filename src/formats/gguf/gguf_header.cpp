#include "formats/gguf/gguf_header.hpp"

#include <algorithm>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/source_reader.hpp"

namespace tenspect {
namespace {

/// The largest tokenizers take about a third of this.
constexpr Limit kGgufValueLimit{"GGUF metadata values", 4'000'000};

// clang-format off
enum class GgufValueType : std::uint32_t {
  UInt8, Int8, UInt16, Int16, UInt32, Int32, Float32, Bool, String, Array, UInt64, Int64, Float64,
};
// clang-format on

class GgufHeaderParser {
 public:
  explicit GgufHeaderParser(const SourcePtr& source) : reader_(source) {}

  GgufHeader parse() {
    read_signature();
    const std::int64_t tensor_count = read_count("tensor");
    const std::int64_t pair_count = read_count("metadata key");
    require_within(kTensorCountLimit, tensor_count);
    count_values(pair_count);

    GgufHeader header;
    header.byte_order = order_;
    for (std::int64_t i = 0; i < pair_count; ++i) {
      std::string key = read_text(kNameLimit);
      header.metadata.push_back({std::move(key), read_value(number<GgufValueType>(), 0)});
    }
    for (std::int64_t i = 0; i < tensor_count; ++i) {
      header.tensors.push_back(read_tensor_info());
      require_within(kHeaderLimit, reader_.position_bytes());
    }
    header.size_bytes = reader_.position_bytes();
    return header;
  }

 private:
  template <class T>
  T number() {
    return reader_.read_number<T>(order_);
  }

  template <class T>
  MetadataValue integer() {
    return {std::int64_t{number<T>()}};
  }

  void read_signature() {
    if (reader_.read_string(4) != "GGUF") {
      fail("is not a GGUF file: it does not start with 'GGUF'");
    }
    auto version = number<std::uint32_t>();
    if ((version & 0xffffU) == 0) {
      order_ = ByteOrder::Big;
      version = load<std::uint32_t>(&version, order_);
    }
    if (version != 2 && version != 3) {
      fail(ErrorKind::Unsupported, "is GGUF version {}; versions 2 and 3 are read", version);
    }
  }

  /// Of things that take at least a byte each.
  std::int64_t read_count(std::string_view noun) {
    const auto count = number<std::uint64_t>();
    if (std::cmp_greater(count, reader_.remaining_bytes())) {
      fail("the file is cut off or damaged: its header promises {} {}s, and only {} follow", count,
           noun, count_text(reader_.remaining_bytes(), "byte"));
    }
    return static_cast<std::int64_t>(count);
  }

  void count_values(std::int64_t count) { require_within(kGgufValueLimit, value_count_ += count); }

  std::string read_text(const Limit& limit) {
    const std::int64_t size_bytes = read_count("text byte");
    require_within(limit, size_bytes);
    require_within(kHeaderLimit, reader_.position_bytes() + size_bytes);
    return reader_.read_string(size_bytes);
  }

  MetadataValue read_array(std::int64_t depth) {
    require_within(kNestingLimit, depth);
    const auto type = number<GgufValueType>();
    const std::int64_t count = read_count("array element");
    count_values(count);
    MetadataValue::List list;
    if (type != GgufValueType::Array) {
      list.reserve(count);
    }
    for (std::int64_t i = 0; i < count; ++i) {
      list.push_back(read_value(type, depth));
    }
    return {std::move(list)};
  }

  MetadataValue read_uint64() {
    const auto value = number<std::uint64_t>();
    return std::in_range<std::int64_t>(value) ? MetadataValue{static_cast<std::int64_t>(value)}
                                              : MetadataValue{value};
  }

  MetadataValue read_value(GgufValueType type, std::int64_t depth) {
    // clang-format off
    switch (type) {
      case GgufValueType::UInt8: return integer<std::uint8_t>();
      case GgufValueType::Int8: return integer<std::int8_t>();
      case GgufValueType::UInt16: return integer<std::uint16_t>();
      case GgufValueType::Int16: return integer<std::int16_t>();
      case GgufValueType::UInt32: return integer<std::uint32_t>();
      case GgufValueType::Int32: return integer<std::int32_t>();
      case GgufValueType::UInt64: return read_uint64();
      case GgufValueType::Int64: return integer<std::int64_t>();
      case GgufValueType::Float32: return {double{number<float>()}};
      case GgufValueType::Float64: return {number<double>()};
      case GgufValueType::Bool: return {number<std::uint8_t>() != 0};
      case GgufValueType::String: return {read_text(kHeaderLimit)};
      case GgufValueType::Array: return read_array(depth + 1);
    }
    // clang-format on
    fail("the header is damaged: {} is no GGUF metadata type (before byte {})",
         static_cast<std::uint32_t>(type), reader_.position_bytes());
  }

  GgufTensorInfo read_tensor_info() {
    GgufTensorInfo info;
    info.name = read_text(kNameLimit);
    in_context({}, info.name, [&] {
      const auto rank = number<std::uint32_t>();
      require_within(kRankLimit, rank);
      info.shape.resize(rank);
      std::generate(info.shape.rbegin(), info.shape.rend(),
                    [&] { return checked_signed(number<std::uint64_t>()); });
      info.ggml_type = number<std::uint32_t>();
      info.offset_bytes = checked_signed(number<std::uint64_t>());
    });
    return info;
  }

  SourceReader reader_;
  ByteOrder order_ = ByteOrder::Little;
  std::int64_t value_count_ = 0;
};

}  // namespace

GgufHeader read_gguf_header(const SourcePtr& source) { return GgufHeaderParser(source).parse(); }

}  // namespace tenspect
