#include "tune/worker/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/stopwatch.h"

namespace hone::impl {

// nlohmann's arrays allocate while they are destroyed, which ends the process when memory is short. So there is none
// here, and each field is an item of its own.
std::string to_cbor(const Fields& fields) {
  std::string bytes;
  for (const std::string& field : fields)
    nlohmann::json::to_cbor(nlohmann::json::binary_t(std::vector<uint8_t>(field.begin(), field.end())), bytes);
  return bytes;
}

Fields from_cbor(std::string_view bytes) {
  std::istringstream stream{std::string(bytes)};
  try {
    Fields fields;
    while (stream.peek() != EOF) {
      const nlohmann::json field = nlohmann::json::from_cbor(stream, /*strict=*/false);
      fields.emplace_back(field.get_binary().begin(), field.get_binary().end());
    }
    return fields;
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

Channel::~Channel() { close(socket_); }

void Channel::send(const Fields& message) const {
  std::string bytes = to_cbor(message);
  const uint64_t length = bytes.size();
  bytes.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

std::optional<Fields> Channel::receive(double seconds) {
  constexpr uint64_t kLongestMessage = 1ULL << 30;
  for (const Stopwatch watch;;) {
    if (uint64_t length = 0; received_.size() >= sizeof length) {
      std::memcpy(&length, received_.data(), sizeof length);
      if (length > kLongestMessage) return Fields{};
      if (received_.size() >= sizeof length + length) {
        Fields message = from_cbor(std::string_view(received_).substr(sizeof length, length));
        received_.erase(0, sizeof length + length);
        return message;
      }
    }
    pollfd wanted{socket_, POLLIN, 0};
    const double left = seconds - watch.seconds();
    if (poll(&wanted, 1, int(std::ceil(std::clamp(left, 0.0, 1.0) * 1000))) <= 0) {
      if (left <= 0) return std::nullopt;
      continue;
    }
    std::array<char, 4096> chunk{};
    const ssize_t count = read(socket_, chunk.data(), chunk.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return Fields{};
    received_.append(chunk.data(), std::max<ssize_t>(count, 0));
  }
}

void Channel::wait_until_hung_up() const {
  for (pollfd wanted{socket_, POLLRDHUP, 0}; poll(&wanted, 1, -1) <= 0;) {
  }
}

}  // namespace hone::impl
