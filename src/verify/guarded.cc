#include "verify/guarded.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>

#include "base/integers.h"
#include "engine/memory_kernels.h"

namespace hone::impl {
namespace {

constexpr int64_t kBytesPerTask = 1 << 18, kChecksumWord = sizeof(uint64_t);

}  // namespace

HostBytes::HostBytes(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  void* memory = nullptr;
  if (posix_memalign(&memory, bytes >= kHugePage ? kHugePage : alignof(std::max_align_t), std::max<size_t>(bytes, 1)) !=
      0)
    throw std::bad_alloc();
  memory_.reset(static_cast<std::byte*>(memory));
  if (bytes >= kHugePage) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

HostView::HostView(const Device& device, Address address, size_t bytes, Contents contents)
    : device_(&device), address_(address), bytes_(bytes) {
  if (device.shares_host_memory()) return;
  copy_ = HostBytes(bytes);
  if (contents == read) device.download(copy_.data(), address, bytes);
}

void HostView::commit() const {
  if (copy_.data() != nullptr) device_->upload(address_, copy_.data(), bytes_);
}

void fill_bytes(std::byte* data, size_t bytes, std::byte value, const Device& device) {
  device.host_parallel(ceil_div(int64_t(bytes), kBytesPerTask), [&](int64_t i) {
    const Range piece = block_of(int64_t(bytes), kBytesPerTask, i);
    std::memset(data + piece.begin, std::to_integer<int>(value), piece.size());
  });
}

uint64_t checksum_of(const std::byte* data, size_t bytes, const Device& device) {
  const int64_t words = int64_t(bytes) / kChecksumWord, words_per_task = kBytesPerTask / kChecksumWord;
  std::atomic<uint64_t> total = 0;
  device.host_parallel(ceil_div(words, words_per_task), [&](int64_t task) {
    const Range piece = block_of(words, words_per_task, task);
    uint64_t sum = 0;
    for (int64_t i = piece.begin; i < piece.end; ++i) {
      uint64_t word = 0;
      std::memcpy(&word, data + i * kChecksumWord, sizeof word);
      sum += checksum_term(word, i);
    }
    total += sum;
  });
  for (int64_t i = 0; i < int64_t(bytes) % kChecksumWord; ++i)
    total += checksum_term(std::to_integer<uint64_t>(data[words * kChecksumWord + i]), words + i);
  return total;
}

Guarded::Guarded(const Device& device, size_t capacity, size_t misalignment)
    : device_(&device),
      buffer_(device, capacity + misalignment + 2 * kGuard),
      start_(kGuard + misalignment),
      capacity_(capacity),
      size_(capacity) {}

void Guarded::reset(size_t size, std::byte poison) {
  size_ = size;
  poison_ = poison;
  const size_t bytes = start_ + size + kGuard;
  if (const MemoryKernels* kernels = memory_kernels_for(*device_, bytes)) {
    kernels->fill({buffer_.data()}, bytes, poison);
    return device_->synchronize();
  }
  const HostView all(*device_, {buffer_.data()}, bytes, HostView::unread);
  fill_bytes(all.data(), bytes, poison, *device_);
  all.commit();
}

uint64_t Guarded::assign(std::byte poison, const std::function<void(std::byte*)>& write) {
  size_ = capacity_;
  poison_ = poison;
  const HostView all(*device_, {buffer_.data()}, buffer_.size(), HostView::unread);
  fill_bytes(all.data(), buffer_.size(), poison, *device_);
  write(all.data() + start_);
  all.commit();
  const size_t before = start_ % kChecksumWord;
  return checksum_of(all.data() + start_ - before, before + size_, *device_);
}

void Guarded::copy_from(const Guarded& other) const {
  if (const MemoryKernels* kernels = memory_kernels_for(*device_, size_)) {
    kernels->copy(address(), other.address(), size_);
    return device_->synchronize();
  }
  device_->upload(address(), other.view().data(), size_);
}

bool Guarded::guards_intact() const {
  const auto intact = [&](size_t offset, size_t bytes) {
    const HostView guard(*device_, {buffer_.data(), offset}, bytes);
    return *guard.data() == poison_ && std::memcmp(guard.data(), guard.data() + 1, bytes - 1) == 0;
  };
  return intact(0, start_) && intact(start_ + size_, kGuard);
}

// It starts at a whole word, and so may take in a little of the guard.
uint64_t Guarded::checksum() const {
  const size_t before = start_ % kChecksumWord, bytes = before + size_;
  const Address from{buffer_.data(), start_ - before};
  if (const MemoryKernels* kernels = memory_kernels_for(*device_, bytes)) return kernels->checksum(from, bytes);
  return checksum_of(HostView(*device_, from, bytes).data(), bytes, *device_);
}

}  // namespace hone::impl
