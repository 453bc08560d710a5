// The tuner's side of the channel: proxies for the worker's runners, and which candidate to blame when it dies.
//
// A worker's death takes its runners with it, and each is built again when it is next needed. One candidate can
// spoil the memory in which another then fails, so a failure counts only in a worker that has served no other.
// A timeout counts at once, as waiting for it twice would take too long, and so does a verdict that is certain:
// a wrong value from a problem's candidate on an accelerator, whose inputs have just been found unchanged.
#include <algorithm>
#include <map>
#include <set>

#include "base/cancellation.h"
#include "base/fail.h"
#include "base/stopwatch.h"
#include "tune/worker/process.h"
#include "tune/worker/worker.h"

namespace hone::impl {
namespace {

CandidateFailure timeout(std::string_view step, double limit) {
  return {Outcome::timeout, fmt::format("{} took more than {:g} s", step, limit)};
}

Measurement measurement_in(const Fields& answer, size_t field) {
  const auto result = field < answer.size() ? measurement_of(from_cbor(answer[field])) : std::nullopt;
  if (!result) throw CandidateFailure(Outcome::crashed, "it garbled its process's answer");
  return *result;
}

class IsolatedBuilder final : public Builder {
 public:
  IsolatedBuilder(Job job, TimeLimits limits, int threads, IdleWorker* idle)
      : job_(std::move(job)), limits_(limits), threads_(threads), idle_(idle) {
    if (idle_ != nullptr) process_ = idle_->exchange(nullptr);
    if (process_) served_.insert("an earlier job");
    if (process_ && !tell([&] { return open_request(); }, limits_.build + limits_.reference)) discard();
    worker();
  }

  ~IsolatedBuilder() override {
    if (idle_ != nullptr && process_ && tell([] { return Fields{"close"}; }, limits_.run)) idle_->exchange(process_);
  }

  bool isolated() const override { return true; }

  void hand_over(const std::string& tag) override {
    if (process_ && !tell([&] { return Fields{"hand_over", tag}; }, limits_.build)) discard();
  }

  std::unique_ptr<Runner> build(const std::string& tag) override {
    Entry entry = std::move(build_all({&tag, 1}, 1).front());
    if (!entry.runner) throw CandidateFailure(entry.result.outcome, entry.result.message);
    return std::move(entry.runner);
  }

  std::vector<Entry> build_all(std::span<const std::string> tags, int threads) override {
    std::vector<Order> orders;
    for (const std::string& tag : tags) orders.push_back({std::to_string(++last_id_), {.tag = tag}});
    std::vector<Order*> all;
    all.reserve(orders.size());
    for (Order& order : orders) all.push_back(&order);
    last_threads_ = std::min(threads, threads_);
    settle(all);
    std::vector<Entry> entries;
    entries.reserve(orders.size());
    for (const Order& order : orders)
      entries.push_back({order.result, order.result.failed() ? nullptr : std::make_unique<RemoteRunner>(*this, order)});
    return entries;
  }

 private:
  struct Order {
    std::string id;
    Measurement result;
    bool settled = false;
  };

  class RemoteRunner final : public Runner {
   public:
    RemoteRunner(IsolatedBuilder& builder, Order order) : builder_(builder), order_(std::move(order)) {
      notes = order_.result.notes;
      workspace = order_.result.workspace;
      builder_.live_.push_back(&order_);
    }
    ~RemoteRunner() override {
      std::erase(builder_.live_, &order_);
      builder_.drop(order_.id);
    }

    Verdict check() override {
      const Measurement result = builder_.run(order_, calls_++);
      return {result.message, result.error};
    }
    double sample() override { return builder_.run(order_, calls_++).seconds; }

   private:
    IsolatedBuilder& builder_;
    Order order_;
    int64_t calls_ = 0;  // The first is the check.
  };

  Fields open_request() const {
    Fields request{"open", job_.kind};
    request.insert(request.end(), job_.arguments.begin(), job_.arguments.end());
    return request;
  }

  // A worker cannot be told to stop what it is doing, so cancelled work ends with its process.
  std::optional<Fields> receive(double limit) {
    try {
      return process_->receive(limit);
    } catch (const Cancelled&) {
      discard();
      throw;
    }
  }

  Fields ask(const Fields& request, double limit, std::string_view step) {
    process_->send(request);
    std::optional<Fields> answer = receive(limit);
    if (!answer) throw timeout(step, limit);
    return std::move(*answer);
  }

  // For requests whose failure is no candidate's result. Returns whether it was done. Destructors call it, so even
  // making the request, which takes memory, happens in here.
  template <class Request>
  bool tell(const Request& request, double limit) noexcept {
    try {
      return ask(request(), limit, "").front() == "done";
    } catch (const std::exception&) {
      return false;
    }
  }

  WorkerProcess& worker() {
    if (process_) return *process_;
    process_ = std::make_shared<WorkerProcess>();
    Fields answer;
    try {
      answer = ask(open_request(), limits_.build + limits_.reference, "it");
    } catch (const CandidateFailure& failure) {
      answer = {"error", std::to_string(int(Status::device_error)),
                fmt::format("the worker failed before it had any candidate: {}", failure.what())};
    }
    if (answer.front() == "done") return *process_;
    discard();
    throw BuilderFailure(static_cast<Status>(std::stoi(answer.at(1))), answer.at(2));
  }

  void discard() {
    process_.reset();
    held_.clear();
    served_.clear();
    healthy_ = true;
    has_worked_ = false;
  }

  void drop(const std::string& id) {
    if (held_.erase(id) > 0 && !tell([&] { return Fields{"drop", id}; }, limits_.run)) discard();
  }

  static void mark_failed(Order& order, const CandidateFailure& failure, double build_seconds) {
    order.result = {order.result.tag, failure.outcome(), failure.what(), 0, build_seconds};
    order.settled = true;
  }

  // Goes on until all are settled or the worker is lost. Returns those that may be to blame, unless that is clear.
  std::vector<Order*> build_together(const std::vector<Order*>& orders, int threads) {
    Fields request{"build", std::to_string(threads)};
    for (const Order* order : orders) request.insert(request.end(), {order->id, order->result.tag});
    worker().send(request);
    std::map<Order*, Stopwatch> started;
    try {
      for (size_t left = orders.size(); left > 0;) {
        const auto oldest =
            std::ranges::max_element(started, {}, [](const auto& each) { return each.second.seconds(); });
        const double age = oldest == started.end() ? 0 : oldest->second.seconds();
        const std::optional<Fields> answer = receive(limits_.build - age);
        if (!answer) throw timeout("building", limits_.build);
        const auto order = std::ranges::find(orders, answer->size() > 1 ? (*answer)[1] : "", &Order::id);
        if (order == orders.end()) throw CandidateFailure(Outcome::crashed, "it garbled its process's answer");
        served_.insert((*order)->id);
        if (answer->front() == "started") {
          started[*order] = {};
          continue;
        }
        **order = {(*order)->id, measurement_in(*answer, 2), true};
        if (answer->size() > 3) (*order)->result.version = (*answer)[3];
        if (!(*order)->result.failed()) held_.emplace((*order)->id, false);
        started.erase(*order);
        --left;
      }
      return {};
    } catch (const CandidateFailure& failure) {
      if (started.empty()) started[*std::ranges::find(orders, false, &Order::settled)] = {};
      served_.insert(started.begin()->first->id);
      const bool alone = (failure.outcome() == Outcome::timeout ? started.size() : served_.size()) == 1;
      discard();
      std::vector<Order*> suspects;
      for (const auto& [order, watch] : started)
        alone ? mark_failed(*order, failure, watch.seconds()) : suspects.push_back(order);
      return suspects;
    }
  }

  void build_alone(Order& order) {
    for (order.settled = false; !order.settled;) build_together({&order}, 1);
  }

  void settle(std::vector<Order*> open) {
    while (!open.empty()) {
      for (Order* suspect : build_together(open, last_threads_)) build_alone(*suspect);
      std::erase_if(open, [](const Order* order) { return order->settled; });
    }
  }

  // Builds a lost runner again, together with as many of those that follow it as take no longer.
  void rebuild_from(const Order& first) {
    std::vector<Order*> lost = live_;
    std::rotate(lost.begin(), std::ranges::find(lost, &first), lost.end());
    std::erase_if(lost, [&](const Order* order) { return held_.contains(order->id) || order->result.failed(); });
    lost.resize(std::min(lost.size(), size_t(last_threads_)));
    for (Order* order : lost) order->settled = false;
    settle(lost);
  }

  Measurement call(const std::string& id, bool check) {
    worker();
    const Fields answer = check ? ask({"check", id}, limits_.run + limits_.reference, "its first run")
                                : ask({"sample", id}, limits_.run, "a run");
    Measurement result = measurement_in(answer, 1);
    if (check) held_[id] = true;
    certain_ = answer.size() > 2 && answer[2] == "1";
    healthy_ = answer.back() == "1";
    return result;
  }

  // Brings a runner that a worker has lost to where it is ready for its call number `calls`.
  void restore(Order& order, int64_t calls) {
    // Until one has worked in this worker, each is built alone, so that its failure counts at once.
    if (!held_.contains(order.id) && has_worked_) rebuild_from(order);
    if (!held_.contains(order.id)) build_alone(order);
    if (order.result.failed()) throw CandidateFailure(order.result.outcome, order.result.message);
    for (int64_t i = held_.at(order.id) ? calls : 0; i < calls; ++i) {
      const Measurement result = call(order.id, i == 0);
      if (result.failed() || !result.message.empty())
        throw CandidateFailure(result.failed() ? result.outcome : Outcome::wrong, result.message);
    }
  }

  // A device refuses many candidates in the same words, and a fresh worker for each would take too long.
  bool is_certain(const Measurement& result) {
    if (result.outcome == Outcome::timeout || (result.ok() && certain_)) return true;
    if (served_.size() <= 1 && result.outcome == Outcome::run_failed) refusals_.insert(result.message);
    return served_.size() <= 1 || refusals_.contains(result.message);
  }

  // Before a failure counts, all `calls` that led up to it are made again in a fresh worker.
  Measurement run(Order& order, int64_t calls) {
    for (int64_t replayed = std::min<int64_t>(calls, 1);; replayed = calls) {
      Measurement result;
      attempt(result, Outcome::run_failed, [&] {
        restore(order, replayed);
        result = call(order.id, calls == 0);
      });
      const bool sound = result.ok() && result.message.empty(), certain = sound || is_certain(result);
      has_worked_ = has_worked_ || sound;
      if (!certain || !healthy_ || result.outcome == Outcome::crashed || result.outcome == Outcome::timeout) discard();
      if (!certain) continue;
      if (result.failed()) throw CandidateFailure(result.outcome, result.message);
      return result;
    }
  }

  const Job job_;
  const TimeLimits limits_;
  const int threads_;
  IdleWorker* const idle_;
  std::shared_ptr<WorkerProcess> process_;
  std::map<std::string, bool> held_;  // The ids that the worker has, and whether it has checked each.
  std::set<std::string> served_;      // All that it has ever had.
  std::set<std::string> refusals_;
  std::vector<Order*> live_;               // Of the runners that exist, the oldest first.
  bool healthy_ = true, certain_ = false;  // As the worker's last answer had them.
  bool has_worked_ = false;
  int last_threads_ = 1;
  int64_t last_id_ = 0;
};

}  // namespace

std::unique_ptr<Builder> isolated_builder(Job job, TimeLimits limits, int threads, IdleWorker* idle) {
  return std::make_unique<IsolatedBuilder>(std::move(job), limits, threads, idle);
}

}  // namespace hone::impl
