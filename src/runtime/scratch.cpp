#include "runtime/scratch.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <new>
#include <vector>

#include "runtime/worker_pool.hpp"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace tenspect {
namespace {

constexpr std::size_t kHugePageBytes = 2 << 20;
/// Workers wait for each other rather than start on more large buffers than this.
constexpr std::size_t kLargeBudgetBytes = 200 << 20;

struct Buffer {
  std::byte* data = nullptr;
  std::size_t capacity_bytes = 0;
};

bool is_large_buffer(std::size_t size_bytes) { return size_bytes >= kHugePageBytes; }

/// Buffers that are free to be used again.
class FreeBuffers {
 public:
  FreeBuffers() { buffers_.reserve(kKept + 1); }
  FreeBuffers(const FreeBuffers&) = delete;
  FreeBuffers& operator=(const FreeBuffers&) = delete;
  ~FreeBuffers() { clear(); }

  /// The latest one that fits without much waste, which is the likeliest to be in cache.
  [[nodiscard]] Buffer take(std::size_t size_bytes) {
    const auto found = std::find_if(buffers_.rbegin(), buffers_.rend(), [&](const Buffer& buffer) {
      return buffer.capacity_bytes >= size_bytes && buffer.capacity_bytes / 4 <= size_bytes;
    });
    if (found == buffers_.rend()) {
      return {};
    }
    const Buffer buffer = *found;
    buffers_.erase(std::next(found).base());
    return buffer;
  }

  void put(const Buffer& buffer) noexcept {
    buffers_.push_back(buffer);
    if (buffers_.size() > kKept) {
      release(buffers_.front());
      buffers_.erase(buffers_.begin());
    }
  }

  void clear() noexcept {
    std::for_each(buffers_.begin(), buffers_.end(), release);
    buffers_.clear();
  }

  [[nodiscard]] static Buffer allocate(std::size_t size_bytes) {
    if (!is_large_buffer(size_bytes)) {
      return {static_cast<std::byte*>(::operator new(size_bytes, kAlignment)), size_bytes};
    }
    void* const data =
        mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
      throw std::bad_alloc();
    }
    madvise(data, size_bytes, MADV_HUGEPAGE);  // A transpose touches a new page on every row.
    return {static_cast<std::byte*>(data), size_bytes};
  }

 private:
  static constexpr std::size_t kKept = 12;
  static constexpr std::align_val_t kAlignment{64};

  static void release(const Buffer& buffer) noexcept {
    ASAN_UNPOISON_MEMORY_REGION(buffer.data, buffer.capacity_bytes);
    if (is_large_buffer(buffer.capacity_bytes)) {
      munmap(buffer.data, buffer.capacity_bytes);
    } else {
      ::operator delete(buffer.data, kAlignment);
    }
  }

  std::vector<Buffer> buffers_;
};

/// Large buffers are shared among threads, under one budget.
class LargeBuffers {
 public:
  [[nodiscard]] Buffer take(std::size_t size_bytes) {
    std::unique_lock lock(mutex_);
    // A worker that holds one never waits, so some worker can always finish and give back.
    if (is_on_worker() && held_by_this_thread == 0) {
      returned_.wait(lock, [&] {
        return worker_bytes_ == 0 || worker_bytes_ + size_bytes <= kLargeBudgetBytes;
      });
    }
    Buffer buffer = free_.take(size_bytes);
    if (buffer.data == nullptr) {
      free_.clear();
      buffer = FreeBuffers::allocate(size_bytes);
    }
    ++held_by_this_thread;
    worker_bytes_ += is_on_worker() ? buffer.capacity_bytes : 0;
    return buffer;
  }

  void put(const Buffer& buffer) noexcept {
    const std::lock_guard lock(mutex_);
    --held_by_this_thread;
    worker_bytes_ -= is_on_worker() ? buffer.capacity_bytes : 0;
    free_.put(buffer);
    returned_.notify_all();
  }

 private:
  static inline thread_local int held_by_this_thread = 0;

  std::mutex mutex_;
  std::condition_variable returned_;
  FreeBuffers free_;
  std::size_t worker_bytes_ = 0;
};

LargeBuffers& large_buffers() {
  static LargeBuffers buffers;
  return buffers;
}

FreeBuffers& small_buffers() {
  thread_local FreeBuffers buffers;
  return buffers;
}

}  // namespace

Scratch::Scratch(std::size_t size_bytes) : size_bytes_(size_bytes) {
  const std::size_t wanted_bytes = std::max<std::size_t>(size_bytes, 4096);
  Buffer buffer = is_large_buffer(wanted_bytes) ? large_buffers().take(wanted_bytes)
                                                : small_buffers().take(wanted_bytes);
  if (buffer.data == nullptr) {
    buffer = FreeBuffers::allocate(wanted_bytes);
  }
  data_ = buffer.data;
  capacity_bytes_ = buffer.capacity_bytes;
  ASAN_POISON_MEMORY_REGION(data_, capacity_bytes_);
  ASAN_UNPOISON_MEMORY_REGION(data_, size_bytes_);
}

Scratch::~Scratch() {
  if (is_large_buffer(capacity_bytes_)) {
    large_buffers().put({data_, capacity_bytes_});
  } else {
    small_buffers().put({data_, capacity_bytes_});
  }
}

}  // namespace tenspect
