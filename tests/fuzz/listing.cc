// A line of a CUTLASS result listing.
#include "ops/text.h"
#include "target.h"
#include "verify/listing/key.h"

void hone::impl::fuzz(std::string_view input) {
  constexpr size_t kReadings = 3;
  listing::looks_like_line(input);
  const auto line = unless_refused([&] { return listing::parse_line(input); });
  if (!line) return;
  const auto readings = unless_refused([&] { return listing::readings_of(line->key, kReadings); });
  if (!readings) return;
  require(!readings->empty(), "a key that is not refused has a reading");
  const listing::Line written{listing::key_of(readings->front()), line->hashes};
  const listing::Line again = listing::parse_line(written.text());
  require_same(written.text(), again.text(), "a written line reads back");
  // A key has six digits of a scalar, so it may round one beyond the range of its type.
  if (const auto problems = unless_refused([&] { return listing::readings_of(again.key, 1); }))
    require_same(written.key.text(), listing::key_of(problems->front()).text(), "a key's first reading has that key");
}
