#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "io/paths.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// The first part of a split GGUF opens the others too, and the answers list only its own.
std::map<std::string, nlohmann::json> tensors_held_by(const std::string& path,
                                                      const nlohmann::json& report) {
  std::map<std::string, nlohmann::json> held;
  for (const nlohmann::json& tensor : report.at("tensors")) {
    if (tensor.at("file") == path) {
      held.emplace(tensor.at("name").get<std::string>(), tensor);
    }
  }
  return held;
}

void check_public_statistics(const nlohmann::json& actual, const nlohmann::json& expected) {
  REQUIRE(actual.is_object());
  // The answers give no extremes and no mean for complex values.
  for (const char* key : {"nan", "inf", "min", "max"}) {
    if (expected.contains(key)) {
      INFO(key << ": " << actual.at(key).dump() << " against " << expected.at(key).dump());
      CHECK((actual.at(key) == expected.at(key)));
    }
  }
  if (!expected.contains("mean")) {
    return;
  }
  if (expected.at("mean").is_null()) {
    CHECK(actual.at("mean").is_null());
    return;
  }
  const double largest = std::max(std::abs(expected.at("min").get<double>()),
                                  std::abs(expected.at("max").get<double>()));
  CHECK(std::abs(actual.at("mean").get<double>() - expected.at("mean").get<double>()) <=
        1e-12 * largest);
}

void check_public_tensor(const nlohmann::json& actual, const nlohmann::json& expected) {
  CHECK(actual.at("shape").dump() == expected.at("shape").dump());
  const bool is_string = !expected.contains("nan");
  if (is_string) {
    CHECK(actual.contains("unreadable"));
  } else {
    CHECK(actual.at("dtype").dump() == expected.at("dtype").dump());
    check_public_statistics(actual.at("stats"), expected);
  }
}

void check_public_file(const std::string& path, const nlohmann::json& expected_tensors) {
  const Outcome outcome = run_tenspect({"inspect", path, "--stats", "--json"});
  INFO(path << "\n" << outcome.err);
  CHECK(outcome.exit_code == 0);
  if (outcome.exit_code != 0) {
    return;
  }
  const auto held = tensors_held_by(path, nlohmann::json::parse(outcome.out));
  // For an ONNX model the answers leave out constants and subgraphs.
  if (extension_of(path) != ".onnx") {
    CHECK(held.size() == expected_tensors.size());
  }
  for (const nlohmann::json& expected : expected_tensors) {
    const std::string name =
        expected.at("name").is_null() ? stem_of(path) : expected.at("name").get<std::string>();
    INFO(name);
    CHECK(held.contains(name));
    if (held.contains(name)) {
      check_public_tensor(held.at(name), expected);
    }
  }
}

}  // namespace

TEST_CASE("files that other projects wrote give the answers of their own libraries", "[.corpus]") {
  const std::vector<std::string> lines = lines_of(read_text(corpus_path("public/expected.jsonl")));
  REQUIRE_FALSE(lines.empty());
  for (const std::string& line : lines) {
    const nlohmann::json answer = nlohmann::json::parse(line);
    check_public_file(corpus_path("public/" + answer.at("file").get<std::string>()),
                      answer.at("tensors"));
  }
}

}  // namespace tenspect::test
