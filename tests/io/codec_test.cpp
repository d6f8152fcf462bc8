#include "io/codecs/codec.hpp"

#include <array>
#include <string>

#include "support/test.hpp"
#include "tenspect/error.hpp"

namespace tenspect::test {
namespace {

using std::operator""sv;

struct CodecSample {
  Codec codec;
  std::string_view bytes;
};

/// "tensor " 20 times, from Python's own modules, numcodecs, pyarrow and h5py.
constexpr auto kCodecSamples = std::to_array<CodecSample>({
    {Codec::Zlib, "\x78\x9c\x2b\x49\xcd\x2b\xce\x2f\x52\x28\x19\x0c\x14\x00\x1c\xf7\x36\x9d"sv},
    {Codec::Gzip,
     "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x2b\x49\xcd\x2b\xce\x2f\x52\x28\x19\x0c\x14\x00\xb5\xe7\xf9\xb7\x8c\x00\x00\x00"sv},
    {Codec::Zstd,
     "\x28\xb5\x2f\xfd\x20\x8c\x75\x00\x00\x38\x74\x65\x6e\x73\x6f\x72\x20\x01\x00\x02\x51\xc5\x08"sv},
    {Codec::Lz4Frame,
     "\x04\x22\x4d\x18\x60\x40\x82\x11\x00\x00\x00\x7f\x74\x65\x6e\x73\x6f\x72\x20\x07\x00\x6d\x50\x6e\x73\x6f\x72\x20\x00\x00\x00\x00"sv},
    {Codec::Bzip2,
     "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xb4\x30\x78\xf7\x00\x00\x45\x91\x80\x40\x00\x02\x01\x9c\x00\x20\x00\x31\x0c\x00\x52\xa8\x67\xaa\x70\x98\x9f\x13\x13\x13\x13\x13\xf1\x77\x24\x53\x85\x09\x0b\x43\x07\x8f\x70"sv},
    {Codec::Lzma,
     "\xfd\x37\x7a\x58\x5a\x00\x00\x04\xe6\xd6\xb4\x46\x02\x00\x21\x01\x0c\x00\x00\x00\x8f\x98\x41\x9c\xe0\x00\x8b\x00\x0e\x5d\x00\x3a\x19\x4a\x22\x3b\x11\x75\xa9\x53\xf9\xc7\x10\x00\x00\x00\x00\x00\x6a\x5e\x8b\x17\x9b\xe0\x6f\x70\x00\x01\x2a\x8c\x01\x00\x00\x00\x7b\xc8\xc8\xa9\xb1\xc4\x67\xfb\x02\x00\x00\x00\x00\x04\x59\x5a"sv},
    {Codec::Lzma,
     "\x5d\x00\x00\x04\x00\xff\xff\xff\xff\xff\xff\xff\xff\x00\x3a\x19\x4a\x22\x3b\x11\x75\xa9\x53\xfa\x18\x67\xdf\xff\xff\xd9\xc2\x00\x00"sv},
    {Codec::Lz4Block, "\x7f\x74\x65\x6e\x73\x6f\x72\x20\x07\x00\x6d\x50\x6e\x73\x6f\x72\x20"sv},
    {Codec::Blosc,
     "\x02\x01\x21\x01\x8c\x00\x00\x00\x8c\x00\x00\x00\x29\x00\x00\x00\x14\x00\x00\x00\x11\x00\x00\x00\x7f\x74\x65\x6e\x73\x6f\x72\x20\x07\x00\x6d\x50\x6e\x73\x6f\x72\x20"sv},
    {Codec::Lzf, "\x07\x74\x65\x6e\x73\x6f\x72\x20\x74\xe0\x79\x06\x01\x72\x20"sv},
});

std::string codec_sample_text() {
  std::string text;
  for (int i = 0; i < 20; ++i) {
    text += "tensor ";
  }
  return text;
}

std::string decompressed_to(Codec codec, std::string_view bytes, std::size_t size_bytes) {
  std::string text(size_bytes, '\0');
  decompress_exactly(codec, std::as_bytes(std::span(bytes)),
                     std::as_writable_bytes(std::span(text)));
  return text;
}

TEST_CASE("each codec fills exactly the size that was compressed", "[codec]") {
  for (const CodecSample& sample : kCodecSamples) {
    INFO(name_of(sample.codec));
    CHECK(decompressed_to(sample.codec, sample.bytes, 140) == codec_sample_text());
    CHECK_THROWS_AS(decompressed_to(sample.codec, sample.bytes, 139), Error);
    CHECK(error_of([&] { decompressed_to(sample.codec, sample.bytes, 141); }) ==
          Containing{"holds 140 bytes, but 141 are expected"});
  }
}

TEST_CASE("each codec refuses data that is cut off", "[codec]") {
  for (const CodecSample& sample : kCodecSamples) {
    for (std::size_t size = 0; size < sample.bytes.size(); ++size) {
      INFO(name_of(sample.codec) << " at " << size);
      CHECK_THROWS_AS(decompressed_to(sample.codec, sample.bytes.substr(0, size), 140), Error);
    }
  }
}

TEST_CASE("streams are told by their signature, and joined", "[codec]") {
  for (const CodecSample& sample : kCodecSamples) {
    INFO(name_of(sample.codec));
    if (sample.codec >= Codec::Lz4Block) {
      CHECK(!stream_codec_of(sample.bytes));
      continue;
    }
    CHECK(stream_codec_of(sample.bytes) == sample.codec);
    const std::string once(sample.bytes);
    const SourcePtr content = decompressed(sample.codec, memory_source(once + once));
    CHECK(content->read_string(0, content->size_bytes()) ==
          codec_sample_text() + codec_sample_text());
  }
}

}  // namespace
}  // namespace tenspect::test
