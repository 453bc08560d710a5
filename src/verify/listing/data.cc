#include "verify/listing/data.h"

#include <cmath>
#include <cstring>

#include "verify/crc.h"

namespace hone::impl::listing {
namespace {

// The sequence of glibc's rand(), without its global state: an additive generator with lags 3 and 31.
class GlibcRandom {
 public:
  explicit GlibcRandom(uint32_t seed) {
    state_[0] = seed;
    for (size_t i = 1; i < state_.size(); ++i) state_[i] = uint32_t(uint64_t{16807} * state_[i - 1] % INT32_MAX);
    for (int i = 0; i < 310; ++i) next();
  }

  uint32_t next() {
    const uint32_t sum = state_[front_] += state_[back_];
    front_ = front_ + 1 == state_.size() ? 0 : front_ + 1;
    back_ = back_ + 1 == state_.size() ? 0 : back_ + 1;
    return sum >> 1U;
  }

 private:
  std::array<uint32_t, 31> state_{};
  size_t front_ = 3, back_ = 0;
};

double amplitude(const Problem& p, Type type) {
  if (bits(type) != 16) return bits(type) <= 8 ? 2 : 8;
  return p.is_conv() && p.conv.rank == 3 ? 4 : p.acc == Type::f16 ? 3 : 5;
}

}  // namespace

std::vector<std::byte> make_input(const Problem& problem, int64_t id, Fill fill) {
  const Tensor tensor = tensor_of(problem, id);
  std::vector<std::byte> data(tensor.bytes());
  GlibcRandom random(2019 * (id == uid::a ? 1 : id == uid::b ? 17 : 39));
  const double reach = amplitude(problem, tensor.type);
  const int64_t parts = info(tensor.type).parts, channels = tensor.channels();
  for (int64_t row = 0; row < tensor.elements() / channels; ++row) {
    int64_t start = 0, rest = row;
    for (int i = Tensor::kRow; i >= 0; rest /= tensor.dims[i--].extent)
      start += rest % tensor.dims[i].extent * tensor.dims[i].stride;
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t part = 0, at = (start + tensor.channel_offset(channel)) * parts; part < parts; ++part) {
        const double value = -reach + 2 * reach * (random.next() / double(INT32_MAX));
        store_part(tensor.type, data.data(), at + part,
                   double(fill == Fill::round ? std::llround(value) : int64_t(value)));
      }
    }
  }
  return data;
}

uint32_t hash_bytes(const Tensor& tensor, const void* data) {
  return crc32_of(data, tensor.span() * bits(tensor.type) / 8);
}

uint32_t hash_values(const Tensor& tensor, const std::byte* data) {
  if (info(tensor.type).part != Type::tf32 || tensor.bytes() == 0) return hash_bytes(tensor, data);
  // CUTLASS rounds to tf32 by adding half a unit, and leaves the low bits as they then are.
  std::vector<uint32_t> words(tensor.bytes() / sizeof(uint32_t));
  std::memcpy(words.data(), data, tensor.bytes());
  for (uint32_t& word : words) word += 0x1000;
  return hash_bytes(tensor, words.data());
}

}  // namespace hone::impl::listing
