// Messages between a tuner and its worker, over a socket. Each is its length, and then its fields in CBOR.
//
//   the tuner says                 the worker answers
//   open KIND ARGUMENTS...         done, or error STATUS MESSAGE
//   build THREADS (ID TAG)...      for each, in any order: started ID, and then result ID MEASUREMENT VERSION
//   check ID, sample ID            result MEASUREMENT CERTAIN HEALTHY
//   drop ID, hand_over TAG, close  done
#pragma once

#include <optional>
#include <string>

#include "tune/measure/fields.h"

namespace hone::impl {

constexpr int kWorkersSocket = 3;  // Its descriptor in a worker that has just started.

// A CBOR sequence of byte strings. A MEASUREMENT is such a sequence within a field.
std::string to_cbor(const Fields& fields);
// Empty if `bytes` is no such sequence.
Fields from_cbor(std::string_view bytes);

class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  // If the other end is gone, the next receive() says so.
  void send(const Fields& message) const;
  // Nothing if no whole message came in time. An empty one if the other end is gone, or sent no valid message.
  std::optional<Fields> receive(double seconds);
  void wait_until_hung_up() const;

 private:
  const int socket_;
  std::string received_;
};

}  // namespace hone::impl
