#include "io/sandbox.hpp"

#include <fcntl.h>

#include <csignal>

#include "base/fail.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

std::string misbehave(std::string_view request, SandboxedFile& file) {
  if (request == "crash") {
    static_cast<void>(std::raise(SIGABRT));
  }
  for (const volatile bool hangs = request == "hang"; hangs;) {
  }
  if (request == "refuse") {
    fail(ErrorKind::Unsupported, "not this one");
  }
  if (request == "open") {
    return ::open("/dev/null", O_RDONLY) < 0 ? "shut" : "open";
  }
  std::string bytes(std::stoul(std::string(request)), '?');
  file.read(8190, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

TEST_CASE("a sandbox reads its one file, and outlives whatever goes wrong in it", "[sandbox]") {
  const std::string content = std::string(8190, '.') + "abcd" + std::string(20'000, 'e');
  const SourcePtr file = memory_source(content);
  Sandbox sandbox("the library", misbehave);
  const auto error_on = [&](std::string_view request) {
    return error_of([&] { static_cast<void>(sandbox.ask(request, *file)); });
  };
  CHECK(sandbox.ask("4", *file) == "abcd");
  CHECK(error_on("crash") == "the file is damaged: the library crashed on it");
  CHECK(error_on("hang") == "the file is damaged: the library hung on it");
  CHECK(error_on("refuse") == "not this one");
  CHECK(sandbox.ask("open", *file) == "shut");
  CHECK(sandbox.ask("20006", *file) == content.substr(8190) + std::string(2, '\0'));
}

}  // namespace
}  // namespace tenspect::test
