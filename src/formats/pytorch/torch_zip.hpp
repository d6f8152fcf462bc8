#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/pytorch/checkpoint.hpp"
#include "io/codecs/zip_reader.hpp"

namespace tenspect {

/// The members of a zip file that PyTorch wrote, by their names below its top folder. It keeps
/// track of those that a reader has taken, so that the rest can be accounted for.
class TorchZip {
 public:
  /// `folder` is empty or ends in "/". Throws `Error` if two members in it have one name.
  TorchZip(const std::vector<ZipMember>& members, std::string_view folder, PickleSpending& spending,
           Saves& saves);

  [[nodiscard]] PickleSpending& spending() const noexcept { return spending_; }
  [[nodiscard]] Saves& saves() const noexcept { return saves_; }

  [[nodiscard]] std::string_view name_of(const ZipMember& member) const;
  /// Null if there is none.
  [[nodiscard]] const ZipMember* find(std::string_view name) const;
  /// In the directory's order, less the archive's own records.
  [[nodiscard]] std::vector<const ZipMember*> untaken() const;
  [[nodiscard]] bool is_taken(const ZipMember& member) const;

  /// The same source each time, by which tensors share a storage.
  const ByteRange& take(const ZipMember& member);
  /// These two also throw `Error` if the member inflates to more than may be held in memory.
  [[nodiscard]] std::string take_text(const ZipMember& member);
  [[nodiscard]] Pickle take_pickle(const ZipMember& member);
  /// Those that `pickle` refers to. Storage KEY is the member `folder`KEY, or `folder`KEY.storage.
  /// The result is valid while this is.
  [[nodiscard]] TorchStorages take_storages(const Pickle& pickle, std::string_view folder);

  [[nodiscard]] ByteOrder byte_order() const;
  /// Skips a member that no reader takes.
  void skip(const ZipMember& member, const std::string& prefix) const;

 private:
  [[nodiscard]] std::size_t first_slot(std::string_view name) const;

  const std::vector<ZipMember>& members_;
  std::string folder_;
  PickleSpending& spending_;
  Saves& saves_;
  /// By member; without a source until it is taken.
  std::vector<ByteRange> contents_;
  /// A hash table with linear probing, of each member's place plus 1. At 8 bytes for each member it
  /// stays in the cache, where nodes would not.
  std::vector<std::uint32_t> slots_;
  /// After the member found last. Storages are asked for in order, so it spares most probes.
  mutable std::size_t next_place_ = 0;
};

// A reader for each kind of archive. Names start with `prefix`. Each throws `Error` on bad input.

/// What `torch.save` and `torch.jit.save` write.
void add_torch_save(TorchZip& zip, const std::string& prefix);
/// The same as a whole zip file inside another file. Empty `bytes` hold nothing.
void add_inner_save(const ByteRange& bytes, const std::string& prefix, PickleSpending& spending,
                    Saves& saves);
/// What `torch.export.save` writes.
void add_torch_export(TorchZip& zip, const std::string& prefix);
/// After that, those of the example inputs that hold a NaN or an infinity.
void add_non_finite_example_inputs(TorchZip& zip, const std::string& prefix);
/// What `torch.package.PackageExporter` writes.
void add_torch_package(TorchZip& zip, const std::string& prefix);

/// The member of `members` nearest the top whose path ends in `name`; null if there is none.
[[nodiscard]] const ZipMember* find_topmost(const std::vector<ZipMember>& members,
                                            std::string_view name);

}  // namespace tenspect
