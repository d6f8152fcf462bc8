#include "io/paths.hpp"

#include <filesystem>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/url.hpp"

namespace tenspect {
namespace {

/// The dot of a hidden file starts no extension.
std::size_t extension_start(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos || dot == 0 ? name.size() : dot;
}

}  // namespace

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string own_name_of(std::string_view path) {
  return is_web_url(path) ? url_decoded(file_name_of(path)) : std::string(file_name_of(path));
}

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

std::string as_folder(const std::string& path) { return path.ends_with('/') ? path : path + "/"; }

std::string_view without_compression(std::string_view extension) {
  for (const std::string_view suffix : {".gz", ".bz2", ".xz", ".lzma", ".lz4", ".zst", ".z"}) {
    if (extension.ends_with(suffix)) {
      return extension.substr(0, extension.size() - suffix.size());
    }
  }
  return extension;
}

std::string extension_of(std::string_view path) {
  const std::string_view name = file_name_of(path);
  std::size_t start = extension_start(name);
  if (start < name.size() && without_compression(lower_case(name.substr(start))).empty()) {
    start = extension_start(name.substr(0, start));
  }
  return lower_case(name.substr(start));
}

std::string stem_of(std::string_view path) {
  std::string name = path == "-" ? "stdin" : own_name_of(path);
  name.resize(name.size() - extension_of(name).size());
  return name;
}

std::string sibling_path(std::string_view referrer, std::string_view relative) {
  const std::filesystem::path normal = std::filesystem::path(relative).lexically_normal();
  if (normal.empty() || relative.find('\0') != std::string_view::npos) {
    fail("refers to a file by an invalid name, '{}'", excerpt(relative));
  }
  if (normal.is_absolute() || *normal.begin() == "..") {
    fail("refers to '{}', which is outside the file's own folder", excerpt(relative, 200));
  }
  const std::string path =
      std::string(folder_of(referrer)) +
      (is_web_url(referrer) ? as_part_of_web_key(normal.string()) : normal.string());
  return path == "-" ? "./-" : path;
}

}  // namespace tenspect
