// A product on tensor cores. A block streams lines of A and B, DEPTH terms each, through STAGES buffers of shared
// memory, and each warp sums WARP_ROWS by WARP_COLUMNS. Counted in bytes, the fragments of all types lie alike.
constexpr int kChunk = 16 / sizeof(A_TYPE);  // A chunk is the elements in 16 bytes.
constexpr int kLine = DEPTH * sizeof(A_TYPE), kSlices = kLine / 32, kBuffer = (TILE_ROWS + TILE_COLUMNS) * kLine;

// What an operand's chunks hold: terms that must be gathered one by one, adjacent terms, or one term of adjacent lines.
enum Chunks { kGathered, kOfTerms, kOfLines };

// An operand's part of a buffer. With chunks of lines, it is blocks of up to 64 lines, each with a row for each term.
template <int kLines, Chunks kChunks>
struct Lines {
  static constexpr int kRow = kChunks != kOfLines ? kLine : kLines < 64 ? 2 * kLines : 128, kAcross = kRow / 2;

  static uint place_of(int line, int term) {
    return swizzled<kRow>(kChunks == kOfLines ? (line / kAcross * DEPTH + term) * kRow + line % kAcross * 2
                                              : line * kRow + term * sizeof(A_TYPE));
  }

  // `find(line, tap, channel, at)` says whether an element exists, and sets `at` to its place. Neighbouring threads
  // fetch what is adjacent in memory.
  template <bool kAlongSum, class T, class Find>
  static void fetch(const T* from, uint to, Index first, Index end, Find find) {
    constexpr int kCount = kLines * kLine / 16, kOfALine = kLine / 16, kOfATerm = kLines / 8;
    UNROLLED for (int share = 0; share < (kCount + ITEMS - 1) / ITEMS; ++share) {
      const uint i = LANE + share * ITEMS;
      if (kCount % ITEMS != 0 && i >= kCount) break;
      const int line = kChunks == kOfLines ? i % kOfATerm * 8 : kAlongSum ? i / kOfALine : i % kLines;
      const int start = kChunks == kOfLines ? i / kOfATerm : (kAlongSum ? i % kOfALine : i / kLines) * kChunk;
      const auto locate = [&](Index term, Index& at) {
        const Index tap = (Unsigned)(CHANNELS % DEPTH == 0 ? first : term) / CHANNELS;
        return find(line, tap, term - tap * CHANNELS, at) & (RUN % DEPTH == 0 && TERMS % DEPTH == 0 || term < end);
      };
      Index at = 0;
      if constexpr (kChunks != kGathered) {
        const bool present = locate(first + start, at);
        copy_async(to + place_of(line, start), from + (present ? at : 0), present);
      } else {
        uint words[4] = {};
        UNROLLED for (int element = 0; element < kChunk; ++element) {
          if (locate(first + start + element, at))
            words[element * 4 / kChunk] |= (uint)((const BITS*)from)[at] << (element * 128 / kChunk % 32);
        }
        store_shared(to + place_of(line, start), words);
      }
    }
  }

  // Where a lane points to load 16 lines from `line` on. The four words are the first eight lines and the second, of
  // the first chunk of terms and then of the second.
  static uint start_of_fragment(int line, int lane) {
    return kChunks == kOfLines ? place_of(line + lane / 8 % 2 * 8, lane / 16 * 8 + lane % 8)
                               : place_of(line + lane % 16, lane / 16 * kChunk);
  }

  // The fragment that lies `line` lines and `slice` times 32 bytes of terms beyond that.
  static void load_fragment(uint (&words)[4], uint lines, uint start, int line, int slice) {
    if constexpr (kChunks == kOfLines) {
      load_transposed_matrices(words, lines + (start ^ 2 * line) + slice * 16 * kRow);
    } else {
      load_matrices(words, lines + (start ^ 32 * slice) + line * kRow);
    }
    UNROLLED for (int i = 0; i < 4 && sizeof(A_TYPE) == 4; ++i) words[i] = rounded_to_tf32(words[i]);
  }
};

using ALines = Lines<TILE_ROWS, A_CHUNKS>;
using BLines = Lines<TILE_COLUMNS, B_CHUNKS>;

// Four lanes each have two columns of four tiles. Afterwards each has the eight columns of one.
INLINE void trade_columns(Sums& values, int lane) {
  UNROLLED for (int distance = 1; distance <= 2; distance *= 2) {
    const bool upper = (lane & distance) != 0;
    UNROLLED for (int v = 0; v < WIDTH; ++v) {
      if ((v & 2 * distance) != 0) continue;
      Sum &low = values.lanes[v], &high = values.lanes[v + 2 * distance];
      const Sum traded = __shfl_xor_sync(~0U, upper ? low : high, distance);
      low = upper ? traded : low;
      high = upper ? high : traded;
    }
  }
}

STAGE {
  OPEN_TENSORS;
  const int lane = LANE % 32, warp = LANE / 32;
  const int down = warp / (TILE_COLUMNS / WARP_COLUMNS) * WARP_ROWS,
            across = warp % (TILE_COLUMNS / WARP_COLUMNS) * WARP_COLUMNS;
  const Tile tile = tile_at(blockIdx.x);
  const Index row = tile.row, column = tile.column, z = tile.z, begin = FIRST_TERM(z), end = END_TERM(z);
  const auto a_lines = [start = shared_start()](int buffer) { return start + buffer * kBuffer; };
  const auto b_lines = [&](int buffer) { return a_lines(buffer) + TILE_ROWS * kLine; };

  const auto find_a = [&](int line, Index tap, Index channel, Index& at) {
    at = A_AT(z, row + line, tap) + channel * A_CHANNEL;
    return (ROWS % TILE_ROWS == 0 || row + line < ROWS) & A_INSIDE(z, row + line, tap);
  };
  const auto find_b = [&](int line, Index tap, Index channel, Index& at) {
    at = B_AT(z, 0, tap) + channel * B_CHANNEL + B_COLUMN(column + line);
    return COLUMNS % TILE_COLUMNS == 0 || column + line < COLUMNS;
  };
  const auto fetch_step = [&](Index first, int buffer) {
    if (first < end) {
      ALines::fetch<A_ALONG_SUM>(a, a_lines(buffer), first, end, find_a);
      BLines::fetch<B_ALONG_SUM>(b, b_lines(buffer), first, end, find_b);
    }
    end_group_of_copies();  // Even an empty one, so that the count of those in flight stays the same.
  };

  // The fragments of the next slice are loaded while those of this one are multiplied.
  uint a_words[2][WARP_ROWS / 16][4], b_words[2][WARP_COLUMNS / 16][4];
  const uint a_start = ALines::start_of_fragment(down, lane), b_start = BLines::start_of_fragment(across, lane);
  const auto load_slice = [&](int buffer, int slice) {
    UNROLLED for (int i = 0; i < WARP_ROWS / 16; ++i)
        ALines::load_fragment(a_words[slice % 2][i], a_lines(buffer), a_start, 16 * i, slice);
    UNROLLED for (int j = 0; j < WARP_COLUMNS / 16; ++j)
        BLines::load_fragment(b_words[slice % 2][j], b_lines(buffer), b_start, 16 * j, slice);
  };

  Sum sums[WARP_ROWS / 16][WARP_COLUMNS / 8][4] = {};
  ROLLED for (int ahead = 0; ahead < STAGES - 1; ++ahead) fetch_step(begin + ahead * DEPTH, ahead);
  wait_for_copies<STAGES - 2>();
  BARRIER();
  load_slice(0, 0);
  int buffer = 0;
  ROLLED for (Index first = begin; first < end; first += DEPTH) {
    fetch_step(first + (STAGES - 1) * DEPTH, buffer == 0 ? STAGES - 1 : buffer - 1);
    UNROLLED for (int slice = 0; slice < kSlices; ++slice) {
      if (slice == kSlices - 1) {
        wait_for_copies<STAGES - 2>();
        BARRIER();  // All see the next buffer whole, and have done with this one, which is filled next.
        buffer = buffer + 1 == STAGES ? 0 : buffer + 1;
      }
      load_slice(buffer, (slice + 1) % kSlices);
      UNROLLED for (int j = 0; j < WARP_COLUMNS / 8; ++j) {
        const uint(&words)[4] = b_words[slice % 2][j / 2];
        UNROLLED for (int i = 0; i < WARP_ROWS / 16; ++i)
            multiply_add(sums[i][j], a_words[slice % 2][i], words[j % 2], words[j % 2 + 2]);
      }
    }
  }

  UNROLLED for (int i = 0; i < WARP_ROWS / 8; ++i) {
    const Index own_row = row + down + i * 8 + lane / 4;
    UNROLLED for (int j = 0; j < WARP_COLUMNS / 32; ++j) {
      const Index own_column = column + across + j * 32 + lane % 4 * 8;
      Sums values;
      UNROLLED for (int v = 0; v < WIDTH; ++v) values.lanes[v] = sums[i / 2][j * 4 + v / 2][i % 2 * 2 + v % 2];
      trade_columns(values, lane);
      if ((ROWS % TILE_ROWS == 0 || own_row < ROWS) && (COLUMNS % TILE_COLUMNS == 0 || own_column < COLUMNS))
        finish(&out, values, D_AT(z, own_row, 0), z, own_column);
    }
  }
}
