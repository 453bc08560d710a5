// The time of awkward problems over that of plain problems of equal work. None should take over twice as long.
//
// The plain problem is a product of m rows with a nearly square, constant B, in the same types and with the same
// epilogue. It has as many multiply-adds, and m is the one at which its tensors come nearest to having as many bytes.
// So where memory bounds the awkward problem, the plain one has few rows and streams a large B. It reads most of its
// bytes and writes few, which makes it a hard standard for a problem whose output is large.
//
// Two kinds differ from a plain problem in one respect only, and are compared with that: a column-major A with a
// row-major one, and subnormal weights with normal ones.
//
// The arguments are the options of every plan, and a part of the names of the kinds to run.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <hone/hone.hpp>
#include <random>
#include <stdexcept>

namespace {

enum class Standard { equal_work, row_major, normal_weights };

struct Kind {
  std::string name;
  std::string keys;  // Of the types and the epilogue. The plain problem has them too.
  std::vector<std::string> problems;
  Standard standard = Standard::equal_work;
  std::string options = {};
};

std::vector<Kind> kinds() {
  return {
      {"depthwise at stride 2",
       "bias=1 act=relu6",
       {"conv c=96 k=96 groups=96 in=112x112 filter=3 stride=2 pad=1 const=b",
        "conv c=384 k=384 groups=384 in=28x28 filter=3 stride=2 pad=1 const=b",
        "conv c=240 k=240 groups=240 in=56x56 filter=5 stride=2 pad=2 const=b"}},
      {"depthwise data gradient",
       "",
       {"conv dir=dgrad n=4 c=144 k=144 groups=144 in=56x56 filter=3 pad=1",
        "conv dir=dgrad n=4 c=192 k=192 groups=192 in=28x28 filter=3 stride=2 pad=1",
        "conv dir=dgrad n=4 c=384 k=384 groups=384 in=14x14 filter=7 pad=3"}},
      {"depthwise filter gradient",
       "",
       {"conv dir=wgrad n=4 c=144 k=144 groups=144 in=56x56 filter=3 pad=1",
        "conv dir=wgrad n=4 c=192 k=192 groups=192 in=28x28 filter=3 stride=2 pad=1",
        "conv dir=wgrad n=4 c=384 k=384 groups=384 in=14x14 filter=7 pad=3"}},
      {"three input channels",
       "bias=1 act=relu",
       {"conv c=3 k=32 in=224x224 filter=3 stride=2 pad=1 const=b", "conv c=3 k=64 in=224x224 filter=3 pad=1 const=b",
        "conv c=3 k=64 in=224x224 filter=7 stride=2 pad=3 const=b",
        "conv c=3 k=96 in=224x224 filter=4 stride=4 const=b"}},
      {"narrow groups",
       "bias=1 act=relu",
       {"conv c=128 k=128 groups=64 in=56x56 filter=3 pad=1 const=b",
        "conv c=128 k=128 groups=32 in=56x56 filter=3 pad=1 const=b",
        "conv c=256 k=256 groups=32 in=28x28 filter=3 pad=1 const=b",
        "conv c=288 k=288 groups=12 in=28x28 filter=3 pad=1 const=b"}},
      {"short int8 sums",
       "dtype=u8:s8 out=u8 alpha=0.01 bias=1 act=relu",
       {"conv c=16 k=96 in=112x112 const=b", "conv c=24 k=144 in=56x56 const=b", "conv c=64 k=256 in=56x56 const=b"}},
      {"transposed convolution",
       "bias=1",
       {"conv dir=dgrad c=1 k=1026 in=66304 filter=1024 stride=256 const=b",
        "conv dir=dgrad c=1 k=402 in=80240 filter=400 stride=160 const=b",
        "conv dir=dgrad c=1 k=512 in=32008 filter=16 stride=8 const=b",
        "conv dir=dgrad c=256 k=512 in=800 filter=16 stride=8 pad=4 const=b",
        "conv dir=dgrad c=21 k=21 in=256x256 filter=16 stride=8 pad=4 const=b",
        "conv dir=dgrad c=3 k=32 in=256x256 filter=32 stride=16 pad=8 const=b",
        "conv dir=dgrad c=2 k=2 in=512x512 filter=16 stride=8 pad=4 const=b"}},
      {"depthwise upsampling",
       "bias=1",
       {"conv dir=dgrad c=21 k=21 groups=21 in=256x256 filter=16 stride=8 pad=4 const=b",
        "conv dir=dgrad c=21 k=21 groups=21 in=512x512 filter=64 stride=32 pad=16 const=b",
        "conv dir=dgrad c=64 k=64 groups=64 in=128x128 filter=4 stride=2 pad=1 const=b",
        "conv dir=dgrad c=64 k=64 groups=64 in=128x128 filter=8 stride=4 pad=2 const=b",
        "conv dir=dgrad c=3 k=3 groups=3 in=512x512 filter=8 stride=4 pad=2 const=b"}},
      {"column-major A",
       "",
       {"gemm m=4096 n=1 k=4096 a=col", "gemm m=4096 n=4 k=4096 a=col", "gemm m=500 n=1 k=500 a=col",
        "gemm m=50000 n=2 k=64 a=col", "gemm m=64 n=3 k=50000 a=col", "gemm batch=96 m=64 n=1 k=512 a=col"},
       Standard::row_major},
      {"tiny products",
       "",
       {"gemm batch=100000 m=2 n=2 k=2", "gemm batch=50000 m=3 n=3 k=3", "gemm batch=50000 m=3 n=1 k=3",
        "gemm batch=50000 m=3 n=3 k=1", "gemm batch=50000 m=4 n=4 k=4", "gemm batch=50000 m=4 n=1 k=4",
        "gemm batch=20000 m=5 n=5 k=5", "gemm batch=20000 m=6 n=6 k=6", "gemm batch=50000 m=3 n=3 k=3 b=col",
        "gemm batch=10000 m=8 n=8 k=8", "gemm batch=2000 m=16 n=16 k=16"}},
      {"subnormal weights",
       "",
       {"gemm m=128 n=768 k=768 const=b", "conv c=64 k=64 in=56x56 filter=3 pad=1 const=b",
        "conv c=144 k=144 groups=144 in=56x56 filter=3 pad=1 const=b"},
       Standard::normal_weights,
       "denormals=flush"},
  };
}

constexpr std::array kOperands{hone::uid::a, hone::uid::b, hone::uid::d};

double bytes_of(const hone::Problem& problem) {
  double bytes = 0;
  for (const int64_t id : kOperands) bytes += double(problem.bytes(id));
  return bytes;
}

// Each element of a convolution's output meets one filter. The count is the same for all three directions.
double multiply_adds_of(const hone::Problem& problem) {
  if (const auto gemm = problem.gemm()) return double(gemm->batch * gemm->m) * double(gemm->n * gemm->k);
  hone::Conv forward = problem.conv().value();
  forward.dir = hone::Direction::fprop;
  forward.types = {};
  forward.epilogue = {};
  const hone::Problem in_f32(forward);
  return double(in_f32.bytes(hone::uid::d)) / sizeof(float) * double(in_f32.bytes(hone::uid::b)) / sizeof(float) /
         double(forward.k);
}

hone::Problem product_of_equal_work(const hone::Problem& problem, const std::string& keys) {
  const double work = multiply_adds_of(problem);
  // Whole register tiles and whole cache lines, so that the product has no awkward edge of its own.
  const auto multiple = [](double size, int64_t unit) {
    return unit * std::max<int64_t>(1, std::llround(size / double(unit)));
  };
  std::vector<hone::Problem> products;
  for (int64_t m = 1; m == 1 || std::pow(m, 3) <= work; m += m < 48 ? 1 : 12) {
    const int64_t n = multiple(std::sqrt(work / double(m)), 64), k = multiple(work / double(m * n), 16);
    products.emplace_back("gemm m=" + std::to_string(m) + " n=" + std::to_string(n) + " k=" + std::to_string(k) +
                          " const=b " + keys);
  }
  return std::ranges::min(products, {}, [&](const hone::Problem& product) {
    return std::abs(std::log(bytes_of(product) / bytes_of(problem)));
  });
}

hone::Problem plain_problem(const hone::Problem& problem, const Kind& kind) {
  if (kind.standard == Standard::equal_work) return product_of_equal_work(problem, kind.keys);
  if (kind.standard == Standard::normal_weights) return problem;
  hone::Gemm gemm = problem.gemm().value();
  gemm.a = hone::Order::row;
  return gemm;
}

// A plan with its tensors.
class Contestant {
 public:
  Contestant(const hone::Context& context, const hone::Problem& problem, const std::string& options, float weights)
      : plan_(context, problem, options), workspace_(context, plan_.workspace_size()) {
    std::minstd_rand random(1);
    std::uniform_real_distribution<float> uniform(-1, 1);
    for (const int64_t id : {hone::uid::a, hone::uid::b, hone::uid::d, hone::uid::bias}) {
      if (problem.bytes(id) == 0) continue;
      // The bytes of these numbers also serve as 8-bit elements.
      std::vector<float> values(problem.bytes(id) / sizeof(float) + 1);
      std::ranges::generate(values, [&] { return uniform(random) * (id == hone::uid::b ? weights : 1); });
      if (id == hone::uid::b && problem.text().find("const=b") != std::string::npos) {
        plan_.set_constant(id, values.data());
      } else {
        buffers_.emplace_back(context, problem.bytes(id)).upload(values.data());
        bindings_.push_back({id, buffers_.back().data()});
      }
    }
  }

  const hone::Plan& plan() const { return plan_; }

  // The mean time of a few runs, after one that brings the tensors into the caches.
  double take_turn() const {
    constexpr double kTurnSeconds = 0.005;
    const hone::VariantPack pack(bindings_, workspace_.data());
    plan_.execute(pack);
    const auto start = std::chrono::steady_clock::now();
    for (int runs = 1;; ++runs) {
      plan_.execute(pack);
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      if (seconds > kTurnSeconds) return seconds / runs;
    }
  }

 private:
  hone::Plan plan_;
  hone::Buffer workspace_;
  std::vector<hone::Buffer> buffers_;
  std::vector<hone::Binding> bindings_;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Prints a problem's figures, and returns its ratio: the median of those of the rounds.
double race(const hone::Context& context, const std::string& text, const Kind& kind, const std::string& options) {
  constexpr int kRounds = 15;
  constexpr float kSubnormal = 1e-39F;
  const hone::Problem problem = text + ' ' + kind.keys, plain = plain_problem(problem, kind);
  const std::string words = "cache=hot " + kind.options + ' ' + options;
  const Contestant awkward(context, problem, words, kind.standard == Standard::normal_weights ? kSubnormal : 1);
  const Contestant standard(context, plain, words, 1);
  std::vector<double> times, ratios;
  for (int round = 0; round < kRounds; ++round) {
    times.push_back(awkward.take_turn());
    ratios.push_back(times.back() / standard.take_turn());
  }
  std::printf("  %5.2f %8.3f ms  %s\n%20s%s\n%20sagainst %s: %.2f of the multiply-adds, %.2f of the bytes\n",
              median(ratios), median(times) * 1e3, text.c_str(), "", awkward.plan().tag().c_str(), "",
              plain.text().c_str(), multiply_adds_of(plain) / multiply_adds_of(problem),
              bytes_of(plain) / bytes_of(problem));
  std::fflush(stdout);
  return median(ratios);
}

}  // namespace

int main(int count, char** arguments) try {
  const std::string options = count > 1 ? arguments[1] : "", wanted = count > 2 ? arguments[2] : "";
  const hone::Context context("db=none");
  std::vector<std::pair<std::string, double>> worst;
  for (const Kind& kind : kinds()) {
    if (kind.name.find(wanted) == std::string::npos) continue;
    std::printf("%s\n", kind.name.c_str());
    double& most = worst.emplace_back(kind.name, 0).second;
    for (const std::string& problem : kind.problems) most = std::max(most, race(context, problem, kind, options));
  }
  if (worst.empty()) throw std::invalid_argument("no kind has '" + wanted + "' in its name");
  std::printf("\nThe worst time of each kind, over that of its plain problem:\n");
  for (const auto& [name, ratio] : worst) std::printf("  %5.2f  %s\n", ratio, name.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
