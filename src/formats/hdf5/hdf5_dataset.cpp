#include "formats/hdf5/hdf5_dataset.hpp"

#include <algorithm>
#include <array>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/chunked/chunked_array.hpp"
#include "formats/hdf5/hdf5_driver.hpp"
#include "formats/hdf5/hdf5_type.hpp"
#include "layout/shape.hpp"

namespace tenspect::hdf5 {
namespace {

/// H5D_layout_t.
enum class FileLayout : int { Compact, Contiguous, Chunked, Virtual };

/// One node of an index holds this many chunks, so listing them costs less than a second request.
constexpr std::int64_t kMostEagerChunks = 64;
/// A record is held in memory to fill missing chunks with.
constexpr Limit kRecordLimit{"record size in bytes of an HDF5 dataset", 16 * kMiB};

const Size* sizes_of(const Shape& numbers) { return reinterpret_cast<const Size*>(numbers.data()); }

Shape shape_of(Id space) {
  Shape shape(checked(h5().H5Sget_simple_extent_ndims(space)));
  checked(h5().H5Sget_simple_extent_dims(space, reinterpret_cast<Size*>(shape.data()), nullptr));
  return shape;
}

Shape chunk_of(Id settings) {
  Shape chunk(kRankLimit.maximum);
  chunk.resize(checked(h5().H5Pget_chunk(settings, static_cast<int>(chunk.size()),
                                         reinterpret_cast<Size*>(chunk.data()))));
  return chunk;
}

/// The type in which the values are handed over.
struct ReadType {
  explicit ReadType(Id dataset) : handle(h5().H5Dget_type(dataset)), type(record_type_of(handle)) {
    constexpr int kSmallestFirst = 1;
    needs_library = type.has_odd_numbers || type.has_pointers;
    if (type.has_odd_numbers) {
      handle = Handle(h5().H5Tget_native_type(handle, kSmallestFirst));
      type = record_type_of(handle);
    }
  }

  Handle handle;
  RecordType type;
  bool needs_library = false;
};

std::vector<Filter> filters_of(Id settings) {
  std::vector<Filter> filters(checked(h5().H5Pget_nfilters(settings)));
  for (unsigned position = 0; position < filters.size(); ++position) {
    std::array<unsigned, 32> parameters{};
    std::size_t count = parameters.size();
    std::array<char, 64> name{};
    unsigned flags = 0;
    const int id =
        checked(h5().H5Pget_filter2(settings, position, &flags, &count, parameters.data(),
                                    name.size() - 1, name.data(), nullptr));
    filters[position] = {
        id,
        name.data(),
        {parameters.begin(), parameters.begin() + std::min(count, parameters.size())}};
  }
  return filters;
}

std::string fill_of(Id settings, const ReadType& read) {
  constexpr int kUserDefined = 2;
  constexpr int kNever = 1;
  int status = 0;
  int time = 0;
  checked(h5().H5Pfill_value_defined(settings, &status));
  checked(h5().H5Pget_fill_time(settings, &time));
  if (status != kUserDefined || time == kNever) {
    return {};
  }
  std::string fill(read.type.records.record_bytes, '\0');
  checked(h5().H5Pget_fill_value(settings, read.handle, fill.data()));
  return fill;
}

bool holds_own_values(Id dataset) {
  const Handle settings(h5().H5Dget_create_plist(dataset));
  return static_cast<FileLayout>(h5().H5Pget_layout(settings)) != FileLayout::Virtual &&
         h5().H5Pget_external_count(settings) == 0;
}

/// Empty if each source of a virtual dataset holds its values in the same file. The library would
/// give the fill value for any that it cannot reach.
std::string unreachable_source_of(Id dataset, Id settings, const SandboxedFile& file) {
  std::size_t count = 0;
  checked(h5().H5Pget_virtual_count(settings, &count));
  for (std::size_t source = 0; source < count; ++source) {
    file.report_progress();
    const auto name_by = [&](const auto& get) {
      std::string name(checked(get(settings, source, nullptr, 0)), '\0');
      checked(get(settings, source, name.data(), name.size() + 1));
      return name;
    };
    if (const std::string name = name_by(h5().H5Pget_virtual_filename); name != ".") {
      return fmt::format("a virtual dataset is not followed into another file, '{}'",
                         printable(excerpt(name, 200)));
    }
    const std::string path = name_by(h5().H5Pget_virtual_dsetname);
    const Id found = h5().H5Oopen(dataset, ('/' + path).c_str(), kDefault);
    if (found < 0 || !holds_own_values(Handle(found))) {
      return fmt::format("its source '{}' has no values of its own in this file",
                         printable(excerpt(path, 200)));
    }
  }
  return {};
}

void require_saved_bytes(const Dataset& found, std::int64_t saved_bytes) {
  if (saved_bytes < found.records.size_bytes()) {
    fail("the file is damaged: shape {} needs {}, but its storage has {}",
         list_text(found.records.shape), count_text(found.records.size_bytes(), "byte"),
         count_text(saved_bytes));
  }
}

void describe_contiguous(Id dataset, Dataset& found) {
  found.storing = Storing::Absent;
  if (const Size saved_bytes = h5().H5Dget_storage_size(dataset); saved_bytes > 0) {
    require_saved_bytes(found, checked_signed(saved_bytes));
    found.storing = Storing::Contiguous;
    found.offset_bytes = checked_signed(h5().H5Dget_offset(dataset));
  }
}

}  // namespace

std::optional<Dataset> describe_dataset(Id dataset, const SandboxedFile& file) {
  const Handle space(h5().H5Dget_space(dataset));
  const ReadType read(dataset);
  Dataset found{.records = read.type.records};
  found.records.shape = shape_of(space);
  if (found.records.shape.empty() && h5().H5Sget_simple_extent_npoints(space) == 0) {
    return std::nullopt;
  }
  if (std::ranges::all_of(found.records.fields,
                          [](const NumpyField& field) { return field.type.name == "string"; })) {
    return found;
  }
  require_within(kRecordLimit, found.records.record_bytes);
  const Handle settings(h5().H5Dget_create_plist(dataset));
  const auto layout = static_cast<FileLayout>(checked(h5().H5Pget_layout(settings)));
  if (layout == FileLayout::Chunked) {
    found.chunk = chunk_of(settings);
    found.filters = filters_of(settings);
  }
  found.unreadable_reason = checked(h5().H5Pget_external_count(settings)) > 0
                                ? "external storage, in another file, is not followed"
                            : layout == FileLayout::Virtual
                                ? unreachable_source_of(dataset, settings, file)
                                : "";
  if (!found.unreadable_reason.empty()) {
    return found;
  }
  if (read.needs_library || layout == FileLayout::Virtual) {
    found.storing = Storing::ByLibrary;
    return found;
  }
  found.fill = fill_of(settings, read);
  if (layout == FileLayout::Compact) {
    // The library copies what the shape asks for, whatever the header holds.
    require_saved_bytes(found, checked_signed(h5().H5Dget_storage_size(dataset)));
    found.storing = Storing::Inline;
    found.values = values_of(dataset, {Index(found.records.shape.size()), found.records.shape});
  } else if (layout == FileLayout::Contiguous) {
    describe_contiguous(dataset, found);
  } else {
    found.storing = Storing::Chunked;
    if (element_count_of(cell_counts(found.records.shape, found.chunk)) <= kMostEagerChunks) {
      found.places = chunk_places_of(dataset, file);
    }
  }
  return found;
}

std::vector<ChunkPlace> chunk_places_of(Id dataset, const SandboxedFile& file) {
  constexpr unsigned kEdgeChunksAreUnfiltered = 2;
  const Handle space(h5().H5Dget_space(dataset));
  const Handle settings(h5().H5Dget_create_plist(dataset));
  const Shape shape = shape_of(space);
  const Shape chunk = chunk_of(settings);
  static_cast<void>(cell_counts(shape, chunk));
  const Tiling cells(shape, chunk);
  unsigned options = 0;
  Size count = 0;
  checked(h5().H5Pget_chunk_opts(settings, &options));
  checked(h5().H5Dget_num_chunks(dataset, space, &count));
  std::vector<ChunkPlace> places;
  for (std::int64_t cell = 0; cell < cells.size() && places.size() < count; ++cell) {
    if (cell % 1024 == 0) {
      file.report_progress();
    }
    const Box box = cells[cell];
    if (std::optional<ChunkPlace> place = locate_chunk(dataset, sizes_of(box.start))) {
      place->cell = cell;
      place->skipped_filters |=
          (options & kEdgeChunksAreUnfiltered) != 0 && box.extent != chunk ? -1 : 0;
      places.push_back(*place);
    }
  }
  // A chunk that damage hides must not pass for a missing one.
  if (places.size() != count) {
    fail("the file is damaged: its index lists {} chunks, but {} are found", count, places.size());
  }
  return places;
}

std::string values_of(Id dataset, const Box& box) {
  constexpr int kSelectSet = 0;
  const ReadType read(dataset);
  const Handle space(h5().H5Dget_space(dataset));
  const Handle room(
      h5().H5Screate_simple(static_cast<int>(box.extent.size()), sizes_of(box.extent), nullptr));
  std::string values(checked_multiply(box.element_count(), read.type.records.record_bytes), '\0');
  if (values.empty()) {
    return values;
  }
  if (!box.extent.empty()) {
    const Index origin(box.start.size());
    const Box part = box_intersection(box, {origin, shape_of(space)});
    const Size* const extent = sizes_of(part.extent);
    checked(h5().H5Sselect_hyperslab(space, kSelectSet, sizes_of(part.start), nullptr, extent,
                                     nullptr));
    checked(h5().H5Sselect_hyperslab(room, kSelectSet, sizes_of(origin), nullptr, extent, nullptr));
  }
  checked(h5().H5Dread(dataset, read.handle, room, space, kDefault, values.data()));
  if (read.type.has_pointers) {
    h5().H5Treclaim(read.handle, room, kDefault, values.data());
  }
  return values;
}

}  // namespace tenspect::hdf5
