#include <algorithm>
#include <filesystem>

#include "fuzz/file_probe.hpp"
#include "fuzz/targets.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// Cuts `bytes` at `position`, and changes the byte there in three ways.
void probe_damage_at(FileProbe& probe, std::string bytes, std::size_t position) {
  verdict_of([&] { probe.inspect(std::string_view(bytes).substr(0, position)); });
  const char original = bytes[position];
  for (const int flipped_bits : {0x01, 0x80, 0xff}) {
    bytes[position] = static_cast<char>(original ^ flipped_bits);
    verdict_of([&] { probe.inspect(bytes); });
  }
}

/// Larger files are tables of recorded answers, and get a sample of positions.
constexpr std::size_t kLargestSampleFileBytes = 32 * 1024;

void probe_every_fixture(std::size_t most_positions) {
  Random random(1);
  for (const std::string& name : fixture_names()) {
    const std::string bytes = read_text(data_path(name));
    std::vector<std::size_t> positions = random.permutation(bytes.size());
    const bool is_table = bytes.size() > kLargestSampleFileBytes;
    positions.resize(std::min(bytes.size(), is_table ? most_positions / 256 : most_positions));
    FileProbe probe(name);
    for (const std::size_t position : positions) {
      INFO(name << " at byte " << position);
      REQUIRE_NOTHROW(probe_damage_at(probe, bytes, position));
    }
  }
}

}  // namespace

TEST_CASE("a damaged fixture gives a result or an error", "[fuzz]") { probe_every_fixture(6); }

TEST_CASE("a fixture damaged at any position gives a result or an error", "[.exhaustive]") {
  probe_every_fixture(kLargestSampleFileBytes);
}

TEST_CASE("each fuzz target accepts some of its seeds", "[fuzz]") {
  for (const FuzzTarget& target : fuzz_targets()) {
    INFO(target.name);
    const std::vector<std::string> seeds = target.seeds();
    CHECK(std::any_of(seeds.begin(), seeds.end(), [&](const std::string& seed) {
      return verdict_of([&] { target.parse(seed); }) == Verdict::Accepted;
    }));
  }
}

TEST_CASE("inputs that the fuzzer once found give a result or an error", "[fuzz]") {
  const auto targets = fuzz_targets();
  for (const auto& entry :
       std::filesystem::directory_iterator(project_path("tests/fuzz/regressions"))) {
    const std::string name = entry.path().filename();
    INFO(name);
    const auto target = std::find_if(targets.begin(), targets.end(), [&](const FuzzTarget& each) {
      return name.starts_with(each.name + "-");
    });
    REQUIRE(target != targets.end());
    CHECK_NOTHROW(verdict_of([&] { target->parse(read_text(entry.path())); }));
  }
}

}  // namespace tenspect::test
