#include "io/paths.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "io/descriptor.hpp"

namespace tenspect {
namespace {

/// The dot of a hidden file starts no extension.
std::size_t extension_start(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos || dot == 0 ? name.size() : dot;
}

struct FolderCloser {
  void operator()(DIR* stream) const { ::closedir(stream); }
};

}  // namespace

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

std::string as_folder(const std::string& path) { return path.ends_with('/') ? path : path + "/"; }

std::string extension_of(std::string_view path) {
  const std::string_view name = file_name_of(path);
  std::size_t start = extension_start(name);
  if (lower_case(name.substr(start)) == ".gz") {
    start = extension_start(name.substr(0, start));
  }
  return lower_case(name.substr(start));
}

std::string stem_of(std::string_view path) {
  const std::string_view name = file_name_of(path);
  return std::string(path == "-" ? "stdin"
                                 : name.substr(0, name.size() - extension_of(name).size()));
}

std::string sibling_path(std::string_view referrer, std::string_view relative) {
  const std::filesystem::path normal = std::filesystem::path(relative).lexically_normal();
  if (normal.empty() || relative.find('\0') != std::string_view::npos) {
    fail("refers to a file by an invalid name, '{}'", excerpt(relative));
  }
  if (normal.is_absolute() || *normal.begin() == "..") {
    fail("refers to '{}', which is outside the file's own folder", excerpt(relative, 200));
  }
  const std::string path = std::string(folder_of(referrer)) + normal.string();
  return path == "-" ? "./-" : path;
}

bool path_exists(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0;
}

bool is_folder(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_regular_file(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

bool is_same_file(const std::string& first, const std::string& second) {
  const auto find = [](const std::string& path, struct stat& status) {
    return (path == "-" ? ::fstat(0, &status) : ::stat(path.c_str(), &status)) == 0;
  };
  struct stat first_status {};
  struct stat second_status {};
  return find(first, first_status) && find(second, second_status) &&
         first_status.st_dev == second_status.st_dev && first_status.st_ino == second_status.st_ino;
}

FolderListing list_folder(const std::string& folder) {
  const std::unique_ptr<DIR, FolderCloser> stream(::opendir(folder.c_str()));
  if (!stream) {
    in_context(folder, {}, [] { fail_system("list the folder"); });
  }
  const std::string prefix = folder.ends_with('/') ? folder : folder + "/";
  FolderListing listing;
  while (const dirent* entry = ::readdir(stream.get())) {
    if (entry->d_name[0] != '.') {
      std::string path = prefix + entry->d_name;
      (entry->d_type != DT_REG && is_folder(path) ? listing.folders : listing.files)
          .push_back(std::move(path));
    }
  }
  const auto by_name = [&](std::string_view left, std::string_view right) {
    return natural_less(left.substr(prefix.size()), right.substr(prefix.size()));
  };
  std::sort(listing.files.begin(), listing.files.end(), by_name);
  std::sort(listing.folders.begin(), listing.folders.end(), by_name);
  return listing;
}

}  // namespace tenspect
