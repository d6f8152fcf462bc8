#include "io/file_source.hpp"

#include <filesystem>
#include <thread>

#include "base/byte_order.hpp"
#include "io/paths.hpp"
#include "io/source_reader.hpp"
#include "io/spool.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

std::string error_of_reading(const SourcePtr& source) {
  return error_of([&] { (void)source->read_string(0, source->size_bytes()); });
}

/// Opens more files than the pool keeps descriptors for.
std::vector<SourcePtr> crowd_of_sources(TemporaryFolder& folder) {
  std::vector<SourcePtr> sources(100);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    sources[i] = open_source(folder.write(std::to_string(i), std::to_string(i)));
  }
  return sources;
}

}  // namespace

TEST_CASE("many open sources hold few descriptors, and all stay readable", "[base][io]") {
  const auto open_descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  TemporaryFolder folder;
  const auto before = open_descriptors();
  const std::vector<SourcePtr> sources = crowd_of_sources(folder);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    REQUIRE(sources[i]->read_string(0, sources[i]->size_bytes()) == std::to_string(i));
  }
  CHECK(open_descriptors() - before <= 32);
}

TEST_CASE("a file that changes after it was opened gives an error", "[base][io]") {
  TemporaryFolder folder;
  const std::string path = folder.write("file", "0123456789");
  // Older than any tick of the clock that stamps the next write.
  last_write_time(std::filesystem::path(path),
                  std::filesystem::last_write_time(path) - std::chrono::seconds(10));
  const SourcePtr source = open_source(path);
  SECTION("it shrinks") {
    std::filesystem::resize_file(path, 4);
    CHECK(error_of_reading(source) == path + ": the file shrank while it was being read");
  }
  SECTION("it is rewritten in place at the same size") {
    folder.write("file", "9876543210");
    std::this_thread::sleep_for(std::chrono::milliseconds(25));  // Short reads share a check.
    CHECK(error_of_reading(source) == Containing{"the file changed"});
  }
  SECTION("another takes its name") {
    std::filesystem::rename(folder.write("other", "9876543210"), path);
    CHECK(source->read_string(0, 10) == "0123456789");
    const std::vector<SourcePtr> crowd = crowd_of_sources(folder);
    CHECK(error_of_reading(source) == Containing{"the file changed"});
  }
}

TEST_CASE("what cannot be opened is named", "[base][io]") {
  const TemporaryFolder folder;
  const auto refusal = [](const std::string& path) {
    return error_of([&] { (void)open_source(path); });
  };
  CHECK(refusal(folder.path("absent")) == Containing{"absent: cannot open: No such file"});
  CHECK(refusal(folder.root()) == Containing{"is a folder"});
  CHECK(refusal("/dev/null") == Containing{"is a device"});
  CHECK(refusal("") == Containing{"a path that is empty"});
}

TEST_CASE("a read past the end is refused before anything is allocated", "[base][io]") {
  const SourcePtr source = memory_source("0123456789");
  CHECK(window_source({source, 2, 5})->read_string(1, 4) == "3456");
  CHECK(error_of([&] { (void)source->read_string(4, 1LL << 62); }) == Containing{"cut off"});
  CHECK(error_of([&] { (void)source->read_string(-1, 1); }) == Containing{"damaged"});
  CHECK(error_of([&] { (void)window_source({source, 8, 3}); }) == Containing{"cut off"});
}

TEST_CASE("a cursor reads a spool back from memory and from disk", "[base][io]") {
  Random random(2);
  std::vector<std::uint64_t> words(GENERATE(20'000U, 200'000U));
  std::generate(words.begin(), words.end(), [&] { return random.bits(); });
  const std::string_view bytes = text_of(std::as_bytes(std::span(words)));
  const auto spool = std::make_shared<Spool>();
  for (std::size_t at = 0; at < bytes.size(); at += 70'001) {
    spool->append(bytes_of(bytes.substr(at, 70'001)));
  }
  SourceReader reader(spool);
  for (int round = 0; round < 300; ++round) {
    if (random.between(0, 9) == 0) {
      reader.seek(random.between(0, std::ssize(bytes)));
    }
    const std::int64_t at = reader.position_bytes();
    const std::int64_t size = std::min(random.between(0, 6000), reader.remaining_bytes());
    REQUIRE((reader.read_string(size) == bytes.substr(at, size)));
  }
  CHECK(error_of([&] { reader.skip(reader.remaining_bytes() + 1); }) == Containing{"cut off"});
}

TEST_CASE("paths split into stem and extension, and stay inside their folder", "[base][io]") {
  CHECK(extension_of("a.b/Model.NPY") == ".npy");
  CHECK(extension_of("model.mpk.gz") == ".mpk.gz");
  CHECK(extension_of("a.b/.hidden").empty());
  CHECK(stem_of("a/x.y.json.gz") == "x.y");
  CHECK(sibling_path("m/index.json", "sub/../a.bin") == "m/a.bin");
  for (const char* outside : {"../a", "sub/../../a", "/a"}) {
    CHECK(error_of([&] { (void)sibling_path("m/i", outside); }) == Containing{"outside"});
  }
}

}  // namespace tenspect::test
