#include <algorithm>

#include "base/text.hpp"
#include "report/inspect/folding.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

std::string names_folded(const std::vector<std::string>& names,
                         FoldReach reach = FoldReach::NumbersAndWords) {
  std::vector<FoldCandidate> candidates;
  candidates.reserve(names.size());
  for (const std::string& name : names) {
    candidates.push_back({name, "alike"});
  }
  std::vector<std::string> folded;
  for (const Fold& fold : fold_names(candidates, reach)) {
    folded.push_back(fold.name);
  }
  return joined(folded, " ");
}

}  // namespace

TEST_CASE("names fold over their numbers", "[inspect]") {
  CHECK(names_folded({"h.0.a", "h.0.b", "h.1.a", "h.1.b"}) == "h.{0..1}.a h.{0..1}.b");
  CHECK(names_folded({"h.0", "h.2", "h.3", "h.4"}) == "h.{0,{2..4}}");
  CHECK(names_folded({"0.e.0", "0.e.1", "1.e.0", "1.e.1"}) == "{0..1}.e.{0..1}");
  CHECK(names_folded({"h.0", "h.2", "h.4"}) == "h.{0..4..2}");
  CHECK(names_folded({"x08", "x09", "x10", "x11"}) == "x{08..11}");
  CHECK(names_folded({"ln_1", "ln_2"}) == "ln_1 ln_2");
}

TEST_CASE("a shell expands folded names to exactly the names folded", "[inspect]") {
  Random random(2);
  std::vector<std::string> names;
  for (int place = 0; place < 14 * 3 * 2; ++place) {
    if (random.uniform() < 0.7) {
      names.push_back("l." + std::to_string(place / 6) + ".fc" + std::to_string(place / 2 % 3) +
                      (place % 2 == 0 ? ".07" : ".8"));
    }
  }
  const std::string folded = names_folded(names);
  CHECK(std::count(folded.begin(), folded.end(), ' ') < std::ssize(names) / 2);
  std::vector<std::string> expanded = lines_of(run_shell("printf '%s\\n' " + folded).out);
  std::sort(expanded.begin(), expanded.end());
  std::sort(names.begin(), names.end());
  CHECK(expanded == names);
}

TEST_CASE("last words fold only in a list that is still long", "[inspect]") {
  std::vector<std::string> names{"bn.bias", "bn.mean", "bn.scale", "bn.var", "bn.weight", "bias"};
  CHECK(names_folded(names) == joined(names, " "));
  for (std::size_t length = 1; length <= 40; ++length) {
    names.emplace_back(length, 'x');
  }
  CHECK(names_folded(names).starts_with("bn.{bias,mean,scale,var} bn.weight bias x xx "));
  CHECK(names_folded(names, FoldReach::Numbers) == joined(names, " "));
}

TEST_CASE("names of another kind, or of none, stay out of a fold", "[inspect]") {
  const std::vector<Fold> folds = fold_names(
      {{"h.0", "a"}, {"h.1", ""}, {"h.2", "a"}, {"h.3", "b"}, {"h.4", ""}}, FoldReach::Numbers);
  REQUIRE(folds.size() == 4);
  CHECK(folds[0].name == "h.{0,2}");
  CHECK(folds[0].members == std::vector<std::size_t>{0, 2});
}

}  // namespace tenspect::test
