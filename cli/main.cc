// The command line: its flags, and how errors become exit statuses. docs/command-line.md is its manual.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstring>

#include "commands.h"

namespace hone::impl::cli {
namespace {

using Command = int (*)(const Arguments&);

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "hone " HONE_VERSION);
    app_.require_subcommand(1);
    app_.footer(
        "An INPUT is problem text, a file of problems, a CUTLASS result listing, or - for standard input:\n"
        "  hone tune 'conv c=64 k=64 in=56x56 filter=3x3 pad=1 act=relu const=b'\n"
        "  hone bench suites/resnet50.txt --against onednn\n"
        "Exit status: 0 done, 1 a check failed or no candidate worked, 2 bad input.");
    add_job("tune", "Find and store the fastest plan of each problem", tune);
    add_job("find", "Rank all candidates of one problem, and say why the others failed", find);
    CLI::App* command = add_job("run", "Execute a plan on .npy files", run);
    command->add_option("--in", arguments_.tensors_in, "An input: a, b, c, bias or scale")
        ->type_name("NAME=FILE")
        ->allow_extra_args(false);
    command->add_option("--out", arguments_.tensors_out, "An output: d, pre_act or reduced")
        ->type_name("NAME=FILE")
        ->allow_extra_args(false);
    command = add_job("bench", "Tune, then time the plans layer by layer and as one pass", bench);
    command->add_option("--against", arguments_.against, "Time this engine beside them, such as onednn")
        ->type_name("ENGINE");
    command = add_job("check", "Check engines against the reference, or against a CUTLASS listing", check);
    command->add_option("--write-listing", arguments_.write_listing, "Add each problem's line to this listing")
        ->type_name("FILE");
    command
        ->add_option("--fill", arguments_.fill,
                     "round (the default) as CUTLASS does today, or truncate as its shipped listings do")
        ->type_name("RULE");
    add_inputs(add(app_, "list", "Print the problems as problem text", list));
    add_options(add(app_, "devices", "List devices and engines, and why any is absent", devices),
                [](const OptionKey& key) { return key.of_context && key.name != "db"; });
    CLI::App* db = app_.add_subcommand("db", "Look after the store")->require_subcommand(1);
    add_options(add(*db, "list", "List the stored plans", list_store),
                [](const OptionKey& key) { return key.name == "db"; });
  }

  int run_command(int count, char** words) {
    try {
      app_.parse(count, words);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      if (count > 1 && words[1][0] != '-' && app_.get_subcommands().empty()) {
        std::vector<std::string_view> names;
        for (const CLI::App* each : app_.get_subcommands({})) names.push_back(each->get_name());
        invalid("there is no command '{}'; {}", printable(words[1]), suggestion(words[1], names));
      }
      invalid("{}; --help shows the usage", error.what());
    }
    return command_(arguments_);
  }

 private:
  CLI::App* add(CLI::App& parent, const std::string& name, const std::string& summary, Command command) {
    CLI::App* added = parent.add_subcommand(name, summary)->callback([this, command] { command_ = command; });
    added->add_flag("--json", arguments_.json, "Print one JSON object");
    return added;
  }

  CLI::App* add_inputs(CLI::App* command) {
    command->add_option("INPUT", arguments_.inputs, "Problem text, a file, or - for standard input")
        ->required()
        ->type_name("");
    return command;
  }

  void add_options(CLI::App* command, bool (*wanted)(const OptionKey&)) {
    for (const OptionKey& key : option_keys()) {
      if (!wanted(key)) continue;
      std::string flag = "--" + std::string(key.name);
      std::ranges::replace(flag, '_', '-');
      const auto keep = [this, &key](const std::string& value) {
        arguments_.options += fmt::format(" {}={}", key.name, as_word(value));
      };
      command->add_option_function<std::string>(flag, keep, std::string(key.help))
          ->type_name(std::string(key.value))
          ->take_last()
          ->group(key.of_context ? "Context" : "Plan");
    }
  }

  CLI::App* add_job(const std::string& name, const std::string& summary, Command command) {
    CLI::App* added = add_inputs(add(app_, name, summary, command));
    add_options(added, [](const OptionKey&) { return true; });
    return added;
  }

  CLI::App app_{"hone finds, checks, remembers and runs the fastest convolution or matrix product.", "hone"};
  Arguments arguments_;
  Command command_ = nullptr;
};

int complain(const char* message, int status) {
  std::fprintf(stderr, "hone: %s\n", message);
  return status;
}

}  // namespace
}  // namespace hone::impl::cli

int main(int count, char** words) {
  using namespace hone::impl::cli;  // NOLINT(google-build-using-namespace)
  using hone::Status;
  try {
    const int status = Parser().run_command(count, words);
    if (std::fflush(stdout) != 0) return complain("cannot write to standard output", kFailed);
    return interrupted() ? complain("interrupted; any plans found so far are stored", kInterrupted) : status;
  } catch (const hone::Error& error) {
    const bool ours = error.code() == Status::no_plan || error.code() == Status::device_error ||
                      error.code() == Status::internal_error;
    return complain(error.what(), ours ? kFailed : kBadInput);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", kBadInput);
  } catch (const std::exception& error) {
    return complain(error.what(), kFailed);
  }
}
