#include "support/files.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "formats/format.hpp"
#include "io/paths.hpp"
#include "support/locations.hpp"

namespace tenspect::test {

std::string project_path(std::string_view relative) {
  return project_root() + "/" + std::string(relative);
}

std::string data_path(std::string_view relative) {
  return project_path("data/" + std::string(relative));
}

std::string corpus_path(std::string_view relative) {
  const char* const corpus = std::getenv("TENSPECT_CORPUS");
  if (corpus == nullptr) {
    throw std::runtime_error("TENSPECT_CORPUS is not set");
  }
  return corpus + ("/" + std::string(relative));
}

std::string read_text(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw std::runtime_error("cannot read " + path);
  }
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) {
    if (!line.empty()) {
      lines.push_back(line);
    }
  }
  return lines;
}

TensorFile open_bytes(const std::string& path, std::string bytes, const OpenOptions& options) {
  return read_file(make_input(path, memory_source(std::move(bytes)), options));
}

TemporaryFolder::TemporaryFolder()
    : root_((std::filesystem::temp_directory_path() / "tenspect-test-XXXXXX").string()) {
  if (::mkdtemp(root_.data()) == nullptr) {
    throw std::runtime_error("cannot make " + root_);
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string TemporaryFolder::path(std::string_view name) const {
  return root_ + "/" + std::string(name);
}

std::string TemporaryFolder::write(std::string_view name, std::string_view bytes) {
  std::filesystem::create_directories(folder_of(path(name)));
  std::ofstream(path(name), std::ios::binary) << bytes;
  return path(name);
}

std::string TemporaryFolder::save(std::string_view name, const Tensor& tensor) {
  return save(name, std::vector{NamedTensors::Entry{stem_of(name), tensor}});
}

std::string TemporaryFolder::save(std::string_view name,
                                  const std::vector<NamedTensors::Entry>& tensors) {
  NamedTensors container;
  for (const NamedTensors::Entry& entry : tensors) {
    container.register_tensor(entry.id, entry.tensor);
  }
  std::filesystem::create_directories(folder_of(path(name)));
  tenspect::save(path(name), container);
  return path(name);
}

std::vector<std::string> TemporaryFolder::names() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(root_)) {
    names.push_back(entry.path().filename().string());
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace tenspect::test
