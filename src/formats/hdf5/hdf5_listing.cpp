// Carries requests into the sandbox, and answers out of it.

#include "formats/hdf5/hdf5_listing.hpp"

#include <type_traits>
#include <utility>
#include <variant>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "formats/hdf5/hdf5_dataset.hpp"
#include "formats/hdf5/hdf5_driver.hpp"
#include "formats/hdf5/hdf5_walk.hpp"
#include "io/sandbox.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect::hdf5 {
namespace {

enum class Question : std::uint8_t { Listing, Chunks, Values };

struct Request {
  Question question = Question::Listing;
  std::string path;
  Box box;
};

/// Turns values into bytes, or bytes back into values, by one description of each type.
class Wire {
 public:
  template <class Value>
  static std::string bytes_for(Value value) {
    Wire wire(false, {});
    wire(value);
    return std::move(wire.written_);
  }

  template <class Value>
  static Value value_of(std::string_view bytes) {
    Value value;
    Wire(true, bytes)(value);
    return value;
  }

 private:
  Wire(bool is_reading, std::string_view unread) : is_reading_(is_reading), unread_(unread) {}

  template <class... Values>
  void operator()(Values&... values) {
    (pass(values), ...);
  }

  static void require_sound(bool is_sound) {
    if (!is_sound) {
      fail("the file is damaged: libhdf5 gave a garbled answer");
    }
  }

  void pass_bytes(void* data, std::size_t size_bytes) {
    if (is_reading_) {
      require_sound(size_bytes <= unread_.size());
      unread_.remove_prefix(unread_.copy(static_cast<char*>(data), size_bytes));
    } else {
      written_.append(static_cast<const char*>(data), size_bytes);
    }
  }

  template <class Container>
  void pass_size(Container& container) {
    std::size_t size = container.size();
    pass(size);
    require_sound(!is_reading_ || size <= unread_.size());
    container.resize(size);
  }

  template <class Number>
  requires std::is_arithmetic_v<Number> || std::is_enum_v<Number>
  void pass(Number& number) { pass_bytes(&number, sizeof(number)); }

  void pass(std::string& text) {
    pass_size(text);
    pass_bytes(text.data(), text.size());
  }

  template <class Item>
  void pass(std::vector<Item>& items) {
    pass_size(items);
    for (Item& item : items) {
      pass(item);
    }
  }

  template <class... Kinds>
  void pass(std::variant<Kinds...>& value) {
    std::size_t wanted = value.index();
    pass(wanted);
    std::size_t kind = 0;
    ((kind++ == wanted && is_reading_ ? static_cast<void>(value = Kinds{}) : void()), ...);
    std::visit([this](auto& held) { this->pass(held); }, value);
  }

  void pass(std::monostate& /*nothing*/) {}
  void pass(MetadataValue& it) { (*this)(it.value); }
  void pass(MetadataEntry& it) { (*this)(it.key, it.value); }
  void pass(Skipped& it) { (*this)(it.name, it.reason, it.content); }
  void pass(Request& it) { (*this)(it.question, it.path, it.box.start, it.box.extent); }
  void pass(Filter& it) { (*this)(it.id, it.name, it.parameters); }
  void pass(ChunkPlace& it) { pass_bytes(&it, sizeof(it)); }
  void pass(Listing& it) { (*this)(it.datasets, it.attributes, it.skipped); }
  void pass(NumpyField& it) {
    (*this)(it.name, it.type.dtype, it.type.width_bytes, it.type.byte_order, it.type.name,
            it.offset_bytes, it.shape, it.strides_bytes);
    require_sound(
        it.type.dtype <= DType::Float8E4M3B11FNUZ && it.shape.size() == it.strides_bytes.size() &&
        (it.type.dtype == DType::Opaque || it.type.width_bytes == packed_bytes(it.type.dtype, 1)));
  }
  void pass(Dataset& it) {
    (*this)(it.path, it.records.shape, it.records.record_bytes, it.records.fields, it.storing,
            it.unreadable_reason, it.offset_bytes, it.values, it.fill, it.chunk, it.filters,
            it.places);
    require_sound(!it.records.fields.empty());
  }

  bool is_reading_;
  std::string_view unread_;
  std::string written_;
};

std::string serve(std::string_view bytes, SandboxedFile& file) {
  const auto request = Wire::value_of<Request>(bytes);
  const Handle opened = open_file(file);
  if (request.question == Question::Listing) {
    return Wire::bytes_for(walk_file(opened, file));
  }
  const Handle dataset(h5().H5Oopen(opened, request.path.c_str(), kDefault));
  return request.question == Question::Chunks ? Wire::bytes_for(chunk_places_of(dataset, file))
                                              : values_of(dataset, request.box);
}

std::string ask(Request request, const Source& file, std::int64_t decoded_bytes = 0) {
  static_cast<void>(h5());  // Loaded before the fork, and so only once.
  static Sandbox sandbox("libhdf5", serve);
  return sandbox.ask(Wire::bytes_for(std::move(request)), file, decoded_bytes);
}

}  // namespace

Listing list_file(const Source& file) { return Wire::value_of<Listing>(ask({}, file)); }

std::vector<ChunkPlace> list_chunks(const Source& file, const std::string& path) {
  return Wire::value_of<std::vector<ChunkPlace>>(ask({Question::Chunks, path}, file));
}

std::string read_box_of(const Source& file, const std::string& path, const Box& box,
                        std::int64_t size_bytes) {
  return ask({Question::Values, path, box}, file, size_bytes);
}

}  // namespace tenspect::hdf5
