#include "io/output_file.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/byte_order.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

void write_and_commit(const std::string& path, std::string_view text) {
  OutputFile file(path);
  file.append(bytes_of(text));
  file.commit();
}

}  // namespace

TEST_CASE("an output replaces the old file only when it is committed", "[base][io]") {
  TemporaryFolder folder;
  const std::string path = folder.write("out", "old");
  {
    OutputFile abandoned(path);
    abandoned.append(bytes_of("half"));
  }
  OutputFile file(path);
  file.append(bytes_of("a"));
  const std::int64_t offset_bytes = file.claim(2);
  file.append(bytes_of("d"));
  file.write_at(offset_bytes, bytes_of("bc"));
  CHECK(read_text(path) == "old");
  file.commit();
  CHECK(read_text(path) == "abcd");
  CHECK(folder.names() == std::vector<std::string>{"out"});
}

TEST_CASE("a kill in the middle of an output leaves the old file", "[base][io]") {
  const int signal = GENERATE(SIGKILL, SIGHUP);
  TemporaryFolder folder;
  const std::string path = folder.write("out", "old");
  const pid_t child = ::fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    std::signal(SIGHUP, SIG_DFL);
    OutputFile file(path);
    file.append(bytes_of("half"));
    std::raise(signal);
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  CHECK(WTERMSIG(status) == signal);
  CHECK(read_text(path) == "old");
  // Where unnamed files are not supported, only a signal that can be caught leaves no trace.
  CHECK((signal == SIGKILL || folder.names().size() == 1));
}

TEST_CASE("an output keeps the permissions and the links of the file it replaces", "[base][io]") {
  namespace fs = std::filesystem;
  TemporaryFolder folder;
  const std::string path = folder.write("sub/real", "old");
  fs::permissions(path, fs::perms{0640});
  fs::create_symlink("sub/real", folder.path("link"));
  write_and_commit(folder.path("link"), "new");
  CHECK(fs::is_symlink(folder.path("link")));
  CHECK(read_text(path) == "new");
  CHECK(fs::status(path).permissions() == fs::perms{0640});
}

TEST_CASE("an output may have the longest name that a folder allows", "[base][io]") {
  TemporaryFolder folder;
  const std::string path = folder.write(std::string(255, 'n'), "old");
  write_and_commit(path, "new");
  CHECK(read_text(path) == "new");
}

TEST_CASE("an output that cannot be made says why", "[base][io]") {
  const TemporaryFolder folder;
  std::filesystem::create_symlink("loop", folder.path("loop"));
  const auto refusal = [](const std::string& path) {
    return error_of([&] { const OutputFile file(path); });
  };
  CHECK(refusal(folder.root()) == Containing{"it is a folder"});
  CHECK(refusal(folder.path("absent/out")) == Containing{"cannot write into its folder"});
  CHECK(refusal(folder.path("loop")) == Containing{"too many symbolic links"});
}

}  // namespace tenspect::test
