// The tensors of a computation, by the uids with which a caller binds them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "graph/tensor.h"

namespace hone::impl {

// A constant is given once, and kernels read it in a packed form of their own.
enum class Role { input, output, constant };

struct TensorEntry {
  int64_t uid;
  std::string name;
  Role role;
  Tensor tensor;
  int64_t in_place_of = 0;  // The uid of an input whose memory this output may take, or 0.
};

// By rising uid.
using TensorTable = std::vector<TensorEntry>;

// Null if the table has no such tensor.
inline const TensorEntry* find_tensor(const TensorTable& table, int64_t uid) {
  const auto found = std::ranges::find(table, uid, &TensorEntry::uid);
  return found == table.end() ? nullptr : &*found;
}

// A value for every uid, which is T{} until it is set. References to values stay valid.
template <class T>
class UidMap {
 public:
  T& operator[](int64_t uid) { return is_small(uid) ? small_[uid] : large_[uid]; }

  const T& operator[](int64_t uid) const {
    if (is_small(uid)) return small_[uid];
    const auto found = large_.find(uid);
    return found == large_.end() ? unset_ : found->second;
  }

 private:
  // Small uids lie in an array, so that executing a single layer allocates nothing.
  static constexpr int64_t kSmall = 13;
  static bool is_small(int64_t uid) { return uid >= 0 && uid < kSmall; }

  std::array<T, kSmall> small_{};
  std::map<int64_t, T> large_;
  T unset_{};
};

}  // namespace hone::impl
