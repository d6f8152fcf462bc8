#include "support/process.hpp"

#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "support/files.hpp"
#include "support/locations.hpp"

namespace tenspect::test {
namespace {

nlohmann::ordered_json json_value_at(const std::string& document, const std::string& pointer) {
  return nlohmann::ordered_json::parse(document).at(nlohmann::ordered_json::json_pointer(pointer));
}

}  // namespace

Outcome run_shell(const std::string& script, const std::string& folder) {
  TemporaryFolder streams;
  const std::string command = "cd " + shell_word(folder.empty() ? project_root() : folder) +
                              " && PATH=" + shell_word(tool_folder()) + ":\"$PATH\" exec bash " +
                              shell_word(streams.write("script", script)) + " </dev/null >" +
                              shell_word(streams.path("out")) + " 2>" +
                              shell_word(streams.path("err"));
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_text(streams.path("out")), read_text(streams.path("err"))};
}

Outcome run_tenspect(const std::vector<std::string>& arguments, const std::string& folder) {
  std::string script = "exec tenspect";
  for (const std::string& argument : arguments) {
    script += " " + shell_word(argument);
  }
  return run_shell(script, folder);
}

std::string json_at(const std::string& document, const std::string& pointer) {
  try {
    return json_value_at(document, pointer).dump();
  } catch (const nlohmann::json::out_of_range&) {
    return "absent";
  }
}

double json_number_at(const std::string& document, const std::string& pointer) {
  return json_value_at(document, pointer).get<double>();
}

std::string json_string_at(const std::string& document, const std::string& pointer) {
  return json_value_at(document, pointer).get<std::string>();
}

std::size_t json_size_at(const std::string& document, const std::string& pointer) {
  return json_value_at(document, pointer).size();
}

}  // namespace tenspect::test
