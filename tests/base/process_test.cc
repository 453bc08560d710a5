#include "base/process.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "support/expect.h"

namespace hone::impl {
namespace {

ProcessSpec shell_script(const std::string& script) { return {"/bin/sh", {"sh", "-c", script}}; }

TEST(ChildProcess, GetsItsFolderVariablesAndFiles) {
  const TemporaryFolder folder;
  const Variable replaced("HONE_TEST_A", "old"), kept("HONE_TEST_AB", "kept");
  ProcessSpec spec = shell_script("cat; echo $HONE_TEST_A $HONE_TEST_AB; echo failed >&2; echo here >made; exit 3");
  spec.variables = {"HONE_TEST_A=new"};
  spec.folder = folder / "";
  spec.output_file = folder / "output";
  spec.error_file = folder / "errors";
  EXPECT_EQ(ChildProcess(spec).wait().text(), "exited with status 3");
  EXPECT_EQ(bytes_in(folder / "output"), "new kept\n");
  EXPECT_EQ(bytes_in(folder / "errors"), "failed\n");
  EXPECT_EQ(bytes_in(folder / "made"), "here\n");
}

TEST(ChildProcess, TellsASignalFromAnExitAndAMissingProgram) {
  EXPECT_THAT(ChildProcess(shell_script("kill -9 $$")).wait().text(), ::testing::StartsWith("was killed by signal 9"));
  const TemporaryFolder folder;
  const ProcessSpec missing{folder / "missing", {"missing"}};
  EXPECT_THROW(ChildProcess{missing}, std::system_error);
}

// A pipe ends once every process that holds its other end has.
TEST(ChildProcess, ASessionEndsWithAllThatItHasStarted) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  ProcessSpec spec = shell_script("(printf a; sleep 20; printf b) & wait");
  spec.descriptors = {{ends[1], STDOUT_FILENO}};
  spec.own_session = true;
  char letter = 0;
  {
    const ChildProcess process(spec);
    close(ends[1]);
    EXPECT_EQ(read(ends[0], &letter, 1), 1);
    EXPECT_FALSE(process.poll());
  }
  EXPECT_EQ(read(ends[0], &letter, 1), 0) << letter;
  close(ends[0]);
}

}  // namespace
}  // namespace hone::impl
