#include "io/joined_source.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace tenspect {
namespace {

class JoinedSource final : public Source {
 public:
  explicit JoinedSource(std::vector<ByteRange> ranges) : ranges_(std::move(ranges)) {
    for (const ByteRange& range : ranges_) {
      starts_.push_back(starts_.back() + range.size_bytes);
    }
  }

  [[nodiscard]] std::int64_t size_bytes() const override { return starts_.back(); }
  [[nodiscard]] Access access() const override { return ranges_.front().source->access(); }

  void prefetch(std::int64_t offset_bytes, std::int64_t size_bytes, ReadPlan& plan) const override {
    for_each_piece(offset_bytes, size_bytes, [&](const ByteRange& piece) { piece.prefetch(plan); });
  }

 private:
  template <class Visit>
  void for_each_piece(std::int64_t offset_bytes, std::int64_t size_bytes, Visit visit) const {
    std::size_t i = std::ranges::upper_bound(starts_, offset_bytes) - starts_.begin() - 1;
    for (; size_bytes > 0 && i < ranges_.size(); ++i) {
      const std::int64_t taken_bytes = std::min(size_bytes, starts_[i + 1] - offset_bytes);
      visit(ByteRange{ranges_[i].source, ranges_[i].offset_bytes + offset_bytes - starts_[i],
                      taken_bytes});
      offset_bytes += taken_bytes;
      size_bytes -= taken_bytes;
    }
  }

  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    for_each_piece(offset_bytes, std::ssize(out), [&](const ByteRange& piece) {
      piece.source->read(piece.offset_bytes, out.first(piece.size_bytes));
      out = out.subspan(piece.size_bytes);
    });
  }

  std::vector<ByteRange> ranges_;
  /// Of each range, and then the end.
  std::vector<std::int64_t> starts_{0};
};

}  // namespace

SourcePtr joined_source(std::vector<ByteRange> ranges) {
  return std::make_shared<JoinedSource>(std::move(ranges));
}

}  // namespace tenspect
