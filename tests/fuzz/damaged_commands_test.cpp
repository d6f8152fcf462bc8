#include <filesystem>

#include "fuzz/file_probe.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {

// Hidden, since it earns its time only under a sanitizer.
TEST_CASE("every command answers or refuses a damaged fixture", "[.damaged-commands]") {
  Random random(2);
  for (const std::string& name : fixture_names()) {
    const std::filesystem::path fixture = data_path(name);
    std::string bytes = read_text(fixture);
    if (bytes.empty() || is_table_of_answers(name)) {
      continue;
    }
    TemporaryFolder folder;
    std::filesystem::copy(fixture.parent_path(), folder.root());
    const std::string file = is_part_of_dataset(name) ? "." : fixture.filename();
    const std::int64_t position = random.between(0, std::ssize(bytes) - 1);
    bytes[position] = static_cast<char>(bytes[position] ^ (1 << random.between(0, 7)));
    folder.write(fixture.filename().string(), bytes);
    const std::vector<std::vector<std::string>> commands{
        {"inspect", file, "--stats", "--values"},
        {"reshape-plan", file, "--ops", "x.transpose(0, -1).reshape(-1)", "-o", "planned.npy"},
        {"stack", file, file, "--pad", "0", "-o", "stacked.npz"},
        {"diff", fixture.parent_path() / file, file},
        {"check", file, "--finite"},
        {"convert", file, "--cast", "f32", "-o", "converted.safetensors"}};
    for (std::vector<std::string> command : commands) {
      command.emplace_back("--json");
      if (is_quantised_model(name)) {
        command.emplace_back("--dequantize");
      }
      const Outcome outcome = run_tenspect(command, folder.root());
      INFO(command[0] << " of " << name << ", changed at byte " << position << ": " << outcome.err);
      REQUIRE(outcome.exit_code <= 2);
      for (const char* symptom : {"Sanitizer", "runtime error", "internal error"}) {
        REQUIRE(outcome.err.find(symptom) == std::string::npos);
      }
      REQUIRE(json_at(outcome.out, "/ok") == (outcome.exit_code == 0 ? "true" : "false"));
    }
  }
}

}  // namespace tenspect::test
