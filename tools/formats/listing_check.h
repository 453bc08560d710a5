// Checks engines against a listing's line, and makes a line from the reference.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/device.h"
#include "verify/listing/data.h"
#include "verify/listing/key.h"

namespace hone::impl::listing {

struct Checked {
  int64_t engines = 0;  // The exact ones that applied.
  std::string fault;    // Empty if all four hashes match.
};

Checked check_line(const Line& line, const Device& device, std::span<const Engine* const> engines);

// The readings of the line's key whose inputs have its hashes, and the fill that makes them.
struct Resolved {
  std::vector<Problem> readings;
  Fill fill = Fill::truncate;
  std::string fault;  // If there is no such reading; `readings` then holds the likeliest.
};
Resolved resolve(const Line& line, int64_t most_bytes);

Line make_line(const Problem& problem, Fill fill, const Device& device);

}  // namespace hone::impl::listing
