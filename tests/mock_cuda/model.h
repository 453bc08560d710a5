// How a kernel that was compiled for the host sees the thread that it runs as.
//
// The model has clusters, blocks and warps. Its fragments, matrix descriptors and copy engine follow the PTX manual and
// the layouts that CUTLASS declares. Each asynchronous copy or product happens as late as it may, so a missing wait
// gives a wrong result. The fences between threads and the copy engine are not checked.
#pragma once

namespace mock {

struct Index3 {
  unsigned x, y, z;
};

struct TensorMap {
  unsigned long opaque[16];
};

// Where a box starts in a tensor.
struct Corner {
  int at[4];
};

// "Swizzling Modes": the bits from 7 on, as many as number a line's chunks, are added to those from 4 on.
inline unsigned swizzled(unsigned address, unsigned line_bytes) {
  if (line_bytes == 0) return address;
  return address ^ address / 128 % (line_bytes / 16) * 16;
}

// In place of the rank of a block in its cluster.
constexpr int kOwnBlock = -1;

struct Thread {
  using Product = void(float* sums, unsigned long a, unsigned long b, bool add);

  Index3 index, block, block_size, grid_size;
  unsigned lane, shared_start;
  bool has_awaited = false;  // The kernels ahead of it in the stream.

  virtual void wait_for_block() = 0;
  // Gives each lane of the warp the `words` of all 32, one after the other.
  virtual void gather(const unsigned* own, int words, unsigned* all) = 0;
  // The 16 bytes at this address of the launch's shared memory.
  virtual unsigned* shared(unsigned address) = 0;
  // The copy happens as late as cp.async permits. A null source stands for zeros.
  virtual void copy_later(unsigned to, const void* from) = 0;
  virtual void commit_copies() = 0;
  virtual void wait_for_copies(unsigned groups_left) = 0;

  // Hopper's. A box spoils its place in shared memory at once, and arrives only when a thread waits for its barrier.
  // Stores, which count as copies, and products read shared memory as late as they may.
  virtual void make_barrier(unsigned address, int count) = 0;
  virtual void wait_for_cluster() = 0;
  virtual void arrive(int rank, unsigned barrier, int expected_bytes) = 0;
  virtual void wait_for_end(unsigned barrier, unsigned parity) = 0;
  virtual void load_box(int rank, unsigned to, unsigned barrier, const TensorMap& map, Corner corner,
                        const int* taps) = 0;
  virtual void store_box_later(unsigned from, const TensorMap& map, Corner corner) = 0;
  virtual void multiply_later(Product* product, float* sums, unsigned long a, unsigned long b, bool add) = 0;
  virtual void commit_products() = 0;
  virtual void wait_for_products(unsigned groups_left) = 0;

  virtual void require(bool condition, const char* complaint) = 0;

 protected:
  ~Thread() = default;
};

// What each compiled kernel exports. The current thread changes whenever one waits.
using Entry = void(Thread* const* current, void** arguments);
using ArgumentSizes = const unsigned long*();  // Ended by 0.

}  // namespace mock
