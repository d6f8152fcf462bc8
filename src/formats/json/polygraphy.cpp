#include <utf8.h>

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "formats/json/json_dialects.hpp"
#include "formats/readers.hpp"

namespace tenspect {
namespace {

/// Old files hold one character for each byte. `text` is valid UTF-8.
std::string latin1_bytes(std::string_view text) {
  std::string bytes;
  for (const char* cursor = text.data(); cursor != text.data() + text.size();) {
    const std::uint32_t character = utf8::unchecked::next(cursor);
    if (character > 0xff) {
      fail("the Polygraphy array is neither base64 nor Latin-1 text");
    }
    bytes.push_back(static_cast<char>(character));
  }
  return bytes;
}

/// The class that Polygraphy tagged `object` with, in the present or the old way; else empty.
std::string_view polygraphy_class_of(const JsonNode& object) {
  constexpr std::string_view kOldPrefix = "__polygraphy_encoded_";
  for (const JsonNode& member : object.children) {
    if (member.key == "polygraphy_class") {
      return member.string;
    }
    if (member.key.starts_with(kOldPrefix)) {
      return std::string_view(member.key).substr(kOldPrefix.size());
    }
  }
  return {};
}

/// Only these readers are asked, so that JSON cannot nest in itself.
TensorDescriptor describe_embedded_file(std::string bytes, const std::string& name,
                                        FileIndex& outer) {
  const Input input = make_input("array", memory_source(std::move(bytes)));
  FileIndex index(input.path, {}, input.source->size_bytes());
  if (is_npy(input)) {
    read_npy(input, index);
  } else if (is_pytorch(input)) {
    read_pytorch(input, index);
  } else if (is_npz(input)) {
    read_npz(input, index);
  } else {
    fail("the Polygraphy array holds neither a NumPy nor a PyTorch file");
  }
  TensorFile file = std::move(index).finish();
  if (file.tensors.size() != 1) {
    fail("the Polygraphy array holds {} tensors, not one", file.tensors.size());
  }
  for (Skipped& part : file.skipped) {
    outer.skip(name, std::move(part.reason), part.content);
  }
  for (std::string& note : file.notes) {
    outer.add_note(std::move(note));
  }
  const Tensor& tensor = file.tensors.begin()->tensor;
  return {.dtype = tensor.dtype(),
          .layout = tensor.layout(),
          .storage = tensor.handle().is_existing() ? tensor.handle().get() : nullptr,
          .location = tensor.location(),
          .device = tensor.provenance().device,
          .dtype_name = tensor.provenance().dtype_name};
}

/// `[runner's name, [iteration, ...]]`.
bool is_polygraphy_run(const JsonNode& run) {
  return run.kind == JsonKind::List && run.children.size() == 2 &&
         run.children[0].kind == JsonKind::String;
}

void add_polygraphy_iteration(JsonCollector& collector, const std::string& name,
                              const JsonNode& iteration) {
  const JsonNode* outputs = iteration.find("outputs", JsonKind::Object);
  if (outputs == nullptr) {
    fail("a Polygraphy iteration has no \"outputs\"");
  }
  for (const JsonNode& output : outputs->children) {
    const std::string output_name = collector.name_under(name, output.key);
    const JsonNode* values = output.find("values");
    in_context({}, output_name, [&] {
      if (!read_polygraphy_array(collector, output_name, values != nullptr ? *values : output)) {
        fail("the Polygraphy output is not an array");
      }
    });
  }
  collector.set_others_aside(name, iteration, {"outputs", "polygraphy_class"});
}

}  // namespace

std::optional<std::string> decoded_base64(std::string_view text) {
  static constexpr std::array<std::int8_t, 256> kSextets = [] {
    constexpr std::string_view kAlphabet =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::array<std::int8_t, 256> sextets{};
    sextets.fill(-1);
    for (std::size_t i = 0; i < kAlphabet.size(); ++i) {
      sextets[kAlphabet[i]] = static_cast<std::int8_t>(i);
    }
    return sextets;
  }();
  std::string bytes;
  bytes.reserve(text.size() / 4 * 3);
  std::uint32_t bits = 0;
  int bit_count = 0;
  for (const unsigned char character : text.substr(0, text.find_last_not_of('=') + 1)) {
    if (kSextets[character] < 0) {
      return std::nullopt;
    }
    bits = bits << 6 | static_cast<std::uint8_t>(kSextets[character]);
    bit_count += 6;
    if (bit_count >= 8) {
      bit_count -= 8;
      bytes.push_back(static_cast<char>(bits >> bit_count));
    }
  }
  return bytes;
}

bool read_polygraphy_array(JsonCollector& collector, const std::string& name,
                           const JsonNode& object) {
  const std::string_view type = polygraphy_class_of(object);
  const JsonNode* encoded = object.find(type == "ndarray" ? "array" : "tensor", JsonKind::String);
  if ((type != "ndarray" && type != "Tensor") || encoded == nullptr) {
    return false;
  }
  std::optional<std::string> bytes = decoded_base64(encoded->string);
  collector.add_tensor(
      name, describe_embedded_file(bytes ? std::move(*bytes) : latin1_bytes(encoded->string), name,
                                   collector.index()));
  return true;
}

bool read_polygraphy_results(JsonCollector& collector, const std::string& name,
                             const JsonNode& object) {
  const JsonNode* runs = object.find("lst", JsonKind::List);
  if (runs == nullptr || polygraphy_class_of(object) != "RunResults" ||
      !std::all_of(runs->children.begin(), runs->children.end(), is_polygraphy_run)) {
    return false;
  }
  collector.set_others_aside(name, object, {"lst", "polygraphy_class"});
  for (const JsonNode& run : runs->children) {
    const std::string run_name =
        runs->children.size() == 1 ? name : collector.name_under(name, run.children[0].string);
    const std::vector<JsonNode>& iterations = run.children[1].children;
    for (std::size_t i = 0; i < iterations.size(); ++i) {
      add_polygraphy_iteration(
          collector,
          iterations.size() == 1 ? run_name : collector.name_under(run_name, std::to_string(i)),
          iterations[i]);
    }
  }
  return true;
}

}  // namespace tenspect
