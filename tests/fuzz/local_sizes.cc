// Tables of local work sizes.
#include "store/local_size_file.h"
#include "target.h"

void hone::impl::fuzz(std::string_view input) {
  unless_refused([&] { return is_local_size_file(input); });
  const auto sizes = unless_refused([&] { return read_local_sizes(input); });
  if (!sizes) return;
  for (const bool with_header : {false, true}) {
    const std::string written = write_local_sizes(*sizes, with_header);
    require(read_local_sizes(written) == *sizes, "a written table reads back");
    require(written.empty() || is_local_size_file(written), "a written table is known for one");
  }
}
