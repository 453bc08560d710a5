#include "verify/guarded.h"

#include <atomic>
#include <cstring>

#include "base/integers.h"

namespace hone::impl {
namespace {

constexpr int64_t kBytesPerTask = 1 << 18;

}  // namespace

HostView::HostView(const Device& device, Address address, size_t bytes, Contents contents)
    : device_(&device), address_(address), copy_(device.shares_host_memory() ? 0 : bytes), data_(copy_.data()) {
  if (device.shares_host_memory()) {
    data_ = address.pointer();
  } else if (contents == read) {
    device.download(data_, address, bytes);
  }
}

void HostView::commit() const {
  if (!copy_.empty()) device_->upload(address_, data_, copy_.size());
}

void fill_bytes(std::byte* data, size_t bytes, std::byte value, const Device& device) {
  device.host_parallel(ceil_div(int64_t(bytes), kBytesPerTask), [&](int64_t i) {
    const Range piece = block_of(int64_t(bytes), kBytesPerTask, i);
    std::memset(data + piece.begin, std::to_integer<int>(value), piece.size());
  });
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
  const HostView all(*device_, {buffer_.data()}, bytes, HostView::unread);
  fill_bytes(all.data(), bytes, poison, *device_);
  all.commit();
}

bool Guarded::guards_intact() const {
  const auto intact = [&](size_t offset, size_t bytes) {
    const HostView guard(*device_, {buffer_.data(), offset}, bytes);
    return *guard.data() == poison_ && std::memcmp(guard.data(), guard.data() + 1, bytes - 1) == 0;
  };
  return intact(0, start_) && intact(start_ + size_, kGuard);
}

uint64_t Guarded::checksum() const {
  const HostView contents = view();
  std::atomic<uint64_t> total = 0;
  device_->host_parallel(ceil_div(int64_t(size_), kBytesPerTask), [&](int64_t i) {
    uint64_t sum = 0, sum_of_sums = 0;  // Fletcher's two sums, so that values which trade places are noticed too.
    const Range piece = block_of(int64_t(size_), kBytesPerTask, i);
    const std::byte *at = contents.data() + piece.begin, *end = contents.data() + piece.end;
    for (uint64_t word = 0; at + sizeof word <= end; at += sizeof word) {
      std::memcpy(&word, at, sizeof word);
      sum_of_sums += sum += word ^ word >> 31U;
    }
    for (; at < end; ++at) sum_of_sums += sum += std::to_integer<uint64_t>(*at);
    total += (sum + sum_of_sums * 0x9E3779B97F4A7C16U) * uint64_t(2 * i + 1);
  });
  return total;
}

}  // namespace hone::impl
