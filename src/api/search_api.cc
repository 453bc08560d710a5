// search.hpp.
#include "api/guard.h"
#include "api/spaces.h"
#include "base/fail.h"
#include "base/words.h"
#include "hone/search.hpp"
#include "tune/search/explorer.h"

namespace hone {

struct Search::State {
  State(impl::Space given, std::string_view options) : space(std::move(given)) {
    impl::ExplorerOptions chosen;
    for (const std::string& each : impl::split_words(options)) {
      const impl::Word word = impl::to_word(each);
      if (!chosen.read(word)) word.refuse("a search has only the options strategy and seed");
    }
    explorer = impl::make_explorer(space, chosen.exploration.value_or(impl::Exploration::model), chosen.seed);
  }

  const impl::Space space;
  std::unique_ptr<impl::Explorer> explorer;
};

Search::Search(const Space& space, std::string_view options)
    : state_(impl::guarded([&] {
        return std::make_unique<State>(impl::Space(impl::dimensions_of(space), impl::conditions_of(space)), options);
      })) {}

Search::Search(const std::vector<Knob>& knobs, std::vector<Choice> admitted, std::string_view options)
    : state_(impl::guarded([&] {
        const impl::Space all(impl::dimensions_of({knobs}), {});
        for (const Choice& choice : admitted) {
          if (!all.admits(choice)) impl::invalid("[{}] is no choice of these knobs", fmt::join(choice, ", "));
        }
        return std::make_unique<State>(impl::Space::of_points(all.dimensions(), std::move(admitted)), options);
      })) {}

Search::Search(Search&&) noexcept = default;
Search& Search::operator=(Search&&) noexcept = default;
Search::~Search() = default;

std::vector<Search::Choice> Search::propose(size_t count) {
  return impl::guarded([&] { return state_->explorer->propose(count); });
}

void Search::observe(const Choice& choice, std::optional<double> cost) {
  impl::guarded([&] {
    if (!state_->space.admits(choice)) impl::invalid("[{}] is not in the space", fmt::join(choice, ", "));
    state_->explorer->observe(choice, cost);
  });
}

}  // namespace hone
