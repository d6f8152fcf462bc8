#include <algorithm>
#include <filesystem>

#include "fuzz/file_probe.hpp"
#include "fuzz/targets.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
TEST_CASE("a damaged fixture gives a result or an error", "[fuzz]") {
  Random random(1);
  for (const std::string& name : fixture_names()) {
    const std::string bytes = read_text(data_path(name));
    FileProbe probe(name);
    std::vector<std::size_t> positions = random.permutation(bytes.size());
    positions.resize(std::min<std::size_t>(positions.size(), 6));
    for (const std::size_t position : positions) {
      INFO(name << " at byte " << position);
      REQUIRE_NOTHROW(probe.inspect_damaged(bytes, position));
    }
  }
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
