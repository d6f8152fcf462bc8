// Runs each `console` block of the README and the docs. A page's blocks share one scratch folder
// that holds data/. A line "..." stands for any number of lines.

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <span>
#include <sstream>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

using Lines = std::vector<std::string>;

struct Example {
  std::string command;
  Lines output;
};

Lines trimmed_lines(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(line.substr(0, line.find_last_not_of(' ') + 1));
  }
  return lines;
}

/// A command goes on after a backslash or a pipe, and inside single quotes.
bool is_unfinished(const std::string& command) {
  char quote = 0;
  for (const char character : command) {
    if (quote == 0 && (character == '\'' || character == '"')) {
      quote = character;
    } else if (character == quote) {
      quote = 0;
    }
  }
  return quote == '\'' || command.ends_with('\\') || command.ends_with('|');
}

std::vector<Example> examples_of(const std::string& page) {
  std::vector<Example> examples;
  bool is_in_block = false;
  for (const std::string& line : trimmed_lines(page)) {
    if (line.starts_with("```")) {
      is_in_block = line == "```console";
    } else if (!is_in_block) {
      continue;
    } else if (line.starts_with("$ ")) {
      examples.push_back({line.substr(2), {}});
    } else if (Example& last = examples.at(examples.size() - 1); is_unfinished(last.command)) {
      last.command += "\n" + line;
    } else {
      last.output.push_back(line);
    }
  }
  return examples;
}

bool fits(std::span<const std::string> lines, std::span<const std::string> pattern) {
  const auto is_blank = [](const std::string& line) { return line.empty(); };
  if (std::all_of(pattern.begin(), pattern.end(), is_blank)) {
    return std::all_of(lines.begin(), lines.end(), is_blank);
  }
  if (pattern.front() == "...") {
    return fits(lines, pattern.subspan(1)) || (!lines.empty() && fits(lines.subspan(1), pattern));
  }
  return !lines.empty() && lines.front() == pattern.front() &&
         fits(lines.subspan(1), pattern.subspan(1));
}

Lines page_paths() {
  Lines paths{project_path("README.md")};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(project_path("docs"))) {
    if (entry.path().extension() == ".md") {
      paths.push_back(entry.path());
    }
  }
  return paths;
}

/// Without its blocks of code, which hold neither links nor headings.
std::string prose_of(const std::string& page) {
  std::string prose;
  bool is_in_block = false;
  for (const std::string& line : trimmed_lines(page)) {
    is_in_block = is_in_block != line.starts_with("```");
    prose += is_in_block ? "" : line + "\n";
  }
  return prose;
}

/// What may follow "#" in a link to the page, as GitHub derives it from each heading.
Lines anchors_of(const std::string& page) {
  Lines anchors;
  for (const std::string& line : trimmed_lines(prose_of(page))) {
    if (!line.starts_with('#')) {
      continue;
    }
    std::string& anchor = anchors.emplace_back();
    for (const char character : line.substr(line.find(' ') + 1)) {
      const auto byte = static_cast<unsigned char>(character);
      if (std::isalnum(byte) != 0 || character == '-' || character == '_') {
        anchor += static_cast<char>(std::tolower(byte));
      } else if (character == ' ') {
        anchor += '-';
      }
    }
  }
  return anchors;
}

}  // namespace

TEST_CASE("an example's output must fit line for line, but for its ellipses", "[docs]") {
  const Lines pattern{"a", "...", "d"};
  CHECK(fits(Lines{"a", "b", "c", "d"}, pattern));
  CHECK_FALSE(fits(Lines{"a", "b", "c"}, pattern));
  CHECK_FALSE(fits(Lines{"a", "d", "e"}, pattern));
  CHECK(examples_of(read_text(project_path("README.md"))).size() >= 3);
}

TEST_CASE("the examples in the README and the docs show real output", "[docs]") {
  for (const std::string& path : page_paths()) {
    const TemporaryFolder folder;
    std::filesystem::copy(project_path("data"), folder.path("data"),
                          std::filesystem::copy_options::recursive);
    int last_exit_code = 0;
    for (const Example& example : examples_of(read_text(path))) {
      // So that `echo $?` shows the code of the command before it.
      const std::string script =
          "(exit " + std::to_string(last_exit_code) + "); " + example.command;
      const Outcome outcome = run_shell(script, folder.root());
      last_exit_code = outcome.exit_code;
      INFO(path << "\n$ " << example.command << "\n" << outcome.out << outcome.err);
      CHECK(fits(trimmed_lines(outcome.out + outcome.err), example.output));
    }
  }
}

TEST_CASE("the links between pages lead to files and headings", "[docs]") {
  for (const std::string& path : page_paths()) {
    const std::string page = prose_of(read_text(path));
    for (std::size_t at = page.find("]("); at != std::string::npos; at = page.find("](", at + 1)) {
      const std::string target = page.substr(at + 2, page.find(')', at) - at - 2);
      if (target.starts_with("https://")) {
        continue;
      }
      INFO(path << " links to " << target);
      const std::size_t hash = target.find('#');
      const std::filesystem::path file =
          hash == 0 ? std::filesystem::path(path)
                    : std::filesystem::path(path).parent_path() / target.substr(0, hash);
      REQUIRE(std::filesystem::exists(file));
      if (hash != std::string::npos) {
        CHECK(std::ranges::count(anchors_of(read_text(file)), target.substr(hash + 1)) > 0);
      }
    }
  }
}

}  // namespace tenspect::test
