#include "base/percent.h"

#include <gtest/gtest.h>

namespace hone::impl {
namespace {

TEST(Percent, EncodesWhatStoresAlreadyHold) {
  EXPECT_EQ(percent_encoded("a b,=\n%\x1f\x7f\xc3\xa9"), "a b,=%0A%25%1F\x7f\xc3\xa9");
  EXPECT_EQ(percent_encoded("a b,=\n", " ,="), "a%20b%2C%3D%0A");
}

TEST(Percent, EveryByteComesBack) {
  std::string all;
  for (int byte = 0; byte < 256; ++byte) all += char(byte);
  EXPECT_EQ(percent_decoded(percent_encoded(all)), all);
  EXPECT_EQ(percent_decoded(percent_encoded(all, all)), all);
}

TEST(Percent, RefusesABrokenEscape) {
  for (const char* text : {"%", "a%4", "%4g", "%-1", "%%41"}) EXPECT_EQ(percent_decoded(text), std::nullopt) << text;
}

}  // namespace
}  // namespace hone::impl
