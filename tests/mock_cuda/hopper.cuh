// The instructions of the kernels' hopper.cuh, as the PTX manual defines them.
#define __grid_constant__
#define __cluster_dims__(...)
extern "C" const unsigned model_cluster = CLUSTER;
using mock::TensorMap;

inline int uniform(int value) { return value; }
inline bool is_elected() { return __syncwarp(), MODEL.lane == 5; }
inline void prefetch_map(const TensorMap&) {}
inline void publish_shared() {}

inline void make_barrier(unsigned barrier, int count) { MODEL.make_barrier(barrier, count); }
inline void arrive(unsigned barrier) { MODEL.arrive(mock::kOwnBlock, barrier, 0); }
inline void arrive_in_block(unsigned barrier, int block) { MODEL.arrive(block, barrier, 0); }
inline void wait_for_cluster() { MODEL.wait_for_cluster(); }
inline void arrive_expecting(unsigned barrier, int bytes) { MODEL.arrive(mock::kOwnBlock, barrier, bytes); }
inline void wait_for_end(unsigned barrier, int phase) { MODEL.wait_for_end(barrier, phase & 1); }

template <int kBlocks>
void load_box(unsigned to, unsigned barrier, const TensorMap& map, int i0, int i1, int i2, int i3) {
  for (int i = 0; i < kBlocks; ++i)
    MODEL.load_box(kBlocks == 1 ? mock::kOwnBlock : i, to, barrier, map, {i0, i1, i2, i3}, nullptr);
}

inline void load_windows(unsigned to, unsigned barrier, const TensorMap& map, int channel, int x, int y, int image,
                         unsigned short tap_x, unsigned short tap_y) {
  const int taps[]{tap_x, tap_y};
  MODEL.load_box(mock::kOwnBlock, to, barrier, map, {channel, x, y, image}, taps);
}

inline void store_box(unsigned from, const TensorMap& map, int i0, int i1, int i2, int i3) {
  MODEL.store_box_later(from, map, {i0, i1, i2, i3});
}

template <int kBoxesLeft>
void wait_for_stores() {
  MODEL.wait_for_copies(kBoxesLeft);
}

// "Matrix Descriptor Format", and the canonical layouts of "Shared Memory Matrix Layout".
inline double model_factor(unsigned long descriptor, bool transposed, int line, int term) {
  constexpr int kElement = WGMMA_TYPE[0] == 't' ? 4 : 2;
  const auto field = [&](int bit) { return unsigned(descriptor >> bit & 0x3FFF) * 16; };
  const unsigned bytes = 256 >> (descriptor >> 62), leading = field(16), stride = field(32);
  const unsigned offset = transposed
                              ? line * 2 / bytes * leading + line * 2 % bytes + term / 8 * stride + term % 8 * bytes
                              : line / 8 * stride + line % 8 * bytes + term * kElement;
  const unsigned address = mock::swizzled(field(0) + offset, bytes);
  return model_element(WGMMA_TYPE, MODEL.shared(address / 16 * 16), address % 16 / kElement);
}

// "Matrix Fragments for wgmma.mma_async.m64nNk16".
constexpr int kModelTerms = WGMMA_TYPE[0] == 't' ? 8 : 16;

inline void model_rows_times_b(float* sums, const double (&rows)[2][kModelTerms], unsigned long b, bool add) {
  for (int j = 0; j < TILE_COLUMNS / 4; ++j) {
    double both[2] = {};
    for (int term = 0; term < kModelTerms; ++term) {
      const double factor = model_factor(b, B_TRANSPOSED, j / 2 * 8 + MODEL.lane % 4 * 2 + j % 2, term);
      both[0] += rows[0][term] * factor, both[1] += rows[1][term] * factor;
    }
    for (int i = 0; i < 2; ++i) {
      float& sum = sums[j / 2 * 4 + i * 2 + j % 2];
      sum = model_truncated((add ? sum : 0) + both[i]);
    }
  }
}

inline void model_product(float* sums, unsigned long a, unsigned long b, bool add) {
  double rows[2][kModelTerms];
  for (int i = 0; i < 2 * kModelTerms; ++i)
    rows[i % 2][i / 2] = model_factor(a, A_TRANSPOSED, threadIdx.x % 128 / 32 * 16 + MODEL.lane / 4 + i % 2 * 8, i / 2);
  model_rows_times_b(sums, rows, b, add);
}

inline void begin_products() { __syncwarp(); }
inline void end_group_of_products() { MODEL.commit_products(); }
inline void receive(float (&)[TILE_COLUMNS / 2]) {}

inline void start_product(float (&sums)[TILE_COLUMNS / 2], unsigned long a, unsigned long b, bool add) {
  MODEL.multiply_later(model_product, sums, a, b, add);
}

// The four lanes of a row have a word of each of its two chunks. This product is made at once.
inline void start_product(float (&sums)[TILE_COLUMNS / 2], const unsigned (&a)[4], unsigned long b, bool add) {
  constexpr int kOfAWord = kModelTerms / 8;
  unsigned all[32][4];
  MODEL.gather(a, 4, all[0]);
  double rows[2][kModelTerms];
  for (int i = 0; i < 2 * kModelTerms; ++i) {
    const int word = i / 2 / kOfAWord;
    rows[i % 2][i / 2] =
        model_element(WGMMA_TYPE, &all[MODEL.lane / 4 * 4 + word % 4][word / 4 * 2 + i % 2], i / 2 % kOfAWord);
  }
  model_rows_times_b(sums, rows, b, add);
}

template <int kGroupsLeft>
void wait_for_products() {
  MODEL.wait_for_products(kGroupsLeft);
  __syncwarp();
}
