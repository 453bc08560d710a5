// Copies A into a dense D, with zeros where it has no element. A thread writes 16 bytes, which are WIDTH rows.
STAGE {
  OPEN_TENSORS;
  OPEN_ITEM;
  Vector<A_TYPE> chunk;
  UNROLLED for (int i = 0; i < WIDTH; ++i) chunk.lanes[i] = A_INSIDE(z, row + i, 0) ? a[A_AT(z, row + i, 0)] : 0;
  STORE_ALIGNED(chunk, out.d + D_AT(z, row, 0), 16);
}
