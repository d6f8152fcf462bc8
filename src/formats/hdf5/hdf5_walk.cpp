#include "formats/hdf5/hdf5_walk.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/hdf5/hdf5_dataset.hpp"
#include "formats/hdf5/hdf5_type.hpp"

namespace tenspect::hdf5 {
namespace {

// H5_index_t, H5_iter_order_t and H5I_type_t.
constexpr int kByName = 0;
constexpr int kIncreasing = 0;
constexpr int kGroupId = 2;
constexpr int kDatasetId = 5;

/// Each value of an attribute takes 40 bytes as metadata.
constexpr std::int64_t kMostAttributeValues = 65'536;

/// The same by every link.
Size address_of(Id object) {
  constexpr unsigned kBasicFields = 1;
  // In every version of H5O_info_t, the address follows the file's number.
  std::array<Size, 64> info{};
  checked(h5().H5Oget_info3(object, info.data(), kBasicFields));
  return info[1];
}

template <class Number>
MetadataValue::List numbers_in(Id attribute, Id as_type, std::size_t count) {
  std::vector<Number> numbers(count);
  checked(h5().H5Aread(attribute, as_type, numbers.data()));
  MetadataValue::List values;
  values.reserve(count);
  for (const Number number : numbers) {
    values.push_back({number});
  }
  return values;
}

MetadataValue::List strings_in(Id attribute, Id type, std::size_t count) {
  const bool are_pointers = h5().H5Tis_variable_str(type) > 0;
  const std::size_t width = h5().H5Tget_size(type);
  std::string bytes(count * width, '\0');
  checked(h5().H5Aread(attribute, type, bytes.data()));
  MetadataValue::List values;
  for (std::size_t i = 0; i < count; ++i) {
    const char* const item = &bytes[i * width];
    if (are_pointers) {
      char* const text = load<char*>(item);
      values.push_back({std::string(text != nullptr ? text : "")});
      h5().H5free_memory(text);
    } else {
      values.push_back({std::string(item, strnlen(item, width))});
    }
  }
  return values;
}

/// hvl_t.
struct Sequence {
  std::size_t length;
  const char* items;
};

/// Appends the floats in `count` values of `type`, however they nest.
void collect_floats(Id type, const char* values, std::size_t count, MetadataValue::List& floats) {
  const TypeClass kind = class_of(type);
  const std::size_t width = h5().H5Tget_size(type);
  if (kind == TypeClass::Array || kind == TypeClass::Complex) {
    const Handle part(h5().H5Tget_super(type));
    collect_floats(part, values, count * (width / std::max<std::size_t>(h5().H5Tget_size(part), 1)),
                   floats);
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    const char* const value = values + i * width;
    if (kind == TypeClass::Float) {
      if (std::ssize(floats) == kMostAttributeValues) {
        fail(ErrorKind::Unsupported, "an attribute of more than {} is not read",
             count_text(kMostAttributeValues, "value"));
      }
      std::string room(value, width);
      room.resize(std::max(width, sizeof(double)));
      checked(h5().H5Tconvert(type, *h5().native_double, 1, room.data(), nullptr, kDefault));
      floats.push_back({load<double>(room.data())});
    } else if (kind == TypeClass::Sequence) {
      const auto sequence = load<Sequence>(value);
      collect_floats(Handle(h5().H5Tget_super(type)), sequence.items, sequence.length, floats);
    } else if (kind == TypeClass::Compound) {
      const auto members = static_cast<unsigned>(checked(h5().H5Tget_nmembers(type)));
      for (unsigned member = 0; member < members; ++member) {
        collect_floats(Handle(h5().H5Tget_member_type(type, member)),
                       value + h5().H5Tget_member_offset(type, member), 1, floats);
      }
    }
  }
}

/// Those of complex numbers, records, arrays and sequences, in one list.
MetadataValue::List floats_in(Id attribute, Id type, Id space, std::size_t count) {
  std::string bytes(count * h5().H5Tget_size(type), '\0');
  checked(h5().H5Aread(attribute, type, bytes.data()));
  MetadataValue::List floats;
  collect_floats(type, bytes.data(), count, floats);
  h5().H5Treclaim(type, space, kDefault, bytes.data());
  return floats;
}

bool holds_floats(Id type) {
  switch (class_of(type)) {
    case TypeClass::Float:
    case TypeClass::Complex:
      return true;
    case TypeClass::Array:
    case TypeClass::Sequence:
      return holds_floats(Handle(h5().H5Tget_super(type)));
    case TypeClass::Compound:
      for (auto member = static_cast<unsigned>(checked(h5().H5Tget_nmembers(type)));
           member-- > 0;) {
        if (holds_floats(Handle(h5().H5Tget_member_type(type, member)))) {
          return true;
        }
      }
      return false;
    default:
      return false;
  }
}

/// Empty for a type that metadata has no form for, such as references.
MetadataValue::List values_in(Id attribute, Id space, std::size_t count) {
  const Handle type(h5().H5Aget_type(attribute));
  switch (class_of(type)) {
    case TypeClass::String:
      return strings_in(attribute, type, count);
    case TypeClass::Float:
      return numbers_in<double>(attribute, *h5().native_double, count);
    case TypeClass::Integer:
    case TypeClass::Enum: {
      if (h5().H5Tget_sign(type) == 0 && h5().H5Tget_size(type) == 8) {
        return numbers_in<std::uint64_t>(attribute, *h5().native_uint64, count);
      }
      MetadataValue::List values = numbers_in<std::int64_t>(attribute, *h5().native_int64, count);
      for (std::size_t i = 0; i < count && is_bool(type); ++i) {
        values[i] = {std::get<std::int64_t>(values[i].value) != 0};
      }
      return values;
    }
    default:
      return holds_floats(type) ? floats_in(attribute, type, space, count) : MetadataValue::List{};
  }
}

class Walk {
 public:
  explicit Walk(const SandboxedFile& file) : file_(file) {}

  Listing list(Id opened) && {
    add_object(Handle(h5().H5Oopen(opened, "/", kDefault)), {}, 0);
    // Last, so that an object goes by the name that it was made under.
    for (const std::string& path : soft_links_) {
      file_.report_progress();
      if (const Id target = h5().H5Oopen(opened, path.c_str(), kDefault); target >= 0) {
        add_unless_newer(path, [&] { add_object(Handle(target), path, kNestingLimit.maximum); });
      } else {
        skip(path, "a link that leads to nothing in this file", SkippedContent::Other);
      }
    }
    return std::move(listing_);
  }

 private:
  using Links = std::vector<std::pair<std::string, LinkInfo::Type>>;

  void skip(const std::string& path, std::string reason, SkippedContent content) {
    listing_.skipped.push_back({{}, path, std::move(reason), content});
  }

  /// What only a later version of the library could read does not stand in the way of the rest.
  template <class Add>
  void add_unless_newer(const std::string& path, const Add& add) {
    try {
      add();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) {
        // The innermost path is enough.
        throw error.message().starts_with('/')
            ? error
            : with_message(error,
                           fmt::format("{}: {}", printable(excerpt(path, 200)), error.message()));
      }
      skip(path, error.message(), SkippedContent::Numbers);
    }
  }

  void add_object(Id object, const std::string& path, std::int64_t depth) {
    require_within(kNestingLimit, depth);
    require_within(kNameLimit, std::ssize(path));
    const int kind = h5().H5Iget_type(object);
    const auto [first, is_new] = first_paths_.emplace(address_of(object), path);
    const std::size_t first_attribute = listing_.attributes.size();
    if (is_new) {
      add_unless_newer(path + "/attributes", [&] { add_attributes(object, path); });
    }
    if (kind == kDatasetId) {
      add_dataset(object, path, std::span(listing_.attributes).subspan(first_attribute));
    } else if (kind == kGroupId && is_new) {
      add_links(object, path, depth);
    } else if (kind == kGroupId) {
      skip(path,
           fmt::format("a link to the group {}",
                       first->second.empty() ? "/" : printable(first->second)),
           SkippedContent::Other);
    }
  }

  void add_links(Id group, const std::string& path, std::int64_t depth) {
    Links links;
    const auto collect = [](Id, const char* name, const LinkInfo* info, void* found) {
      static_cast<Links*>(found)->emplace_back(name, info->type);
      return 0;
    };
    checked(h5().H5Literate2(group, kByName, kIncreasing, nullptr, collect, &links));
    for (const auto& link : links) {
      file_.report_progress();
      const std::string inner = path + '/' + link.first;
      if (link.second == LinkInfo::Type::Hard) {
        add_unless_newer(inner, [&] {
          add_object(Handle(h5().H5Oopen(group, link.first.c_str(), kDefault)), inner, depth + 1);
        });
      } else if (link.second == LinkInfo::Type::Soft) {
        soft_links_.push_back(inner);
      } else {
        skip(inner, "a link to another file is not followed", SkippedContent::Numbers);
      }
    }
  }

  void add_attributes(Id object, const std::string& path) {
    std::vector<std::string> names;
    const auto collect = [](Id, const char* name, const void*, void* found) {
      static_cast<std::vector<std::string>*>(found)->emplace_back(name);
      return 0;
    };
    checked(h5().H5Aiterate2(object, kByName, kIncreasing, nullptr, collect, &names));
    for (const std::string& name : names) {
      file_.report_progress();
      const Handle attribute(h5().H5Aopen(object, name.c_str(), kDefault));
      const Handle space(h5().H5Aget_space(attribute));
      const std::int64_t count = checked(h5().H5Sget_simple_extent_npoints(space));
      std::string key = fmt::format("{}/{}", path, name);
      if (count > kMostAttributeValues) {
        skip(key, fmt::format("an attribute of {} is not read", count_text(count, "value")),
             SkippedContent::Numbers);
        continue;
      }
      MetadataValue::List values =
          count > 0 ? values_in(attribute, space, count) : MetadataValue::List{};
      if (count == 0 || !values.empty()) {
        const bool is_scalar = values.size() == 1 && h5().H5Sget_simple_extent_ndims(space) == 0;
        listing_.attributes.push_back(
            {std::move(key), is_scalar ? std::move(values[0]) : MetadataValue{std::move(values)}});
      }
    }
  }

  void add_dataset(Id object, const std::string& path, std::span<const MetadataEntry> attributes) {
    const auto text_of = [&](std::string_view name) -> std::string_view {
      const auto found =
          std::ranges::find(attributes, fmt::format("{}/{}", path, name), &MetadataEntry::key);
      const auto* text =
          found == attributes.end() ? nullptr : std::get_if<std::string>(&found->value.value);
      return text != nullptr ? std::string_view(*text) : "";
    };
    std::optional<Dataset> dataset = describe_dataset(object, file_);
    if (!dataset || (text_of("NAME").starts_with("This is a netCDF dimension but not a") &&
                     h5().H5Dget_storage_size(object) == 0)) {
      return;
    }
    // Keras saves what NumPy lacks as opaque bytes, and names the type beside them.
    NumpyType& type = dataset->records.fields[0].type;
    if (const std::optional<DType> stated = ml_dtypes_float(text_of("dtype"));
        stated && type.name == "opaque" && packed_bytes(*stated, 1) == type.width_bytes) {
      type = {*stated, type.width_bytes};
    }
    dataset->path = path;
    listing_.datasets.push_back(std::move(*dataset));
  }

  const SandboxedFile& file_;
  Listing listing_;
  /// By address.
  std::map<Size, std::string> first_paths_;
  std::vector<std::string> soft_links_;
};

}  // namespace

Listing walk_file(Id opened, const SandboxedFile& file) { return Walk(file).list(opened); }

}  // namespace tenspect::hdf5
