// A stage as NVIDIA's real compiler and disassembler give it for an H100.
#pragma once

#include <regex>
#include <string>

#include "backends/cuda/compiler.h"
#include "backends/cuda/own_engines.h"
#include "backends/gpu/gpu_device.h"
#include "base/fail.h"
#include "base/files.h"
#include "support/expect.h"

namespace hone::impl {

inline constexpr gpu::Traits kH100{.units = 132,
                                   .most_items = 1024,
                                   .most_sizes = {1024, 1024, 64},
                                   .local_bytes = 48 << 10,
                                   .capability = 90,
                                   .launch_bytes = 227 << 10};

class MachineCode : public ::testing::Test {
 protected:
  // Also checks that it keeps all its values in registers, and that the compiler has not given up on a pipeline.
  void compile(const gpu::Stage& stage) {
    std::vector<std::string> options = cuda::kCompilerOptions;
    options.insert(options.end(), {"--ptxas-options=-v", "--no-cache"});
    const auto output =
        compiler_.compile(gpu::source_of(stage, cuda::header_for(stage)), gpu::kernel_name(stage.kind), 90, options);
    EXPECT_THAT(output.log, ::testing::HasSubstr(" 0 bytes stack frame, 0 bytes spill stores"));
    EXPECT_THAT(output.log, ::testing::Not(::testing::HasSubstr("Performance Loss")));
    std::smatch used;
    ASSERT_TRUE(std::regex_search(output.log, used, std::regex("Used ([0-9]+) registers")));
    registers_ = std::stoi(used[1]);
    const TemporaryFolder folder;
    write_file(folder / "cubin", output.cubin);
    const std::string command = fmt::format("'{}' -sass '{}' >'{}'", HONE_CUOBJDUMP, folder / "cubin", folder / "sass");
    ASSERT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor): the paths are the test's own.
    code_ = bytes_in(folder / "sass");
    // It may start early. A load of constant data could be moved ahead of its wait.
    EXPECT_GT(count("ACQBULK"), 0);
    EXPECT_THAT(code_, ::testing::Not(::testing::ContainsRegex("LDG[.A-Z0-9]*CONSTANT")));
  }

  // Of the instructions that start so.
  int count(const std::string& instruction) const {
    int found = 0;
    for (size_t at = 0; (at = code_.find(' ' + instruction, at + 1)) != std::string::npos;) ++found;
    return found;
  }

  void expect_all_wide(const std::string& instruction) const {
    EXPECT_GT(count(instruction), 0) << instruction;
    EXPECT_EQ(count(instruction + ".128"), count(instruction)) << instruction;
  }

  int registers_ = 0;

 private:
  const cuda::Compiler compiler_{""};
  std::string code_;
};

}  // namespace hone::impl
