#include "fuzz/targets.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <stdexcept>

#include "base/checked.hpp"
#include "base/glob_index.hpp"
#include "base/names.hpp"
#include "checkpoint/event_file.hpp"
#include "commands/check/shape_pattern.hpp"
#include "commands/check/spec.hpp"
#include "formats/chunked/chunk_steps.hpp"
#include "formats/pytorch/checkpoint.hpp"
#include "fuzz/file_probe.hpp"
#include "io/codecs/zip_reader.hpp"
#include "io/remote/markup.hpp"
#include "io/source_reader.hpp"
#include "io/url.hpp"
#include "layout/shape.hpp"
#include "layout/slice.hpp"
#include "report/parts/collect.hpp"
#include "report/plan/plan_report.hpp"
#include "support/files.hpp"
#include "support/syntax_dump.hpp"
#include "tenspect/statistics.hpp"
#include "tenspect/tensor_map.hpp"

namespace tenspect::test {
namespace {

using Strings = std::vector<std::string>;

Strings fixtures_ending_in(const Strings& endings) {
  Strings names = fixture_names();
  std::erase_if(names, [&](const std::string& name) {
    return std::none_of(endings.begin(), endings.end(),
                        [&](const std::string& ending) { return name.ends_with(ending); });
  });
  return names;
}

Strings contents_ending_in(const Strings& endings) {
  Strings contents;
  for (const std::string& name : fixtures_ending_in(endings)) {
    contents.push_back(read_text(data_path(name)));
  }
  return contents;
}

/// The input takes the place of the first fixture that has the first ending.
FuzzTarget file_target(std::string name, const Strings& endings) {
  const auto parse = [ending = endings.front(),
                      probe = std::shared_ptr<FileProbe>()](std::string_view bytes) mutable {
    probe = probe ? probe : std::make_shared<FileProbe>(fixtures_ending_in({ending}).at(0));
    probe->inspect(bytes);
  };
  return {std::move(name), parse, [endings] { return contents_ending_in(endings); }};
}

TorchStorages storages_wanted_by(const Pickle& pickle) {
  static const SourcePtr filler = memory_source(std::string(1 << 16, '\x01'));
  std::map<std::string, ByteRange> by_key;
  for (PickleId id = 0; id < pickle.value_count(); ++id) {
    if (is_storage_reference({pickle, id})) {
      const StorageReference wanted = storage_reference({pickle, id});
      const std::int64_t size_bytes = checked_multiply(wanted.count, wanted.dtype.width_bytes);
      filler->require_range(0, size_bytes);
      by_key.emplace(wanted.key, ByteRange{filler, 0, size_bytes});
    }
  }
  return {[by_key](const std::string& key) {
    return by_key.contains(key) ? &by_key.at(key) : nullptr;
  }};
}

/// Outside its zip file, a pickle can grow and shrink without breaking the archive.
void parse_pickle(std::string_view bytes) {
  SourceReader reader(memory_source(std::string(bytes)));
  const Pickle pickle(reader);
  FileIndex index("fuzz.pt", "pytorch", std::ssize(bytes));
  Saves saves(index, "fuzz");
  PickleSpending spending;
  add_checkpoint(pickle, storages_wanted_by(pickle), {}, spending, saves);
  std::move(saves).finish();
  for (const NamedTensors::Entry& entry : std::move(index).finish().tensors) {
    if (entry.tensor.unreadable_reason().empty() && entry.tensor.element_count() <= 4096) {
      static_cast<void>(statistics(entry.tensor));
    }
  }
}

Strings pickles_of_fixtures() {
  Strings pickles;
  for (std::string& bytes : contents_ending_in({".pt", ".pkl", ".joblib"})) {
    if (!is_zip(bytes)) {
      pickles.push_back(std::move(bytes));
      continue;
    }
    const ZipListing listing = list_zip(memory_source(std::move(bytes)));
    for (const ZipMember& member : listing.archives.front()) {
      if (member.name.ends_with(".pkl")) {
        pickles.push_back(source_of(member)->read_string(0, member.size_bytes));
      }
    }
  }
  return pickles;
}

void parse_print(std::string_view text) {
  static FileProbe probe("prints/torch.txt");
  probe.inspect(text);
}

Strings print_seeds() {
  Strings seeds = contents_ending_in({"prints/torch.txt", "prints/libtorch.txt"});
  seeds.insert(seeds.end(),
               {">>> x\narray([[1.+2.j, nan+0.j]], dtype=complex64)\ny: [[1 2]\n [3 4]]\n",
                "out[0][1] = 0.5\nout[0][0] = -1e-3\nloss 0.5\n",
                "float w[2][1] = {{1.5f}, /* c */ {0x1p-2}};",
                "{'a': tensor([], size=(0, 2), device='cuda:0'), 'b': [np.float32(1.0), True]}"});
  return seeds;
}

void report_on(const PlanRequest& request) {
  PlanReport report{make_plan(request)};
  verdict_of([&] { report.drawing = draw_plan(*report.plan.detail); });
  const auto discard = [](std::string_view /*text*/) {};
  write_plan_text(report, {Style{}, discard});
  JsonWriter json(discard);
  write_plan_json(report, as_keyword, json);
}

std::string parse_tree(std::string_view text, syntax::Grammar grammar) {
  return dump_of(syntax::Source(std::string(text), "", grammar));
}

/// The rules' initial, a shape and strides (which may be empty) on a line each, and then the code.
void parse_ops(std::string_view text) {
  const auto take_line = [&] {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return line;
  };
  const std::string_view initial = take_line();
  PlanRequest request{.definitions = parse_definitions("B=2, T=3, C=8, h=C // 4")};
  request.rules = initial == "n" ? Rules::NumPy : initial == "b" ? Rules::Burn : Rules::Torch;
  const Shape shape = evaluate_integers(take_line(), request.definitions);
  const std::string_view strides = take_line();
  request.input =
      Tensor(DType::Float32, strides.empty() ? Layout::contiguous(shape)
                                             : Layout::strided(shape, parse_integers(strides)));
  request.ops = std::string(text);
  report_on(request);
}

/// Every function's body too.
void parse_python(std::string_view text) {
  verdict_of([&] { static_cast<void>(parse_tree(text, syntax::Grammar::Definitions)); });
  verdict_of([&] { static_cast<void>(parse_tree(text, syntax::Grammar::Module)); });
  static_cast<void>(parse_tree(text, syntax::Grammar::Pasted));
}

Strings python_seeds() {
  return {read_text(data_path("python/grammar.source")), read_text(data_path("attention.py")),
          "Text:\n```pycon\n>>> def f(x):\n...     return x\n>>> f(1)\n1\n```\n",
          "In [1]: %time .t()\nOut[1]: 2\n\nIn [2]: [0, :2]\n   ...: y\nTypeError: no"};
}

void plan_program(std::string_view text) { report_on({.ops = std::string(text)}); }

Strings program_seeds() {
  const std::string model = read_text(data_path("attention.py"));
  return {
      model + "Encoder(16, 2, depth=2)(torch.randn(2, 3, 224, 224))",
      model + "Block(8, 2).eval().half()(torch.ones(3, 2, 8, dtype=torch.half).transpose(0, 1))",
      "d = {f'k{i}': torch.zeros(2, i) for i in range(1, 4)}\n"
      "y = torch.cat([t.t() for _, t in sorted(d.items())]); y[1:] += 1\n"
      "try: y = (lambda t, *n, **k: t.view(*n))(y.T, -1)\nfinally: print(y.shape)\n"
      "while y.dim() < 3: y = np.stack((y, y), axis=-1)"};
}

Strings ops_seeds() {
  Strings seeds;
  for (const std::string_view code :
       {"view(B, T, h, C // h).transpose(1, 2).contiguous().view(B, -1)",
        "b, t, c = x.size()  # names\ny = self.x.reshape(b * t, c ** 1); return y.T.flatten(0, 1)",
        "rearrange(x, 'b ... (h d) -> b h ... d 1', h=2)[0, ..., 1::2, None].mT",
        "torch.einsum('btc->ctb', x).unflatten(0, (2, -1)).movedim((0, 1), (2, 3)).ravel()",
        "unsqueeze(1).expand(-1, 4, -1, -1).contiguous(memory_format=torch.channels_last).clone()",
        "narrow(2, 1, 5).select(0, 1).flip([0]).unfold(1, 2, 1).diagonal(0, 0, 1).squeeze()",
        "split([3, 5], dim=-1)[1].chunk(2)[0].unbind(0)[0].t().as_strided((2, 2), (1, 1), 0)",
        "np.broadcast_to(np.moveaxis(x, 0, -1), (2, *x.shape[1:], 2)).swapaxes(0, 1)",
        "x.permute(2, 0, 1).reshape(x.shape[:-1] + (-1,))"}) {
    for (const std::string_view start :
         {"t\nB,T,C\n\n", "n\n2,3,8\n-24,8,1\n", "b\n2x3x8\n1,2,6\n"}) {
      seeds.push_back(std::string(start).append(code));
    }
  }
  return seeds;
}

/// The first byte picks one of the steps that our own code decodes.
void parse_chunk(std::string_view bytes) {
  static const std::vector<ChunkStep> steps{
      decompress_step(Codec::Lzf),
      sized_lz4_step(),
      blocked_lz4_step(),
      unshuffle_step(3),
      bitshuffle_step(2, 8, std::nullopt),
      bitshuffle_step(4, 0, Codec::Lz4Block),
      checksum_step(Checksum::Fletcher32, ChecksumPlace::End)};
  std::vector<std::byte> room(4096);
  if (!bytes.empty()) {
    steps[static_cast<unsigned char>(bytes[0]) % steps.size()](bytes_of(bytes.substr(1)), room);
  }
}

Strings chunk_seeds() {
  using std::operator""s;
  return {"\0\1ab\xe0\1\1"s, "\1\1\0\0\0\x10z"s, "\2\0\0\0\0\0\0\0\1\0\0\0\1\0\0\0\1z"s,
          "\4sixteen bytes and more"};
}

void parse_slice(std::string_view text) {
  static_cast<void>(apply_slice(Layout::strided({4, 1, 6, 5}, {30, 0, -5, 1}), text));
  static_cast<void>(apply_slice(Layout::contiguous({0, std::int64_t{1} << 62}), text));
}

void parse_shapes(std::string_view text) {
  verdict_of([&] { static_cast<void>(parse_dtype(text)); });
  verdict_of([&] { static_cast<void>(resolve_shape(parse_integers(text), 24)); });
  verdict_of([&] { static_cast<void>(Layout::contiguous(parse_integers(text))); });
  ExtentBindings bindings;
  static_cast<void>(ShapePattern(split_shape(text)).misfit({2, 3, 4}, "fuzz", bindings));
}

void parse_map(std::string_view text) {
  static const TensorFile model = open(data_path("match/model.safetensors"));
  const TensorMap map = TensorMap::parse(text);
  if (TensorMap::parse(map.json()).rules != map.rules) {
    throw std::logic_error("the map changes when it is saved: " + map.json());
  }
  for (const NamedTensors::Entry& entry : apply_map(map, model.tensors)) {
    if (entry.tensor.element_count() <= 4096) {
      static_cast<void>(statistics(entry.tensor));
    }
  }
}

Strings map_seeds() {
  return {R"json({"version": 1, "comment": "a port", "rules": [
    {"from": "embed", "to": "e", "ops": "F.pad(x, (0, 0, 0, 4))"},
    {"from": ["h.{n}.k", "h.{n}.v"], "to": "b.{n}.kv", "ops": "torch.cat(x).t()[1:]"},
    {"from": "h.{n}.norm", "to": "b.{n}.{{n}}", "ops": "1 - x.to(torch.float16) / 8"},
    {"from": "pooler.{rest}", "to": null}, {"from": null, "to": "new"}]})json"};
}

void parse_part(std::string_view text) {
  static TemporaryFolder folder;
  const Strings paths{folder.write("part.json", text)};
  write_collected_text({Style{}, [](std::string_view /*text*/) {}}, collect_parts(paths));
}

Strings part_seeds() {
  return {R"({"ok": true, "checked": 1, "failures": [], "skipped": [], "notes": ["n"],
    "part": {"index": 0, "count": 1, "command": "check", "run": "0", "withholds_pass": false,
    "places": []}})",
          R"({"ok": false, "tensors": [{"name": "a.b", "status": "values", "ok": false,
    "elements": 4, "mismatches": 1, "max_abs": 3.5}], "coverage": {"expected": 1, "actual": 1},
    "prefixes": [], "advice": null, "part": {"index": 0, "count": 1, "command": "diff", "run": "0",
    "withholds_pass": false, "places": [[0, "0"]], "sorted_depth": 1, "rtol": 0.0,
    "expected": {"compared": 4, "elements": 4}, "actual": {"compared": 4, "elements": 4},
    "compared_under_advice": 4, "is_hopeless": false, "ignore_dtype": false, "has_map": false,
    "has_failing_values": true, "rounding_explains": false, "atol": {"least": 3.5, "most": -1},
    "max_rel_rmse": {"least": 1.5, "most": -1}}})",
          R"({"errors": [{"file": "a", "name": null, "message": "m"}],
    "skipped": [{"path": "p", "name": "n", "reason": "r", "numbers": true}]})"};
}

/// A glob on the first line, and a name on each of the others.
void parse_glob(std::string_view text) {
  const Strings lines = lines_of(text.substr(0, 256));
  if (lines.empty()) {
    return;
  }
  const std::vector<std::size_t> indexed = match_globs(std::span(lines).first(1), lines).front();
  for (std::size_t place = 0; place < lines.size(); ++place) {
    if (glob_matches(lines[0], lines[place]) != std::ranges::binary_search(indexed, place)) {
      throw std::logic_error("the index of globs disagrees on " + lines[place]);
    }
  }
}

/// As an operand, a redirect and a server's listing. Nothing is fetched.
void parse_url(std::string_view text) {
  static const Url base = Url::of_web("https://example.com/a/b?c").value();
  static_cast<void>(base.followed(text));
  static_cast<void>(url_decoded(element_text(text, "Key")));
  if (const std::string key = key_of_path(std::string(text)); is_web_url(key)) {
    static_cast<void>(url_of_web_key(key).origin());
  }
}

}  // namespace

std::span<const FuzzTarget> fuzz_targets() {
  static const std::vector<FuzzTarget> targets{
      file_target("npy", {".npy"}),
      file_target("npz", {".npz"}),
      file_target("safetensors", {".safetensors"}),
      file_target("pytorch", {".pt", ".pth", ".ckpt", ".pkl"}),
      file_target("pt2", {".pt2"}),
      file_target("package", {"package.pt"}),
      file_target("joblib", {".joblib"}),
      file_target("flax", {".msgpack"}),
      file_target("gguf", {".gguf"}),
      file_target("arrow", {".arrow", ".feather"}),
      file_target("onnx", {"external/model.onnx", ".onnx", ".pb"}),
      file_target("burn", {".bpk", ".mpk", ".mpk.gz"}),
      file_target("quantised", {"gptq_act_order/model.safetensors", "4bit/model.safetensors",
                                "packed/model.safetensors", "fp4/model.safetensors"}),
      file_target("quantised_onnx", {"onnx_4bit/model.onnx", "blocks/model.onnx"}),
      file_target("quantised_config", {"compressed_packed/config.json"}),
      file_target("hdf5", {"classic.h5", ".h5", ".keras"}),
      file_target("distributed", {"/.metadata"}),
      file_target("zarr_2", {".zarray"}),
      file_target("zarr_3", {"/zarr.json"}),
      file_target("zarr_shard", {"/c.0.0", "/c.1.0"}),
      file_target("zarr_zip", {"kinds_2.zip", "kinds_3.zip"}),
      {"chunk", parse_chunk, chunk_seeds},
      file_target("shards", {".index.json"}),
      file_target("json", {".json", ".jsonl", ".json.gz"}),
      file_target("text", {".csv", ".tsv", ".txt"}),
      {"events",
       [](std::string_view bytes) {
         static_cast<void>(steps_of_logged_nans(memory_source(std::string(bytes))));
       },
       [] { return contents_ending_in({".tfevents.1.host"}); }},
      {"print", parse_print, print_seeds},
      {"pickle", parse_pickle, pickles_of_fixtures},
      {"ops", parse_ops, ops_seeds},
      {"python", parse_python, python_seeds},
      {"program", plan_program, program_seeds},
      {"slice", parse_slice,
       [] {
         return Strings{"0, :4, ::-1", "[..., None, 1:-1:2]", "-1, 0"};
       }},
      {"shape", parse_shapes,
       [] {
         return Strings{"2x3x4", "torch.Size([2, -1])", "(B, *, ...)", "(5,)", "torch.float32"};
       }},
      {"spec", [](std::string_view text) { static_cast<void>(parse_spec(text)); },
       [] { return contents_ending_in({".spec.json"}); }},
      {"map", parse_map, map_seeds},
      {"part", parse_part, part_seeds},
      {"glob", parse_glob,
       [] {
         return Strings{"h.{0..6..2}.{q,k}*[a-c]?\\*\nh.2.k.b1*\nh.3.q", "*.bias\na.bias"};
       }},
      {"url", parse_url,
       [] {
         return Strings{"https://me:word@[::1]:8080/a%20b/../c.npy?sig=1#x", "../d?e",
                        "hf://org/model@main/a", "<Key>a&amp;b&#x41;</Key>"};
       }},
  };
  return targets;
}

Verdict verdict_of(const std::function<void()>& parse) {
  try {
    parse();
    return Verdict::Accepted;
  } catch (const Error&) {
    return Verdict::Refused;
  }
}

}  // namespace tenspect::test
