#include "tools/formats/gzip.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/fail.h"

namespace hone::impl {

std::string gunzipped(std::string contents) {
  constexpr size_t kMostBytes = size_t{1} << 31;
  // Real recordings compress by a factor of 10 to 50, and a decompression bomb by about 1000.
  constexpr size_t kMostRatio = 250, kHarmlessBytes = 16 << 20;
  constexpr int kGzipOnly = 16 + MAX_WBITS;
  if (!contents.starts_with("\x1F\x8B")) return contents;
  if (contents.size() > kMostBytes) invalid("it holds more than 2 GiB");
  z_stream stream{};
  if (inflateInit2(&stream, kGzipOnly) != Z_OK) fail(Status::out_of_memory, "zlib could not start");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(contents.data());
  stream.avail_in = contents.size();
  std::string plain;
  std::array<char, 1 << 16> piece{};
  for (int state = Z_OK; state != Z_STREAM_END || stream.avail_in > 0;) {
    if (state == Z_STREAM_END) inflateReset(&stream);  // A file may have several members.
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    state = inflate(&stream, Z_NO_FLUSH);
    if (state != Z_OK && state != Z_STREAM_END)
      invalid("the gzip data is damaged: {}", stream.msg != nullptr ? stream.msg : "it is cut short");
    plain.append(piece.data(), piece.size() - stream.avail_out);
    if (plain.size() > kMostBytes) invalid("it unpacks to more than 2 GiB");
    if (plain.size() > std::max(kHarmlessBytes, kMostRatio * (contents.size() - stream.avail_in)))
      invalid("it unpacks to more than {} times its size, the limit; if that is right, unpack it first", kMostRatio);
  }
  return plain;
}

}  // namespace hone::impl
