// A name for some bytes. It guards against accidents, not against forgery.
#pragma once

#include <string>
#include <string_view>

namespace hone::impl {

constexpr size_t kDigestLength = 32;

// XXH3's 128 bits, in hexadecimal.
std::string digest_of(std::string_view bytes);

}  // namespace hone::impl
