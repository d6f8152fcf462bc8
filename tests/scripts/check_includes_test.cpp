#include "support/files.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

namespace tenspect::test {

TEST_CASE("the include check fails on each way of breaking the layers", "[scripts]") {
  const auto complaint_after = [](const std::string& change) {
    const TemporaryFolder copy;
    const Outcome outcome =
        run_shell("cp -r src include '" + copy.root() + "' && (cd '" + copy.root() + "' && " +
                  change + ") && scripts/check-includes '" + copy.root() + "'");
    return outcome.exit_code == 0 ? "passes" : outcome.err;
  };
  const auto says = [](const std::string& text, std::string_view part) {
    return text.find(part) != std::string::npos;
  };
  CHECK(complaint_after("true") == "passes");
  CHECK(says(complaint_after("mv src/io src/input"), "the layer src/io is missing"));
  CHECK(says(complaint_after("mkdir src/extra"), "src/extra is not in the list of layers"));
  CHECK(says(complaint_after(R"(echo '#include "cli/help.hpp"' >src/io/up.cpp)"),
             "src/io includes only the layers below it"));
  CHECK(says(complaint_after("echo '#include <filesystem>' >src/formats/disk.cpp"),
             "only io touches the file system"));
}

}  // namespace tenspect::test
