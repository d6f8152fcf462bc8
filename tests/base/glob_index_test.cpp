#include "base/glob_index.hpp"

#include "base/names.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {

TEST_CASE("indexed globs match what each glob does by itself", "[names]") {
  Random random(5);
  const auto drawn = [&](std::size_t count, const std::vector<std::string>& pieces) {
    std::vector<std::string> texts(count);
    for (std::string& text : texts) {
      for (std::int64_t left = random.between(1, 4); left > 0; --left) {
        text += pieces[random.bits() % pieces.size()];
      }
    }
    return texts;
  };
  const std::string long_text(60, 'a');
  const std::vector<std::string> names =
      drawn(120, {"a", "b", ".", "1", "07", "40", "]", "[", "{a,b}", "*", "é", long_text});
  const std::vector<std::string> globs =
      drawn(400, {"*",     "*",      "*",        "?",           "a",           ".",      "1",
                  "[ab]",  "[!]]",   "[]a]",     "[[:digit:]]", "[",           "]",      "\\*",
                  "{a,b}", "{0..7}", "{08..06}", "{1..99}",     "{a,{1..2}*}", long_text});
  const auto matches = match_globs(globs, names);
  std::size_t total = 0;
  for (std::size_t glob = 0; glob < globs.size(); ++glob) {
    std::vector<std::size_t> expected;
    for (std::size_t name = 0; name < names.size(); ++name) {
      if (glob_matches(globs[glob], names[name])) {
        expected.push_back(name);
      }
    }
    INFO(globs[glob]);
    REQUIRE(matches[glob] == expected);
    total += expected.size();
  }
  CHECK(total > 1000);
}

}  // namespace tenspect::test
