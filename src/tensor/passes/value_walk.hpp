#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/ordered_keys.hpp"
#include "runtime/parallel.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {

/// A tensor cut into boxes that are cheap to read, for a pass that needs no order among its values.
/// Each value of a broadcast view is met once. The tensor must not be empty.
class ValueWalk {
 public:
  /// Gets the unpacked elements of a box, which are aligned to their width.
  using Visit = std::function<void(const Box&, const std::byte* elements)>;

  enum class Axes : std::uint8_t {
    /// The view has the tensor's axes, in the order of its storage.
    Kept,
    /// The view has any shape.
    Any,
  };

  ValueWalk(const Tensor& tensor, Axes axes);

  /// What the boxes are of.
  [[nodiscard]] const Tensor& view() const { return view_; }
  /// With `Axes::Kept`, the tensor's axis that each of the view's is.
  [[nodiscard]] const std::vector<std::size_t>& axes() const { return axes_; }
  /// How many of the tensor's elements each of the view's stands for.
  [[nodiscard]] std::int64_t copies() const { return copies_; }

  /// Reads one box on this thread, and counts it as work done.
  void visit(const Box& box, const Visit& visit) const;
  /// One pass over all boxes, on up to `max_workers` threads.
  void visit_all(const Visit& visit, std::size_t max_workers = kAllWorkers) const;

  /// Hands `take` the keys of a box's elements, `kKeyChunk` at a time.
  template <class Key, class Take>
  void take_keys(const Box& box, const std::byte* elements, const Take& take) const {
    const auto count = static_cast<std::size_t>(box.element_count());
    const std::size_t width = unpacked_width(view_.dtype());
    alignas(64) std::array<Key, kKeyChunk> buffer;
    for (std::size_t done = 0; done < count; done += kKeyChunk) {
      const std::span keys(buffer.data(), std::min(kKeyChunk, count - done));
      Keys<Key>::of_elements(view_.dtype(), elements + done * width, keys);
      take(keys);
    }
  }

 private:
  Tensor view_;
  std::vector<std::size_t> axes_;
  std::int64_t copies_;
};

}  // namespace tenspect
