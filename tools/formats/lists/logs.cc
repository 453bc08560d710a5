#include "tools/formats/lists/logs.h"

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

#include "tools/formats/lists/benchdnn.h"
#include "tools/formats/lists/csv.h"
#include "tools/formats/lists/cutlass_profiler.h"
#include "tools/formats/lists/miopen.h"
#include "tools/formats/lists/onednn_verbose.h"
#include "tools/formats/lists/pasted_text.h"
#include "tools/formats/lists/problem_list.h"
#include "tools/formats/lists/profiler_output.h"
#include "tools/formats/lists/shell.h"

namespace hone::impl::lists {
namespace {

enum class Tool { miopen, profiler, benchdnn };

struct Invocation {
  Tool tool;
  Command command;
  size_t first_argument;

  Words arguments() const { return Words(command.words).subspan(first_argument); }
};

bool starts_profiler_flags(std::string_view line) { return lower_case(line.substr(0, 12)) == "--operation="; }

bool is_output(std::string_view line) {
  return !is_batch_line(line) && (is_onednn_verbose_line(line) || starts_profiler_output(line));
}

// NOLINTNEXTLINE(misc-no-recursion): each level of quotes needs twice the backslashes of the last.
void add_invocations(std::string_view line, std::vector<Invocation>& found) {
  for (Command& command : commands_in(line)) {
    // A command that a script prints and then runs counts once.
    if (command.words.empty() || command.words[0] == "echo" || command.words[0] == "printf") continue;
    if (const auto of_miopen = miopen_arguments(command.words)) {
      found.push_back({Tool::miopen, std::move(command), *of_miopen});
    } else if (const auto of_profiler = profiler_arguments(command.words)) {
      found.push_back({Tool::profiler, std::move(command), *of_profiler});
    } else if (const auto of_benchdnn = benchdnn_arguments(command.words)) {
      found.push_back({Tool::benchdnn, std::move(command), *of_benchdnn});
    } else {
      for (const std::string& text : command.quoted) add_invocations(text, found);
    }
  }
}

std::vector<Invocation> invocations_in(std::string_view line) {
  std::vector<Invocation> found;
  // The names in a batch file of benchdnn may hold anything.
  if (!is_batch_line(line) || starts_profiler_flags(line)) add_invocations(line, found);
  return found;
}

bool starts_with_flag(std::string_view line) {
  line = trimmed(line);
  const std::string_view first = line.substr(0, line.find_first_of(" \t"));
  return (first.size() == 2 && first[0] == '-' && first[1] != '-') || is_long_option(first);
}

// Whether the flags of `next` belong to this line. A mail or a page that wraps a command adds no backslash.
bool may_wrap(const std::string& line, std::string_view next) {
  const std::vector<Invocation> found = invocations_in(line);
  if (found.empty() || found.back().tool == Tool::benchdnn || !found.back().command.comment.empty()) return false;
  // The profiler's flags are a command by themselves if they start with the operation, and a command has only one.
  return !starts_profiler_flags(next) ||
         (found.back().tool == Tool::profiler && std::ranges::none_of(found.back().arguments(), starts_profiler_flags));
}

// Joins the lines of the command that starts at lines[index], and moves `index` to the last of them.
std::string logical_line(const Source& source, size_t& index) {
  std::string text(trimmed(source.lines[index]));
  bool wraps = false;
  for (size_t next = index + 1;; ++next) {
    while (next < source.lines.size() && is_blank(source.lines[next])) ++next;
    // PowerShell and cmd have marks of their own.
    const bool has_mark = (text.ends_with('\\') || text.ends_with(" `") || text.ends_with(" ^")) &&
                          source.lines[index].find(" #") == std::string::npos;
    if (has_mark) text.pop_back();
    if (next == source.lines.size()) return text;
    const std::string& line = source.lines[next];
    if (!has_mark) {
      const std::string_view flags = trimmed(line);
      wraps = starts_with_flag(flags) && ((wraps && !starts_profiler_flags(flags)) || may_wrap(text, flags));
    }
    if (!has_mark && !wraps) return text;
    if (!has_mark || is_space(line[0]) || line[0] == '-') text += ' ';
    text += trimmed(line);
    index = next;
  }
}

class LogReader {
 public:
  LogReader(const Source& source, Reading& reading)
      : source_(source), reading_(reading), batch_(reading, source.path) {}

  void read() {
    for (size_t i = 0; i < source_.lines.size(); ++i) {
      if (is_blank(source_.lines[i])) continue;
      const std::string place = source_.place(i), line = logical_line(source_, i);
      read_line(line, place);
    }
    throw_if_unread();
    if (const auto header = csv_header_line(source_); header && !is_output(source_.lines[*header]))
      left_out(source_.place(*header), "this table");
    if (!has_output_) return;
    // What a tool prints adds nothing to the command that it ran.
    if (!tools_.contains(Tool::profiler)) read_profiler_output(source_, reading_);
    if (!tools_.contains(Tool::benchdnn)) read_onednn_verbose(source_, reading_);
  }

 private:
  void read_line(const std::string& line, const std::string& place) {
    if (const std::optional<std::string_view> reproducer = reproducer_in(line)) return read_result(*reproducer, place);
    const std::vector<Invocation> found = invocations_in(line);
    for (const Invocation& each : found) {
      tools_.insert(each.tool);
      if (each.tool == Tool::benchdnn) {
        read_benchdnn_command(each.arguments(), place);
      } else if (each.tool == Tool::profiler) {
        at_place(place, [&] { read_profiler_command(place, each.arguments(), reading_); });
      } else if (!is_echo(each)) {
        at_place(place, [&] { read_miopen_command(place, each.arguments(), each.command.comment, reading_); });
      }
    }
    if (!found.empty()) return;
    has_output_ = has_output_ || is_output(line);
    if (tools_.contains(Tool::benchdnn) && is_batch_line(line)) {
      batch_.read_line(line, place);
    } else if (has_benchdnn_problem(line) || is_problem_line(line)) {
      left_out(place, "this problem");
    } else if (line.find('#') != std::string::npos && !invocations_in(commands_in(line).back().comment).empty()) {
      reading_.warnings.add(place, "left out: the command after # is taken as a comment");
    }
  }

  void left_out(const std::string& place, std::string_view what) {
    reading_.warnings.add(place, fmt::format("left out: {} is in a script or log; give it in a file of its own", what));
  }

  // MIOpenDriver prints its own command, and the library logs its search for a kernel and then the kernel's run.
  bool is_echo(const Invocation& each) {
    const std::vector<std::string>& words = each.command.words;
    const bool is_bare = each.first_argument == 1 && lower_case(words[0]).starts_with("miopendriver");
    const bool is_search = std::ranges::any_of(words, [](const auto& word) { return word.starts_with("[LogCmdFind"); });
    const bool repeats = std::ranges::equal(each.arguments(), last_miopen_.arguments) &&
                         ((is_bare && !last_miopen_.is_bare) || (!is_search && last_miopen_.is_search));
    last_miopen_ = {{each.arguments().begin(), each.arguments().end()}, is_bare, is_search};
    return repeats;
  }

  // A command may name a batch file that is on another machine. That does no harm if its results follow.
  void read_benchdnn_command(Words arguments, const std::string& place) {
    throw_if_unread();
    const size_t first = reading_.items.size();
    try {
      batch_.read_command(arguments, place);
    } catch (const Error&) {
      if (!batch_.lacks_include()) throw;
      unread_ = std::current_exception();
    }
    for (size_t i = first; i < reading_.items.size(); ++i) seen_.insert(identity_of(reading_.items[i]));
  }

  // benchdnn may print a problem three times: as it starts it, with its verdict, and with its time.
  void read_result(std::string_view reproducer, const std::string& place) {
    tools_.insert(Tool::benchdnn);
    unread_ = nullptr;
    const size_t first = reading_.items.size();
    BatchReader(reading_, source_.path).read_line(reproducer, place);
    reading_.drop_repeats(first, seen_);
  }

  void throw_if_unread() const {
    if (unread_) std::rethrow_exception(unread_);
  }

  const Source& source_;
  Reading& reading_;
  BatchReader batch_;
  std::set<Tool> tools_;
  bool has_output_ = false;     // Of oneDNN or of the profiler.
  std::set<std::string> seen_;  // The problems of benchdnn so far.
  std::exception_ptr unread_;
  struct {
    std::vector<std::string> arguments;
    bool is_bare = false, is_search = false;
  } last_miopen_;
};

}  // namespace

bool has_log_line(const Source& source, size_t count) {
  const Source typed = as_typed(source, count);
  // The title of a table may name a tool and its operation.
  const auto is_command = [&](const Invocation& each) {
    return count == source.lines.size() || each.tool == Tool::benchdnn || each.arguments().size() > 1;
  };
  for (size_t i = 0; i < count; ++i) {
    if (is_blank(typed.lines[i])) continue;
    const std::string line = logical_line(typed, i);
    if (std::ranges::any_of(invocations_in(line), is_command) || reproducer_in(line) || is_output(line)) return true;
  }
  return false;
}

void read_log(const Source& source, Reading& reading) {
  const Source typed = as_typed(source, source.lines.size());
  LogReader(typed, reading).read();
}

}  // namespace hone::impl::lists
