#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "formats/opened_files.hpp"
#include "support/files.hpp"
#include "support/test.hpp"
#include "support/zips.hpp"

/// For pickles that no library would write. Each function gives the opcodes that push one value.
namespace tenspect::test::opcodes {

using Values = std::vector<std::string>;

inline std::string integer(std::int64_t number) {
  return "\x8a\x08" + little_endian_bytes(number, 8);
}
inline std::string text(const std::string& bytes) {
  return "X" + little_endian_bytes(bytes.size(), 4) + bytes;
}
inline std::string binary(const std::string& bytes) { return "B" + text(bytes).substr(1); }
inline std::string tuple(const Values& items) { return "(" + joined(items, "") + "t"; }
/// Keys and values alternate.
inline std::string dict(const Values& entries) { return "}(" + joined(entries, "") + "u"; }

inline std::string integers(const std::vector<std::int64_t>& numbers) {
  std::string items;
  for (const std::int64_t number : numbers) {
    items += integer(number);
  }
  return tuple({items});
}

inline std::string global(std::string name) {
  return "c" + name.replace(name.rfind('.'), 1, "\n") + "\n";
}
inline std::string call(const std::string& name, const Values& arguments) {
  return global(name) + tuple(arguments) + "R";
}
inline std::string with_state(const std::string& object, const std::string& state) {
  return object + state + "b";
}
inline std::string remembered(const std::string& value, std::uint32_t slot) {
  return value + "r" + little_endian_bytes(slot, 4);
}
inline std::string recalled(std::uint32_t slot) { return "j" + little_endian_bytes(slot, 4); }

/// By default the one that `checkpoint_of` provides.
inline std::string storage(const std::string& key = "0", std::int64_t count = 4) {
  return tuple({text("storage"), global("torch.ByteStorage"), text(key), text("cpu"),
                integer(count)}) +
         "Q";
}

inline std::string view(const Shape& shape = {4}, const Strides& strides = {1},
                        std::int64_t offset = 0, const std::string& source = storage()) {
  return call("torch._utils._rebuild_tensor_v2",
              {source, integer(offset), integers(shape), integers(strides), "\x89", "N"});
}

/// `descr` is little-endian, such as "f4".
inline std::string numpy_array(const std::string& descr, const Shape& shape,
                               const std::string& data) {
  const std::string dtype =
      with_state(call("numpy.dtype", {text(descr)}), tuple({integer(3), text("<"), "NNN"}));
  return with_state(call("numpy.core.multiarray._reconstruct", {}),
                    tuple({integer(1), integers(shape), dtype, "\x89", data}));
}

inline std::string pickle_of(const std::string& value) { return "\x80\x02" + value + "."; }

/// The members of a file from torch.save, whose storage "0" holds the bytes 1, 2, 3 and 4.
inline std::vector<ZipItem> members_for(const std::string& value,
                                        ZipMethod method = ZipMethod::Stored) {
  return {{"a/data.pkl", pickle_of(value), method}, {"a/data/0", "\x01\x02\x03\x04", method}};
}

inline TensorFile checkpoint_of(const std::string& value) {
  return open_bytes("a.pt", zip_bytes(members_for(value)));
}

inline std::string file_refusal_of(const std::string& bytes) {
  return refusal_of_bytes("a.pt", bytes);
}

inline std::string refusal_of(const std::string& value) {
  return file_refusal_of(zip_bytes(members_for(value)));
}

}  // namespace tenspect::test::opcodes
