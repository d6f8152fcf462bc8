#include "formats/pytorch/pickle_bytes.hpp"

#include <algorithm>
#include <memory>

#include "core/fail.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace tenspect {
namespace {

/// UTF-8 text as one byte for each character, readable by offset.
class Latin1Source final : public Source {
 public:
  explicit Latin1Source(ByteRange text) : text_(std::move(text)) {
    for (std::int64_t block = 0; block * kBlockBytes < text_.size_bytes; ++block) {
      starts_.push_back(starts_.back() + std::ssize(decode(block)));
    }
  }

  [[nodiscard]] std::int64_t size_bytes() const override { return starts_.back(); }
  [[nodiscard]] Access access() const override { return text_.source->access(); }

 private:
  static constexpr std::int64_t kBlockBytes = 16 * kKiB;

  /// The characters that start in a block.
  [[nodiscard]] std::vector<std::byte> decode(std::int64_t block) const {
    const std::int64_t left_bytes = text_.size_bytes - block * kBlockBytes;
    const std::string text = text_.source->read_string(text_.offset_bytes + block * kBlockBytes,
                                                       std::min(left_bytes, kBlockBytes + 1));
    const std::int64_t end = std::min(left_bytes, kBlockBytes);
    std::vector<std::byte> bytes(end);
    std::size_t count = 0;
    unsigned highest = 0;
    for (std::int64_t i = 0; i < end; ++i) {
      const unsigned lead = static_cast<unsigned char>(text[i]);
      const unsigned next = static_cast<unsigned char>(text[i + 1]);
      bytes[count] = static_cast<std::byte>(lead < 0x80 ? lead : lead << 6U | (next & 0x3fU));
      count += (lead & 0xc0U) != 0x80 ? 1 : 0;
      highest = std::max(highest, lead);
    }
    if (highest > 0xc3) {
      fail("the pickle is damaged: text that stands for bytes has a character above 255");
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
  return name == "_codecs.encode" || is_bytes_constructor(name);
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

}  // namespace tenspect
