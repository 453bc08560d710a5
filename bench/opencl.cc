// hone beside CLBlast on one OpenCL queue, and what local sizes alone gain.
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <hone/opencl.hpp>
#include <memory>
#include <random>

namespace {

using Run = std::function<void()>;
using hone::uid::a, hone::uid::b, hone::uid::d;

struct Tensors {
  Tensors(const hone::Context& context, const hone::Problem& problem) {
    std::minstd_rand random(1);
    for (const int64_t id : {a, b, d}) {
      std::vector<float> values(problem.bytes(id) / sizeof(float));
      std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
      buffers.emplace_back(context, problem.bytes(id)).upload(values.data());
      at[id] = static_cast<cl_mem>(buffers.back().data());
    }
  }

  std::vector<hone::Buffer> buffers;
  std::array<cl_mem, d + 1> at{};
};

// The best of each run's times, taken in turns.
std::vector<double> race(const hone::Context& context, const std::vector<Run>& runs) {
  std::vector<double> best(runs.size(), 1e9);
  for (int turn = 0; turn < 12; ++turn) {
    for (size_t i = 0; i < runs.size(); ++i) {
      for (int repeat = 0; repeat < (best[i] < 0.02 ? 10 : 1); ++repeat) {
        const auto start = std::chrono::steady_clock::now();
        runs[i]();
        context.sync();
        best[i] = std::min(best[i], std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      }
    }
  }
  return best;
}

Run bound(const hone::Context& context, hone::Plan given, const Tensors& t) {
  const auto plan = std::make_shared<hone::Plan>(std::move(given));
  const auto workspace = std::make_shared<hone::Buffer>(context, plan->workspace_size());
  return [=, &t] { plan->execute({{{a, t.at[a]}, {b, t.at[b]}, {d, t.at[d]}}, workspace->data()}); };
}

void leave_local_sizes_to_the_driver(const hone::Context& context) {
  const std::string path = std::filesystem::temp_directory_path() / "hone-bench-local-sizes.csv";
  hone::export_local_sizes(context, path, false);
  std::string rows;
  std::ifstream file(path);
  for (std::string row; std::getline(file, row);) rows += row.substr(0, row.find(';')) + ";0;0;0\n";
  std::ofstream(path) << rows;
  hone::import_local_sizes(context, path, true);
  std::filesystem::remove(path);
}

void compare(const hone::Problem& problem, double flops,
             const std::function<clblast::StatusCode(const Tensors&, cl_command_queue*)>& peer) {
  const hone::Context context("device=opencl db=none");
  const Tensors tensors(context, problem);
  auto* queue = static_cast<cl_command_queue>(context.queue());
  std::vector<Run> runs{[&] {
    if (peer(tensors, &queue) != clblast::StatusCode::kSuccess) throw std::runtime_error("CLBlast failed");
  }};
  runs.push_back(bound(context, {context, problem, "mode=tune budget=15"}, tensors));
  leave_local_sizes_to_the_driver(context);
  runs.push_back(bound(context, {context, problem}, tensors));
  const std::vector<double> t = race(context, runs);
  std::printf("| `%s` | %.1f | %.0f | %.1f | %.2f |\n", problem.text().c_str(), flops / t[0] / 1e9, flops / t[1] / 1e9,
              t[0] / t[1], t[2] / t[1]);
  clblast::ClearCache();
}

}  // namespace

int main() try {
  std::puts(
      "| Problem | CLBlast, GFLOP/s | hone, GFLOP/s | hone over CLBlast | Tuned local sizes over the driver's "
      "|\n|---|---|---|---|---|");
  for (const auto& size : {std::array<int64_t, 3>{1024, 1024, 1024}, {128, 768, 3072}}) {
    const int64_t m = size[0], n = size[1], k = size[2];
    compare(hone::Gemm{.m = m, .n = n, .k = k}, 2 * double(m * n * k), [=](const Tensors& t, cl_command_queue* queue) {
      return clblast::Gemm(clblast::Layout::kRowMajor, clblast::Transpose::kNo, clblast::Transpose::kNo, m, n, k, 1.0F,
                           t.at[a], 0, k, t.at[b], 0, n, 0.0F, t.at[d], 0, n, queue);
    });
  }
  // CLBlast's convolution is channels first, and takes its filter anew each time, so hone does the same.
  for (const auto& size : {std::array<int64_t, 4>{64, 64, 56, 3}, {1024, 256, 14, 1}}) {
    const int64_t c = size[0], k = size[1], side = size[2], taps = size[3];
    const hone::Conv conv{
        .c = c, .k = k, .in = {side, side}, .filter = {taps}, .pad = {taps / 2}, .layout = hone::Layout::nchw};
    compare(conv, 2 * double(c * k * side * side * taps * taps), [=](const Tensors& t, cl_command_queue* queue) {
      return clblast::Convgemm<float>(clblast::KernelMode::kCrossCorrelation, c, side, side, taps, taps, taps / 2,
                                      taps / 2, 1, 1, 1, 1, k, 1, t.at[a], 0, t.at[b], 0, t.at[d], 0, queue);
    });
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
