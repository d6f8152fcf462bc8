#include <array>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

constexpr std::array kHelpedCommands{"inspect", "reshape-plan", "stack",  "diff",
                                     "check",   "convert",      "collect"};

bool has_program(const std::string& name) {
  const bool is_there = run_shell("command -v " + name).exit_code == 0;
  if (!is_there) {
    WARN("not tested, since " << name << " is not installed");
  }
  return is_there;
}

}  // namespace

TEST_CASE("--help gives an example of each command", "[base][help]") {
  const Outcome general = run_tenspect({"--help"});
  CHECK(general.exit_code == 0);
  CHECK(run_tenspect({"help"}).out == general.out);
  for (const std::string command : kHelpedCommands) {
    CHECK(general.out == Containing{"\n  tenspect " + command + " "});
    const Outcome help = run_tenspect({command, "-h"});
    CHECK(help.exit_code == 0);
    CHECK(help.out == Containing{"Examples:\n  tenspect " + command + " "});
    CHECK(help.out == Containing{"--threads N"});
    CHECK(run_tenspect({"help", command}).out == help.out);
  }
}

TEST_CASE("--version gives the version, as JSON too", "[base][help]") {
  CHECK(run_shell("tenspect --version | grep -Ex 'tenspect [0-9]+\\.[0-9]+\\.[0-9]+'").exit_code ==
        0);
  CHECK(json_string_at(run_tenspect({"--version", "--json"}).out, "/text") ==
        run_tenspect({"--version"}).out);
}

TEST_CASE("a mistyped command gets a suggestion", "[base][help]") {
  const auto answer = [](const std::string& word) {
    const Outcome outcome = run_tenspect({word});
    CHECK(outcome.exit_code == 2);
    return outcome.out + outcome.err;
  };
  CHECK(answer("inpsect") == Containing{"did you mean 'inspect'?"});
  CHECK(answer("DIFF") == Containing{"did you mean 'diff'?"});
  CHECK(answer("reshape") == Containing{"did you mean 'reshape-plan'?"});
  CHECK(answer("reshape_plan") == Containing{"did you mean 'reshape-plan'?"});
  CHECK(answer("model.pt") == Containing{"did you mean 'inspect model.pt'?"});
  CHECK(answer("compare") == Containing{"the commands are inspect, reshape-plan, stack, diff"});
  CHECK(answer("--json") == Containing{"\"message\": \"no command given"});
}

TEST_CASE("the manual page has every command and formats without warnings", "[base][help]") {
  const std::string page = run_tenspect({"--generate", "man"}).out;
  CHECK(page == Containing{".SS reshape\\-plan"});
  CHECK(page == Containing{"\\-\\-max\\-rel\\-rmse"});
  if (has_program("groff")) {
    const Outcome shown = run_shell("tenspect --generate man | groff -man -ww -Tascii -P-cbou");
    CHECK(shown.err.empty());
    CHECK(shown.out == Containing{R"(--rename '^blk\.=layers.')"});
  }
}

TEST_CASE("bash completes commands, flags and values", "[base][help]") {
  const auto offered = [](const std::string& words) {
    return run_shell("source <(tenspect --generate bash); COMP_WORDS=(tenspect " + words + R"()
      COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _tenspect; echo -n "${COMPREPLY[@]}")")
        .out;
  };
  CHECK(offered("c") == "check convert collect");
  CHECK(offered("stack --pad-") == "--pad-side --pad-multiple --pad-to");
  CHECK(offered("inspect x --color a") == "auto always");
  CHECK(offered("inspect x --color = n") == "never");
  CHECK(offered("convert --cast bf") == "bfloat16");
  CHECK(offered("convert -o ''").empty());  // Left to bash, which offers files.
}

TEST_CASE("fish completes commands, flags and values", "[base][help]") {
  if (!has_program("fish")) {
    return;
  }
  const TemporaryFolder home;
  const Outcome outcome = run_shell("HOME=" + home.root() + R"( fish --no-config -c '
    tenspect --generate fish | source
    for line in "resh" "diff --max" "stack --pad-side l" "inspect data/matr"
      complete -C "tenspect $line" | cut -f1
    end')");
  CHECK(outcome.out == "reshape-plan\n--max-rel-rmse\nleft\ndata/matrix.npy\n");
}

TEST_CASE("zsh completes commands, flags and values", "[base][help]") {
  if (!has_program("zsh")) {
    return;
  }
  TemporaryFolder folder;
  folder.write("matrix.npy", "");
  folder.write("functions/_tenspect", run_tenspect({"--generate", "zsh"}).out);
  // zsh completes only on a terminal. There, the command is replaced by one that keeps its words.
  folder.write("type.zsh", R"(zmodload zsh/zpty
    zpty shell zsh -f -i
    zpty -w shell "$1; tenspect() { echo \$@ > words; exit }; echo READY\$?"
    zpty -r shell line '*READY0*'
    zpty -w shell $'tenspect resh\t--ru\tnu\t--dtype bf\tmatr\t'
    while zpty -r shell line; do; done)");
  const std::string setup = GENERATE("fpath+=(\\$PWD/functions); autoload compinit; compinit -uD",
                                     "autoload compinit; compinit -uD; source functions/_tenspect");
  const Outcome outcome = run_shell(
      "TERM=xterm timeout 60 zsh -f type.zsh \"" + setup + "\"; cat words", folder.root());
  CHECK(outcome.out == "reshape-plan --rules=numpy --dtype bfloat16 matrix.npy\n");
}

}  // namespace tenspect::test
