#include <algorithm>

#include "base/text.hpp"
#include "support/conditions.hpp"
#include "support/elements.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// Each command, as a script that succeeds on one float32 [2, 3] named by `operand`.
std::vector<std::string> every_command_on(const std::string& operand) {
  return {"tenspect inspect --stats " + operand,
          "tenspect reshape-plan --to -1 -o out.npz " + operand,
          "tenspect stack -o out.npz " + operand,
          "tenspect diff w.npy " + operand,
          "tenspect check --finite --shape 2x3 " + operand,
          "tenspect convert -o out.npz " + operand};
}

class OperandFolder : public TemporaryFolder {
 public:
  OperandFolder() {
    const Tensor matrix = arange(DType::Float32, {2, 3});
    const Tensor other = arange(DType::Int8, {5});
    save("w.npy", matrix);
    save("w.bin", matrix);
    save("dir/w.npy", matrix);
    save("a::b.safetensors", {{"c::w", matrix}, {"other", other}});
    save("m.safetensors", {{"fc.w", matrix}, {"x[0]", matrix}, {"x0", other}});
  }

  [[nodiscard]] Outcome run(const std::string& script) const { return run_shell(script, root()); }
};

bool is_harmless_on_a_terminal(const std::string& text) {
  return std::all_of(text.begin(), text.end(), [](unsigned char letter) {
    return letter == '\n' || (letter >= ' ' && letter != 0x7f && letter != 0xff);
  });
}

}  // namespace

TEST_CASE("every command takes every kind of operand", "[base][cli]") {
  const OperandFolder folder;
  for (const char* operand :
       {"w.npy", "dir", "m.safetensors::fc.w", "m.safetensors::'f*'", "m.safetensors::'x[0]'",
        "a::b.safetensors::c::w", "- < w.npy", "- < <(cat w.npy)", "<(cat w.npy)",
        "-::fc.w < <(cat m.safetensors)", "w.bin --raw f32:-1,3",
        "- --raw='<f4:(2, 3)' --raw-offset 128 < <(cat w.npy)"}) {
    for (const std::string& script : every_command_on(operand)) {
      const Outcome outcome = folder.run(script + " --json");
      CAPTURE(script, outcome.err);
      CHECK(outcome.exit_code == 0);
      CHECK(json_at(outcome.out, "/ok") == "true");
    }
  }
}

TEST_CASE("every command reports bad input and usage as one line and as JSON", "[base][cli]") {
  const OperandFolder folder;
  const auto check = [&](const char* operand, const char* file, const char* message) {
    for (const std::string& script : every_command_on(operand)) {
      const Outcome outcome = folder.run(script + " --json");
      CAPTURE(script);
      CHECK(outcome.exit_code == 2);
      CHECK(lines_of(outcome.err).size() == 1);
      CHECK(outcome.err == Containing{message});
      CHECK(json_at(outcome.out, "/ok") == "false");
      CHECK(json_at(outcome.out, "/errors/0/file") == file);
      CHECK(json_at(outcome.out, "/errors/0/name") != "absent");
      CHECK(json_string_at(outcome.out, "/errors/0/message") == Containing{message});
    }
  };
  check("absent.npy", R"("absent.npy")", "No such file");
  check("m.safetensors::fc.v", R"("m.safetensors")", "nearest: fc.w");
  check("w.bin", R"("w.bin")", "add --raw");
  check("w.npy --onyl w", "null", "did you mean --only?");
  check("w.npy --threads 0", "null", "--threads must be at least 1");
  check("w.npy --raw f8", "null", "ambiguous");
}

TEST_CASE("--only and --exclude pick by whole names", "[base][cli]") {
  const OperandFolder folder;
  const auto picked = [&](const std::string& flags) {
    const Outcome outcome = folder.run("tenspect convert m.safetensors -o out.npz " + flags);
    return outcome.exit_code == 0 ? open(folder.path("out.npz")).tensors.ids()
                                  : lines_of(outcome.err);
  };
  using Names = std::vector<std::string>;
  CHECK(picked("--only '*w' --only x0") == Names{"fc.w", "x0"});
  CHECK(picked("--only 'x*' --exclude 'x?'") == Names{"x[0]"});
  CHECK(picked("--exclude= --exclude w").size() == 3);
  CHECK(picked("--only w").at(0) == Containing{"matches no tensor (nearest: fc.w"});
}

TEST_CASE("flags are read as people type them", "[base][cli]") {
  const OperandFolder folder;
  CHECK(folder.run("tenspect --threads 2 check --min -inf w.npy --color=NEVER").exit_code == 0);
  CHECK(folder.run("cp w.npy ./-w.npy; tenspect inspect -- -w.npy").exit_code == 0);
  CHECK(folder.run("tenspect convert w.npy -o=a.npy && test -f a.npy").exit_code == 0);
  const auto refusal = [&](const std::string& flags) {
    return folder.run("tenspect inspect w.npy " + flags).err;
  };
  CHECK(refusal("--slice") == Containing{"--slice needs a value"});
  CHECK(refusal("--json=true") == Containing{"--json takes no value"});
  CHECK(refusal("--color red") == Containing{"one of auto, always, never"});
  CHECK(refusal("--threads 1 --threads 2") == Containing{"more than once"});
  CHECK(refusal("--raw-offset 4") == Containing{"needs --raw"});
  CHECK(refusal("-x") == Containing{"no flag -x (see tenspect inspect --help)"});
  CHECK(refusal("m.safetensors:x0") == Containing{"two colons: m.safetensors::x0"});
}

TEST_CASE("colour appears only on a terminal, or when it is asked for", "[base][cli]") {
  const OperandFolder folder;
  const auto has_colour = [&](const std::string& script) {
    const Outcome outcome = folder.run("unset NO_COLOR; export TERM=xterm; " + script);
    REQUIRE(outcome.out == Containing{"fc.w"});
    return outcome.out.find("\x1b[") != std::string::npos;
  };
  const std::string listing = "tenspect inspect m.safetensors";
  CHECK_FALSE(has_colour(listing));
  CHECK(has_colour("NO_COLOR=1 " + listing + " --color always"));
  CHECK_FALSE(has_colour(listing + " --color always --json"));
  CHECK(has_colour("script -qc '" + listing + "' /dev/null"));
  CHECK_FALSE(has_colour("NO_COLOR=1 script -qc '" + listing + "' /dev/null"));
  CHECK_FALSE(has_colour("script -qc '" + listing + " --color never' /dev/null"));
}

TEST_CASE("a closed pipe ends quietly, and a full one does not", "[base][cli]") {
  OperandFolder folder;
  folder.save("long.npy", arange(DType::Int32, {60'000}));
  const Outcome closed =
      folder.run("trap '' PIPE; tenspect inspect long.npy --values --json | head -c 1");
  CHECK(closed.out == "{");
  CHECK(closed.err.empty());
  const Outcome full = folder.run("tenspect inspect w.npy > /dev/full");
  CHECK(full.exit_code == 2);
  CHECK(full.err == Containing{"No space left"});
}

TEST_CASE("odd names stay plain text everywhere", "[base][cli]") {
  TemporaryFolder folder;
  const std::string name = "a\"\n\x1b[2J\u5c64";
  const Tensor matrix = arange(DType::Float32, {2, 3});
  folder.save("w.npy", matrix);
  folder.save("odd\x1b[0m\xff.safetensors", {{name, matrix}});
  folder.save("stem\x1b\n\xff.npy", matrix);
  for (const char* operand : {"odd*", "stem*", "odd* --only absent"}) {
    for (const std::string& script : every_command_on(operand)) {
      CAPTURE(script);
      const Outcome text = run_shell(script, folder.root());
      CHECK(is_harmless_on_a_terminal(text.out + text.err));
      const Outcome json = run_shell(script + " --json", folder.root());
      CHECK(is_harmless_on_a_terminal(json.out));
      CHECK(json_at(json.out, "/ok") == (text.exit_code == 0 ? "true" : "false"));
    }
  }
  for (const std::string output : {"a.npz", "a.safetensors", "a.json"}) {
    REQUIRE(run_shell("tenspect convert odd* stem* -o " + output, folder.root()).exit_code == 0);
    const std::vector<std::string> names = open(folder.path(output)).tensors.ids();
    CHECK(names.at(0) == name);
    CHECK(valid_utf8(names.at(1)) == "stem\x1b\n\ufffd");
  }
}

TEST_CASE("64 threads in 1 GiB of address space give what one thread does", "[base][cli]") {
  TemporaryFolder folder;
  Random random(14);
  folder.write("a.bin", random_bytes(random, 20 << 20));
  const auto run_on = [&](const std::string& threads) {
    return run_shell((can_cap_address_space() ? "ulimit -v 1048576\n" : "") +
                         ("run() { tenspect \"$@\" --raw i32:-1,2048 --json --threads " + threads) +
                         R"( || [ $? = 1 ] || exit 2; }
      run inspect a.bin --stats
      run reshape-plan a.bin --ops 'T.contiguous()' -o t.npy
      run diff a.bin t.npy
      run stack a.bin a.bin --axis -1 -o s.npy
      run check s.npy --min -2147000000
      run convert a.bin --cast f32 -o c.npy
      cksum t.npy s.npy c.npy; rm t.npy s.npy c.npy)",
                     folder.root());
  };
  const Outcome shared = run_on("64");
  CAPTURE(shared.err);
  CHECK(shared.exit_code == 0);
  CHECK(shared.out == run_on("1").out);
}

TEST_CASE("a URL pasted with blanks around it keeps its password out of messages", "[cli]") {
  const Outcome outcome = run_tenspect(
      {"convert", data_path("model.safetensors"), "-o", " https://me:secret@127.0.0.1/a.npy\r"});
  CHECK(outcome.err == Containing{"https://***@127.0.0.1/a.npy: an output cannot be a URL"});
}

}  // namespace tenspect::test
