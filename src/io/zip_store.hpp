#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/codecs/zip_reader.hpp"
#include "io/store.hpp"

namespace tenspect {

/// The members of a zip file, under their names. "" is its top, and a later member replaces an
/// earlier one of the same name.
class ZipStore final : public Store {
 public:
  explicit ZipStore(const std::vector<ZipMember>& members);

  [[nodiscard]] SourcePtr open(const std::string& key) const override;
  [[nodiscard]] EntryStatus stat(const std::string& key) const override;
  [[nodiscard]] std::vector<StoreEntry> list(const std::string& folder) const override;
  void prefetch(const std::string& key, std::int64_t size_bytes, ReadPlan& plan) const override;

 private:
  std::map<std::string, ZipMember> members_;
};

}  // namespace tenspect
