#include "formats/format.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

std::string error_of_opening(const std::string& path, const std::string& bytes,
                             const OpenOptions& options = {}) {
  return error_of([&] { (void)open_bytes(path, bytes, options); });
}

Tensor read_as_raw(const std::string& bytes, const RawFormat& format) {
  return named(open_bytes("dump.bin", bytes, {format}).tensors, "dump");
}

}  // namespace

TEST_CASE("a format is told by content before extension", "[base][formats]") {
  const std::string npy = read_text(data_path("matrix.npy"));
  const std::string safetensors = read_text(data_path("model.safetensors"));
  for (const char* path : {"-", "x", "x.bin", "x.json", "x.NPY", "x.safetensors", "x.csv"}) {
    CAPTURE(path);
    CHECK(open_bytes(path, npy).files[0].format == "npy");
    CHECK(open_bytes(path, safetensors).files[0].format == "safetensors");
  }
  CHECK(error_of_opening("x.bin", "\x01\x02\x03\x04") == Containing{"add raw="});
}

TEST_CASE("what a failed download leaves is named under any extension", "[base][formats]") {
  for (const char* path :
       {"m.safetensors", "m.npy", "m.npz", "m.pt", "m.bin", "m.gguf", "m.onnx"}) {
    CAPTURE(path);
    CHECK(error_of_opening(path, "") == Containing{"the file is empty"});
    CHECK(error_of_opening(path, "version https://git-lfs.github.com/spec/v1\noid sha256:0\n") ==
          Containing{"Git LFS pointer"});
    CHECK(error_of_opening(path, "\xef\xbb\xbf\r\n<!DOCTYPE html>\n<html>404</html>") ==
          Containing{"HTML page"});
    CHECK(error_of_opening(path, "Entry not found") == Containing{"the text 'Entry not found'"});
    CHECK(error_of_opening(path, R"({"error":"Invalid token"})") == Containing{"Invalid token"});
  }
  CHECK(error_of_opening("m.safetensors", std::string(4096, '\0')) ==
        Containing{"starts with zeros"});
}

TEST_CASE("a format that is not read is named", "[base][formats]") {
  CHECK(error_of_opening("m.nc", std::string("CDF\1\0\0", 6)) == Containing{"classic NetCDF"});
}

TEST_CASE("raw data takes a dtype, a shape, an offset and a byte order", "[base][raw]") {
  const std::string bytes("\1\0\2\0\3\0\4\0", 8);
  CHECK(doubles_of(read_as_raw(bytes, {DType::Int16})) == std::vector<double>{1, 2, 3, 4});
  CHECK(read_as_raw(bytes, {DType::Int16, Shape{-1, 2}}).shape() == Shape{2, 2});
  CHECK(doubles_of(read_as_raw(bytes, {DType::Int16, Shape{}, 6, std::endian::big})) ==
        std::vector<double>{1024});
  CHECK(read_as_raw(bytes, {DType::Int4}).shape() == Shape{16});
  CHECK(read_as_raw("", {DType::Float32}).shape() == Shape{0});
}

TEST_CASE("raw data that does not fit is refused with the numbers", "[base][raw]") {
  const auto refusal = [](const RawFormat& format) {
    return error_of_opening("dump.bin", "0123456789", {format});
  };
  CHECK(refusal({DType::Float32}) == Containing{"10 bytes, which is not a multiple of 4"});
  CHECK(refusal({DType::Int16, Shape{2, 2}}) == Containing{"takes 8 bytes, but the data has 10"});
  CHECK(refusal({DType::Int16, Shape{-1, 2}}) == Containing{"cannot hold 5 elements"});
  CHECK(refusal({DType::Int8, std::nullopt, 11}) == Containing{"the offset 11 is outside"});
}

TEST_CASE("raw data is not sniffed, and a known extension is not raw", "[base][raw]") {
  const std::string npy = read_text(data_path("matrix.npy"));
  const OpenOptions as_bytes{RawFormat{}};
  for (const char* path : {"-", "x", "x.bin", "x.dat"}) {
    CHECK(open_bytes(path, npy, as_bytes).files[0].format == "raw");
    CHECK(open_bytes(path, "\x1f\x8b\x08", as_bytes).tensors.begin()->tensor.shape() == Shape{3});
  }
  CHECK(open_bytes("x.npy", npy, as_bytes).files[0].format == "npy");
}

TEST_CASE("raw data is inflated where its extension says gzip", "[base][raw]") {
  const std::string gzipped = run_shell("printf 'ABC' | gzip").out;
  for (const char* path : {"x.gz", "x.bin.gz"}) {
    CHECK(doubles_of(named(open_bytes(path, gzipped, {RawFormat{}}).tensors, "x")) ==
          std::vector<double>{65, 66, 67});
  }
}

TEST_CASE("the index checks each tensor against its bytes and the limits", "[base][formats]") {
  const SourcePtr source = memory_source(std::string(8, '\0'));
  const auto view = [&](const Layout& layout) {
    return TensorDescriptor{.dtype = DType::Float32, .layout = layout, .bytes = whole(source)};
  };
  FileIndex index("f", "test", 8);
  CHECK(error_of([&] { index.add("w", view(Layout({2}, {1}, 1))); }) ==
        Containing{"needs 12 bytes, but its storage has 8"});
  CHECK(error_of([&] { index.add(std::string(70'000, 'n'), view(Layout())); }) ==
        Containing{"limit on name length"});
  index.add("huge", view(Layout({1LL << 40}, {0}, 0)));
  index.add("broadcast", view(Layout({1000, 2}, {0, 1}, 0)));
  const TensorFile file = std::move(index).finish();
  CHECK(named(file.tensors, "huge").unreadable_reason() == Containing{"limit on declared work"});
  CHECK(named(file.tensors, "broadcast").unreadable_reason().empty());
}

}  // namespace tenspect::test
