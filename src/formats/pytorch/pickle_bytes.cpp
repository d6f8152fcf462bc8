#include "formats/pytorch/pickle_bytes.hpp"

#include <algorithm>
#include <bit>
#include <memory>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

/// UTF-8 text as one byte for each character, readable by offset.
class Latin1Source final : public Source {
 public:
  explicit Latin1Source(ByteRange text) : text_(std::move(text)) {
    for (std::int64_t block = 0; block * kBlockBytes < text_.size_bytes; ++block) {
      starts_.push_back(starts_.back() + count_characters(block));
    }
  }

  [[nodiscard]] std::int64_t size_bytes() const override { return starts_.back(); }
  [[nodiscard]] Access access() const override { return text_.source->access(); }

 private:
  static constexpr std::int64_t kBlockBytes = 16 * kKiB;

  static bool starts_character(unsigned char code) { return (code & 0xc0U) != 0x80; }

  /// With one byte more, which may end the block's last character; at the very end, a NUL.
  [[nodiscard]] std::string read_block(std::int64_t block) const {
    const std::int64_t left_bytes = text_.size_bytes - block * kBlockBytes;
    std::string text = text_.source->read_string(text_.offset_bytes + block * kBlockBytes,
                                                 std::min(left_bytes, kBlockBytes + 1));
    text.resize(std::min(left_bytes, kBlockBytes) + 1);
    return text;
  }

  [[nodiscard]] std::int64_t count_characters(std::int64_t block) const {
    const std::string text = read_block(block);
    std::uint16_t count = 0;  // Narrow, so that the loop takes many bytes at a time.
    unsigned char highest = 0;
    for (const unsigned char code : std::string_view(text).substr(0, text.size() - 1)) {
      count = static_cast<std::uint16_t>(count + (starts_character(code) ? 1 : 0));
      highest = std::max(highest, code);
    }
    if (highest > 0xc3) {
      fail("the pickle is damaged: text that stands for bytes has a character above 255");
    }
    if (2 * std::size_t{count} + 2 < text.size()) {
      fail("the pickle is damaged: text that stands for bytes is not UTF-8");
    }
    return count;
  }

  /// The characters that start in a block. Without branches, since data makes them unpredictable.
  [[nodiscard]] std::vector<std::byte> decode(std::int64_t block) const {
    const std::string text = read_block(block);
    const std::span codes(reinterpret_cast<const unsigned char*>(text.data()), text.size());
    std::vector<std::byte> bytes(codes.size() - 1);
    const std::span out(bytes);
    for (std::size_t i = 0; i < out.size(); ++i) {
      const auto pair = static_cast<unsigned char>(codes[i] << 6U | (codes[i + 1] & 0x3fU));
      out[i] = std::byte{codes[i] < 0x80 ? codes[i] : pair};
    }
    std::size_t count = 0;
    for (std::size_t i = 0; i < out.size(); ++i) {
      out[count] = out[i];
      count += starts_character(codes[i]) ? 1 : 0;
    }
    bytes.resize(count);
    return bytes;
  }

  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    std::int64_t block =
        std::upper_bound(starts_.begin(), starts_.end(), offset_bytes) - starts_.begin() - 1;
    for (std::int64_t skipped = offset_bytes - starts_[block]; !out.empty(); ++block, skipped = 0) {
      const std::vector<std::byte> bytes = decode(block);
      if (std::ssize(bytes) != starts_[block + 1] - starts_[block]) {
        fail("the file changed while it was being read");
      }
      const std::int64_t count = std::min(std::ssize(bytes) - skipped, std::ssize(out));
      std::copy_n(bytes.begin() + skipped, count, out.begin());
      out = out.subspan(count);
    }
  }

  ByteRange text_;
  /// How many characters come before each block, and then their total.
  std::vector<std::int64_t> starts_{0};
};

bool is_bytes_constructor(const std::string& name) {
  return name == "__builtin__.bytes" || name == "builtins.bytes" ||
         name == "__builtin__.bytearray" || name == "builtins.bytearray";
}

}  // namespace

bool is_pickled_bytes(PickleValue value) {
  if (value.kind() != PickleKind::Object) {
    return value.kind() == PickleKind::Bytes;
  }
  const std::string name = value.name();
  const PickleList arguments = value.arguments();
  if (is_bytes_constructor(name) && arguments.empty()) {
    return true;
  }
  return (name == "_codecs.encode" || is_bytes_constructor(name)) && !arguments.empty() &&
         (arguments[0].is_text() || arguments[0].kind() == PickleKind::Bytes ||
          arguments[0].name() == "_codecs.encode");
}

ByteRange PickleBytes::of(PickleValue value) {
  if (is_bytes_constructor(value.name())) {
    if (value.arguments().empty()) {
      return whole(memory_source(std::string()));
    }
    value = value.arguments()[0];
  }
  if (value.name() == "_codecs.encode") {
    value = value.arguments()[0];
  }
  if (value.kind() != PickleKind::Text) {
    return value.range();
  }
  SourcePtr& source = decoded_[value.id()];
  if (!source) {
    source = std::make_shared<Latin1Source>(value.range());
  }
  return whole(source);
}

ByteRange PickleBytes::of(PickleValue value, std::int64_t size_bytes) {
  ByteRange bytes = of(value);
  if (bytes.size_bytes != size_bytes) {
    fail("the pickle is damaged: a value needs {}, and has {}", count_text(size_bytes, "byte"),
         count_text(bytes.size_bytes));
  }
  return bytes;
}

ByteRange PickleBytes::of_numbers(PickleValue list, DType dtype) {
  SourcePtr& source = decoded_[list.id()];
  if (!source) {
    const PickleList items = list.items();
    std::string bytes;
    for (std::size_t i = 0; i < items.size(); ++i) {
      std::uint64_t bits = 0;
      if (dtype == DType::Float32) {
        bits = std::bit_cast<std::uint32_t>(static_cast<float>(items[i].real()));
      } else if (dtype == DType::Float64) {
        bits = std::bit_cast<std::uint64_t>(items[i].real());
      } else if (items[i].kind() == PickleKind::BigInteger) {
        bits = load<std::uint64_t>(items[i].text().data());
      } else {
        bits = static_cast<std::uint64_t>(items[i].integer());
      }
      bytes += text_of(std::as_bytes(std::span(&bits, 1)).first(packed_bytes(dtype, 1)));
    }
    source = memory_source(std::move(bytes));
  }
  return whole(source);
}

}  // namespace tenspect
