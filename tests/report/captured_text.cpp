#include "report/captured_text.hpp"

#include <cstdlib>
#include <fstream>

#include "support/files.hpp"
#include "support/test.hpp"

namespace tenspect::test {

std::string text_written(const Style& style, const std::function<void(const TextOutput&)>& write) {
  std::string text;
  write({style, [&](std::string_view piece) { text += piece; }});
  return text;
}

void check_text_snapshot(const std::string& name, const std::string& text) {
  const std::string path = project_path("tests/report/snapshots/" + name + ".txt");
  if (std::getenv("TENSPECT_UPDATE_SNAPSHOTS") != nullptr) {
    std::ofstream(path) << text;
  }
  CAPTURE(name);
  CHECK(text == read_text(path));
}

}  // namespace tenspect::test
