// Files that may be gzipped.
#pragma once

#include <string>

namespace hone::impl {

// Other contents come back as they are.
std::string gunzipped(std::string contents);

}  // namespace hone::impl
