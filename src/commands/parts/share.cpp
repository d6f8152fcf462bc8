#include "commands/parts/share.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <queue>
#include <utility>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/wide.hpp"
#include "io/codecs/crc.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/parallel.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

/// Enough to tell two checkpoints of one model apart, at one request each where they are remote.
constexpr std::int64_t kIdentifyingTensors = 8;
constexpr std::int64_t kIdentifyingElements = 256;

/// Damage is left to the part that reads the tensor.
std::string first_values_of(const Tensor& tensor) {
  if (tensor.element_count() == 0 || !tensor.unreadable_reason().empty()) {
    return {};
  }
  const Box box = row_major_tiling(tensor.shape(), kIdentifyingElements)[0];
  std::string bytes(box.element_count() * unpacked_width(tensor.dtype()), '\0');
  try {
    read_box(tensor, box, reinterpret_cast<std::byte*>(bytes.data()));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::System || error.kind() == ErrorKind::Cancelled) {
      throw;
    }
    return {};
  }
  return bytes;
}

}  // namespace

Part parse_part(std::string_view text) {
  const std::size_t slash = std::min(text.find('/'), text.size());
  const std::optional<std::int64_t> index = to_integer(trimmed(text.substr(0, slash)));
  const std::optional<std::int64_t> count =
      to_integer(trimmed(text.substr(std::min(slash + 1, text.size()))));
  if (!index || !count || *count < 1) {
    fail(ErrorKind::BadUsage, "a part is I/N, such as 0/4, not '{}'", excerpt(text));
  }
  if (*index < 0 || *index >= *count) {
    fail(ErrorKind::BadUsage, "there is no part {0}/{1}: they count from 0/{1} to {2}/{1}", *index,
         *count, *count - 1);
  }
  return {*index, *count};
}

Share::Share(Part part, std::string_view job) : part_(part) { add_to_fingerprint(job); }

std::vector<bool> Share::divide(std::span<const std::int64_t> work_bytes) const {
  std::vector<std::size_t> largest_first(work_bytes.size());
  std::iota(largest_first.begin(), largest_first.end(), std::size_t{0});
  std::stable_sort(largest_first.begin(), largest_first.end(),
                   [&](std::size_t a, std::size_t b) { return work_bytes[a] > work_bytes[b]; });
  using BytesAndIndex = std::pair<Wide, std::int64_t>;
  std::priority_queue<BytesAndIndex, std::vector<BytesAndIndex>, std::greater<>> loads;
  for (std::int64_t i = 0; i < std::min(part_.count, std::ssize(work_bytes)); ++i) {
    loads.emplace(0, i);
  }
  std::vector<bool> is_mine(work_bytes.size(), is_first());
  for (const std::size_t piece : largest_first) {
    if (work_bytes[piece] > 0) {
      const auto [bytes, index] = loads.top();
      loads.pop();
      loads.emplace(bytes + static_cast<Wide>(work_bytes[piece]), index);
      is_mine[piece] = index == part_.index;
    }
  }
  return is_mine;
}

void Share::identify(const NamedTensors& tensors) {
  std::vector<const Tensor*> all;
  for (const NamedTensors::Entry& entry : tensors) {
    add_to_fingerprint(fmt::format("{} {} {}\n", entry.id, entry.tensor.dtype_name(),
                                   fmt::join(entry.tensor.shape(), ",")));
    all.push_back(&entry.tensor);
  }
  std::vector<std::string> samples(std::min(kIdentifyingTensors, std::ssize(all)));
  parallel_for(std::ssize(samples), [&](std::int64_t i) {
    samples[i] = first_values_of(*all[i * std::ssize(all) / std::ssize(samples)]);
  });
  add_to_fingerprint(joined(samples, ""));
}

void Share::list(const std::string& file, const std::string& name) {
  listed_.try_emplace({name, file}, std::ssize(listed_));
}

void Share::rank_errors(std::span<const Error> errors) {
  for (const Error& error : errors.subspan(error_ranks_.size())) {
    auto found = listed_.find({error.name(), error.file()});
    if (found == listed_.end()) {
      // The file at fault may be another than the tensor's own, such as a chunk.
      found = listed_.lower_bound({error.name(), ""});
    }
    error_ranks_.push_back(stage_start_ + (found == listed_.end() ? 0 : found->second));
  }
  stage_start_ += std::ssize(listed_) + 1;
}

std::string Share::fingerprint() const { return fmt::format("{:08x}", crc_); }

void Share::add_to_fingerprint(std::string_view text) { crc_ = crc32_of(bytes_of(text), crc_); }

}  // namespace tenspect
