#include <string>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

namespace tenspect::test {

TEST_CASE("a verdict needs every choice in a glob's braces to pick something", "[names]") {
  TemporaryFolder folder;
  folder.write("a.json", R"({"h.0.q": [1], "h.0.k": [2], "h.1.q": [3], "x{1,2}": [4]})");
  folder.write("b.json", R"({"h.0.q": [5], "h.0.k": [6], "h.1.q": [7], "x{1,2}": [4]})");
  folder.write("items.jsonl", "{\"x\": [1]}\n{\"x\": [2]}\n{\"x\": [3]}\n");
  const auto says = [&](const std::string& command, int exit_code, const std::string& text = "") {
    CAPTURE(command);
    const Outcome outcome = run_shell("tenspect " + command + " 2>&1", folder.root());
    CHECK(outcome.exit_code == exit_code);
    CHECK(outcome.out == Containing{text});
  };
  says("diff a.json b.json --expect-changed 'h.{0,1}.*'", 0);
  says("diff a.json b.json --expect-changed 'h.{0,1,7}.*'", 2, "'h.7.*' matches no tensor");
  says("diff a.json b.json --expect-changed 'h.{0..1}.{q,k}'", 2, "'h.1.k' matches no tensor");
  says("diff a.json a.json --only 'h.{0..9999999999}.q'", 2, "'h.2.q' matches no tensor");
  says("diff a.json a.json --only '{y,z}'", 2, "'{y,z}' matches no tensor");
  says("diff a.json a.json --only 'x{1,2}'", 0);
  says("diff 'a.json::h.{1,7}.q' 'a.json::h.{1,7}.q'", 2, "'h.7.q' matches no tensor");
  says("check 'a.json::h.{1,7}.q' --finite", 2, "'h.7.q' matches no tensor");
  says("check a.json --finite --only 'h.{1,7}.q'", 2, "'h.7.q' matches no tensor");
  says("check items.jsonl --finite --only '{1..2}.x'", 0);
  says("check items.jsonl --finite --only '{1..3}.x'", 2, "'3.x' matches no tensor");
  says("inspect a.json --only 'h.{0..99}.q'", 0);

  folder.write("spec.json", R"({"tensors": {"h.{0..3}.q": {}, "x{1,2}": {}}})");
  says("check a.json --spec spec.json", 1, "h.2.q: missing");
  says("check a.json --spec spec.json --exclude h.2.q", 1, "h.3.q: missing");
  says("check a.json --spec spec.json --exclude 'h.[23].*'", 0);
  folder.write("rows.json", R"({"tensors": {"{0..2}.x": {}}})");
  says("check items.jsonl --spec rows.json", 0);
  folder.write("rows.json", R"({"tensors": {"*.{x,y}": {}}})");
  says("check items.jsonl --spec rows.json", 1, "*.y: missing");
}

}  // namespace tenspect::test
