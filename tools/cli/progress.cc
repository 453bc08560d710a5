#include "tools/cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace hone::impl::cli {

Progress::Progress(const std::vector<Item>& items) : visible_(isatty(STDERR_FILENO) != 0) {
  constexpr double kLeastFlops = 1e8;  // Below this, a problem's time goes into overheads.
  for (const Item& item : items)
    before_.push_back(before_.back() + kLeastFlops + (item.problem ? item.problem->flops() : 0));
}

void Progress::show(size_t item) {
  constexpr size_t kWidth = 30;
  const double now = seconds();
  if (std::exchange(current_, item) != item) current_since_ = now;
  if (!visible_ || (drawn_at_ >= 0 && now - drawn_at_ < 0.1)) return;
  drawn_at_ = now;
  const double done = budget_ > 0 ? std::min(1.0, now / budget_) : before_[item] / before_.back();
  const auto filled = size_t(done * kWidth);
  const double total = budget_ > 0 ? budget_ : item > 0 ? current_since_ / done : 0;
  const std::string left = total == 0 ? "" : fmt::format(", about {:.0f} s left", std::max(1.0, total - now));
  fmt::print(stderr, "\r\033[K[{}{}] {}/{}  {:.0f} s{}", std::string(filled, '#'), std::string(kWidth - filled, '.'),
             item + 1, before_.size() - 1, now, left);
}

void Progress::clear() {
  if (std::exchange(drawn_at_, -1) >= 0) std::fputs("\r\033[K", stderr);
}

}  // namespace hone::impl::cli
