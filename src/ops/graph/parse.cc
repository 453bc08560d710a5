// Reads a whole graph: first every line's words, and then each line after those that define its inputs.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "base/limits.h"
#include "base/lines.h"
#include "ops/graph/definition.h"
#include "ops/graph/line.h"
#include "ops/graph/text.h"

namespace hone::impl {
namespace {

class GraphParser {
 public:
  explicit GraphParser(std::string_view text) {
    for_each_line(text, [&](int64_t number, std::string_view line) {
      if (number > int64_t(kMostLines)) invalid("this has over {} lines, the limit for a text file", kMostLines);
      in_line(number, [&] { read_line(number, split_words(line)); });
      return true;
    });
    if (first_line_ == 0) invalid("the text is empty; a graph starts with a line that says 'graph'");
  }

  Graph build() && {
    choose_uids();
    for (size_t index = 0; index < lines_.size(); ++index) add_with_inputs(index);
    if (std::ranges::find(graph_.ports(), Role::output, &Port::role) == graph_.ports().end())
      invalid("line {}: the graph has no output; name one in a line such as 'output y'", first_line_);
    return std::move(graph_);
  }

 private:
  enum class State { waiting, open, added };
  struct Line : GraphLine {
    int64_t number = 0;
    std::vector<std::string> inputs = {};
    size_t inputs_seen = 0;
    State state = State::waiting;

    bool is_output() const { return names.empty(); }
    bool is_port() const { return is_output() || keyword == "input" || keyword == "constant"; }
    std::string label() const {
      return fmt::format("{} '{}'", printable(keyword), printable(is_output() ? inputs[0] : names[0]));
    }
  };

  template <class Action>
  static void in_line(int64_t number, const Action& action) {
    at_place(fmt::format("line {}", number), action);
  }

  static bool is_attribute(const std::string& word) { return word.find('=') != std::string::npos; }

  void read_line(int64_t number, const std::vector<std::string>& words) {
    if (words.empty()) return;
    if (first_line_ == 0) {
      if (words[0] != "graph") invalid("a graph starts with a line that says 'graph', not '{}'", printable(words[0]));
      if (words.size() > 1) invalid("'graph' stands alone in its line, but '{}' follows", printable(words[1]));
      first_line_ = number;
      return;
    }
    const auto equals = std::ranges::find_if(words, is_attribute);
    if (equals != words.end() && *equals == "=") {
      if (equals == words.begin()) invalid("expected a name before the =");
      if (equals + 1 == words.end()) invalid("expected an operation after the =");
      if (words[0] == "size" && to_integer(equals[1].substr(0, 1))) invalid("a size has no blank beside its =");
      read_statement(number, {words.begin(), equals}, {equals + 1, words.end()});
    } else if (words[0] == "output") {
      read_statement(number, {}, words);
    } else if (words[0] == "size") {
      if (words.size() == 1) invalid("expected a size and its range, as in 'size batch=1..32'");
      for (const std::string& word : std::span(words).subspan(1)) read_size(to_word(word));
    } else if (words[0] == "graph") {
      invalid("a text holds one graph, and one began in line {}", first_line_);
    } else {
      constexpr std::array<std::string_view, 2> kStarts{"output", "size"};
      const std::string hint = suggestion(words[0], kStarts);
      invalid("'{}': {}", printable(words[0]),
              hint.ends_with('?') ? hint : "expected 'output', 'size', or 'name = operation' with blanks round the =");
    }
  }

  void read_size(const Word& word) {
    const auto range = to_range(word.value);
    if (!range) word.refuse("expected a whole number, or a range such as 1..32");
    graph_.add_size({word.key, range->first, range->second});
  }

  // The words are the keyword, the inputs and the attributes.
  void read_statement(int64_t number, std::vector<std::string> names, std::span<const std::string> words) {
    Line line{{words[0], std::move(names), {}}, number};
    for (const std::string& word : words.subspan(1))
      (is_attribute(word) ? line.attributes : line.inputs).push_back(word);
    if (!line.is_port()) op_named(line.keyword);
    if (line.is_output() && line.inputs.size() != 1)
      invalid("output: it takes 1 tensor, not {}; each output has a line of its own", line.inputs.size());
    // With a blank beside an =, a key would be taken for an input.
    for (const std::string& word : line.attributes) {
      if (word.starts_with('=')) invalid("{}: expected key=value, with no blank beside the =", line.label());
    }
    for (const std::string& name : line.names) {
      if (name.empty()) invalid("{}: a name is empty", printable(line.keyword));
      const auto [other, is_new] = line_of_name_.emplace(name, lines_.size());
      if (is_new) continue;
      invalid("{}: the name '{}' is already defined in line {}", line.label(), printable(name),
              other->second < lines_.size() ? lines_[other->second].number : number);
    }
    lines_.push_back(std::move(line));
    require_few_tensors(std::max(lines_.size(), line_of_name_.size()));
  }

  // Graph reports a uid that is malformed or repeated.
  void choose_uids() {
    std::unordered_set<int64_t> given;
    std::vector<Line*> without;
    for (Line& line : lines_) {
      if (!line.is_port()) continue;
      const auto uid = std::ranges::find_if(line.attributes, [](auto& word) { return word.starts_with("uid="); });
      if (uid == line.attributes.end()) {
        without.push_back(&line);
      } else {
        given.insert(to_integer(uid->substr(4)).value_or(0));
      }
    }
    int64_t uid = 0;
    for (Line* line : without) {
      do ++uid;
      while (given.contains(uid));
      line->uid = uid;
    }
  }

  // A search in depth with a stack of its own, as a chain may be as long as the text.
  void add_with_inputs(size_t first) {
    if (lines_[first].state == State::added) return;
    std::vector<size_t> path{first};
    while (!path.empty()) {
      Line& line = lines_[path.back()];
      line.state = State::open;
      if (line.inputs_seen == line.inputs.size()) {
        in_line(line.number, [&] { add(line); });
        line.state = State::added;
        path.pop_back();
        continue;
      }
      const std::string& input = line.inputs[line.inputs_seen++];
      const auto found = line_of_name_.find(input);
      if (found == line_of_name_.end()) refuse_unknown(line, input);
      if (lines_[found->second].state == State::open)
        refuse_cycle({std::ranges::find(path, found->second), path.end()});
      if (lines_[found->second].state == State::waiting) path.push_back(found->second);
    }
  }

  void add(const Line& line) {
    std::vector<TensorId> inputs;
    inputs.reserve(line.inputs.size());
    for (const std::string& name : line.inputs) inputs.push_back(graph_.find_tensor(name).value());
    if (line.is_output()) {
      add_output_line(graph_, line, inputs[0]);
    } else {
      add_line(graph_, line, std::move(inputs));
    }
  }

  [[noreturn]] void refuse_unknown(const Line& line, const std::string& name) const {
    std::vector<std::string_view> names;
    for (const Line& other : lines_) {
      if (&other != &line) names.insert(names.end(), other.names.begin(), other.names.end());
    }
    const std::string hint = suggestion(name, names);
    invalid("line {}: {}: no tensor is named '{}'{}", line.number, line.label(), printable(name),
            hint.starts_with("did you") ? "; " + printable(hint, 200) : "");
  }

  // Each line of the cycle needs the next, and the last needs the first.
  [[noreturn]] void refuse_cycle(std::span<const size_t> cycle) const {
    constexpr size_t kMostShown = 8;
    std::string chain;
    for (const size_t index : cycle.first(std::min(cycle.size(), kMostShown)))
      chain += fmt::format("'{}' needs ", printable(lines_[index].names[0]));
    if (cycle.size() > kMostShown) chain += "... needs ";
    const Line& line = lines_[cycle[0]];
    invalid("line {}: {}: the graph has a cycle: {}'{}'", line.number, line.label(), chain, printable(line.names[0]));
  }

  Graph graph_;
  int64_t first_line_ = 0;
  std::vector<Line> lines_;
  std::unordered_map<std::string, size_t> line_of_name_;
};

}  // namespace

bool is_graph_text(std::string_view text) {
  bool is_graph = false;
  try {
    for_each_line(text, [&](int64_t /*number*/, std::string_view line) {
      const std::vector<std::string> words = split_words(line);
      is_graph = !words.empty() && words[0] == "graph";
      return words.empty();
    });
  } catch (const Error&) {
    return false;
  }
  return is_graph;
}

Graph parse_graph(std::string_view text) { return GraphParser(text).build(); }

}  // namespace hone::impl
