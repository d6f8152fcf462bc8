#include <algorithm>
#include <utility>

#include "base/names.hpp"
#include "formats/pytorch/torch_zip.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

/// Where a package keeps each TorchScript module, under a number.
constexpr std::string_view kScriptFolder = ".data/ts_code/";

/// `save_pickle` takes any name for its resource, and writes protocol 3 or 4.
bool is_packaged_pickle(const ZipMember& member) {
  if (member.name.ends_with(".pkl")) {
    return true;
  }
  if (member.size_bytes < 3 ||
      (member.coding != ZipCoding::Stored && member.coding != ZipCoding::Deflated)) {
    return false;
  }
  const std::string head = source_of(member)->read_string(0, 2);
  return head == "\x80\x03" || head == "\x80\x04";
}

/// "model.weights" for the resource "weights.pkl" of the package "model".
std::string resource_name(std::string_view path) {
  path.remove_prefix(path.starts_with(kScriptFolder) ? kScriptFolder.find('/') + 1 : 0);
  std::string name = std::string(folder_of(path)) + stem_of(path);
  std::replace(name.begin(), name.end(), '/', '.');
  return name;
}

struct PackagedPickle {
  std::string name;
  Pickle pickle;
  TorchStorages storages;
  bool has_storages = false;
};

}  // namespace

void add_torch_package(TorchZip& zip, const std::string& prefix) {
  const auto is_code = [&](const ZipMember& member) {
    return matches_one_of("*.py *.py.debug_pkl", member.name);
  };
  std::vector<PackagedPickle> pickles;
  for (const ZipMember* member : zip.untaken()) {
    const std::string_view path = zip.name_of(*member);
    if (!path.ends_with(".storage") && !is_code(*member) && is_packaged_pickle(*member)) {
      Pickle pickle = zip.take_pickle(*member);
      TorchStorages storages = zip.take_storages(pickle, ".data/");
      bool has_storages = false;
      for_each_storage_reference(pickle, [&](const StorageReference&) { has_storages = true; });
      pickles.push_back(
          {resource_name(path), std::move(pickle), std::move(storages), has_storages});
    }
  }
  // The usual package has one model, whose names are then those of its `state_dict`.
  const bool has_one_model = std::ranges::count(pickles, true, &PackagedPickle::has_storages) == 1;
  for (const PackagedPickle& each : pickles) {
    const bool is_main = pickles.size() == 1 || (has_one_model && each.has_storages);
    add_checkpoint(each.pickle, each.storages, is_main ? prefix : join_name(prefix, each.name),
                   zip.spending(), zip.saves());
  }
  for (const ZipMember* member : zip.untaken()) {
    if (!is_code(*member)) {
      zip.skip(*member, prefix);
    }
  }
}

}  // namespace tenspect
