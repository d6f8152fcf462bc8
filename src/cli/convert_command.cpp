#include "base/fail.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/progress_bar.hpp"
#include "commands/convert.hpp"
#include "report/convert_report.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

ExitCode run_convert(const Arguments& arguments, Console& console) {
  std::optional<std::string> output = arguments.text("--output");
  if (arguments.operands().empty() || !output) {
    fail(ErrorKind::BadUsage,
         "convert needs an input and an output, as in: tenspect convert in.pt -o out.safetensors");
  }
  std::optional<std::int64_t> max_shard_bytes;
  if (const std::optional<std::string> size = arguments.text("--max-shard-size")) {
    max_shard_bytes = parse_shard_size(*size);
    output = sharded_model_path(*output);
  }
  const std::optional<std::string> map_path = arguments.text("--map");
  const Conversion conversion = with_progress_bar([&] {
    return plan_conversion({arguments.operands(), open_options(arguments), selection_of(arguments),
                            *output, parse_cast_rules(arguments.all("--cast")),
                            arguments.all("--rename"), max_shard_bytes,
                            map_path ? std::optional(TensorMap::read(*map_path)) : std::nullopt,
                            arguments.all("--map")});
  });
  console.notes(conversion.notes);
  console.skipped(conversion.skipped);
  {
    expect_work(conversion.size_bytes);
    const ProgressBar bar;
    if (conversion.shards) {
      save_shards(*conversion.shards, conversion.metadata);
    } else {
      save(*output, conversion.tensors, conversion.metadata);
    }
  }
  if (console.wants_json()) {
    JsonWriter json = console.json();
    write_conversion_json(json, conversion, *output);
  }
  if (console.wants_text()) {
    write_conversion_text(console.text(), conversion, *output);
  }
  return ExitCode::Fine;
}

}  // namespace

Command convert_command() {
  return {"convert",
          "Write tensors in another format, dtype or naming",
          "OPERAND... -o FILE",
          {"tenspect convert model.pt -o model.safetensors --cast bf16",
           R"(tenspect convert model.gguf -o model.npz --cast f32 --rename '^blk\.=layers.')",
           "tenspect convert model -o port --map port.map.json --max-shard-size 5GB",
           "tenspect convert dump.bin --raw f32:-1,3 -o points.npy"},
          {kOutputFlag,
           kCastFlag,
           kRenameFlag,
           {"--map", "FILE", "Apply these rules first, as diff --match --write-map saves them"},
           {"--max-shard-size", "SIZE",
            "Write numbered shards of at most this size, such as 5GB, and their index"},
           kOnlyFlag,
           kExcludeFlag},
          run_convert};
}

}  // namespace tenspect
