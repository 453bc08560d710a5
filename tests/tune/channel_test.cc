#include "tune/worker/channel.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include <array>

namespace hone::impl {
namespace {

TEST(WorkerChannel, FieldsMayHoldAnyBytes) {
  std::array<int, 2> sockets{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()), 0);
  Channel tuner(sockets[0]), worker(sockets[1]);
  const Fields message{"open", "", std::string("\0\xFF\xC3", 3), std::string(10'000, '\x80')};
  tuner.send(message);
  tuner.send({"close"});
  EXPECT_EQ(worker.receive(10), message);
  EXPECT_EQ(worker.receive(10), Fields{"close"});
  EXPECT_EQ(worker.receive(0), std::nullopt);
}

TEST(WorkerChannel, NonsenseIsAnEmptyMessage) {
  const std::string whole = to_cbor({"done"});
  EXPECT_EQ(whole, "\x44" + std::string("done"));
  for (const std::string& bytes : {whole.substr(0, 4), whole + "x", whole + "\x01", "\x81" + whole, std::string()})
    EXPECT_EQ(from_cbor(bytes), Fields{});
}

}  // namespace
}  // namespace hone::impl
