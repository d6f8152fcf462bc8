#include <dirent.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <system_error>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "io/descriptor.hpp"
#include "io/file_source.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"

namespace tenspect {
namespace {

struct FolderStreamCloser {
  void operator()(DIR* stream) const { ::closedir(stream); }
};

EntryKind kind_of_mode(mode_t mode) {
  return S_ISREG(mode) ? EntryKind::File : S_ISDIR(mode) ? EntryKind::Folder : EntryKind::Special;
}

class DiskStore final : public Store {
 public:
  [[nodiscard]] SourcePtr open(const std::string& key) const override { return open_source(key); }

  [[nodiscard]] EntryStatus stat(const std::string& key) const override {
    struct stat status {};
    if (key.find('\0') != std::string::npos ||
        (key == "-" ? ::fstat(STDIN_FILENO, &status) : ::stat(key.c_str(), &status)) != 0) {
      return {};
    }
    // Standard input is never a folder to list, whatever it was redirected from.
    const bool is_special = key == "-" && !S_ISREG(status.st_mode);
    return {is_special ? EntryKind::Special : kind_of_mode(status.st_mode), status.st_size,
            fmt::format("{}:{}", status.st_dev, status.st_ino)};
  }

  [[nodiscard]] std::vector<StoreEntry> list(const std::string& folder) const override {
    const std::string prefix = as_folder(folder);
    std::vector<StoreEntry> entries = in_context(folder, {}, [&] { return entries_in(prefix); });
    std::sort(entries.begin(), entries.end(), [&](const auto& left, const auto& right) {
      return natural_less(std::string_view(left.key).substr(prefix.size()),
                          std::string_view(right.key).substr(prefix.size()));
    });
    return entries;
  }

  [[nodiscard]] std::string resolve(const std::string& key) const override {
    // For a path that exists, in half the time: Zarr asks for each chunk.
    if (std::array<char, PATH_MAX> real; ::realpath(key.c_str(), real.data()) != nullptr) {
      return real.data();
    }
    std::error_code error;
    const std::filesystem::path real = std::filesystem::weakly_canonical(
        std::filesystem::absolute(key.empty() ? "." : key, error), error);
    if (error) {
      throw Error(ErrorKind::System, "cannot follow the path: " + error.message(), {}, key);
    }
    return real.string();
  }

 private:
  [[nodiscard]] std::vector<StoreEntry> entries_in(const std::string& prefix) const {
    const std::unique_ptr<DIR, FolderStreamCloser> stream(::opendir(prefix.c_str()));
    if (!stream) {
      fail_system("list the folder");
    }
    std::vector<StoreEntry> entries;
    for (;;) {
      errno = 0;  // Only this tells a failure from the end.
      const dirent* const entry = ::readdir(stream.get());
      if (entry == nullptr && errno != 0) {
        fail_system("list the folder");
      }
      if (entry == nullptr) {
        return entries;
      }
      if (const std::string_view name = entry->d_name; name != "." && name != "..") {
        entries.push_back(described(prefix + entry->d_name, entry->d_type));
      }
    }
  }

  [[nodiscard]] StoreEntry described(std::string key, unsigned char type) const {
    if (type == DT_REG) {
      return {std::move(key), EntryKind::File};
    }
    std::error_code error;
    const bool is_link = std::filesystem::is_symlink(key, error);
    const EntryKind kind = stat(key).kind;
    return {std::move(key), kind, is_link};
  }
};

}  // namespace

const Store& disk_store() {
  static const DiskStore store;
  return store;
}

}  // namespace tenspect
