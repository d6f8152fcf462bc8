// tenspect_damage FIXTURE: damages it at every position. With no argument, lists the fixtures.

#include <cstdio>
#include <exception>

#include "fuzz/file_probe.hpp"
#include "tenspect/threads.hpp"

int main(int count, char** arguments) {
  using namespace tenspect::test;
  tenspect::set_thread_count(1);
  std::size_t position = 0;
  try {
    if (count < 2) {
      for (const std::string& name : fixture_names()) {
        if (!is_table_of_answers(name)) {
          std::puts(name.c_str());
        }
      }
      return 0;
    }
    const std::string bytes = read_text(data_path(arguments[1]));
    FileProbe probe(arguments[1]);
    for (; position < bytes.size(); ++position) {
      probe.inspect_damaged(bytes, position);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s at byte %zu: %s\n", arguments[count - 1], position, error.what());
    return 1;
  }
  return 0;
}
