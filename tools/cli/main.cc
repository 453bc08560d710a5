// The command line: its flags, and how errors become exit statuses. docs/command-line.md is its manual.
#include <CLI/CLI.hpp>
#include <cstring>

#include "tools/cli/commands.h"
#include "tools/cli/help.h"
#include "tools/cli/kernel.h"

namespace hone::impl::cli {
namespace {

using Command = int (*)(const Arguments&);

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "hone " HONE_VERSION);
    app_.require_subcommand(1);
    app_.footer(help_footer(""));
    add_reports(add_shard(add_job("tune", "Find and store the fastest plan of each problem", tune)));
    add_job("find", "Rank all candidates of one problem of one size, and say why the others failed", find);
    CLI::App* command = add_job("run", "Execute a problem, a graph or a whole model on .npy files", run);
    add_tensors_in(command, "An input of a model or a graph; of a problem, a, b, c, bias or scale");
    command
        ->add_option("--out", arguments_.tensors_out,
                     "An output of a model or a graph; of a problem, d, pre_act or reduced")
        ->type_name("NAME=FILE")
        ->allow_extra_args(false);
    command = add_job("bench", "Tune, then time the plans layer by layer, as one pass, and as a whole model", bench);
    add_tensors_in(command, "An input of a whole model or a graph, which is otherwise made up");
    add_reports(command);
    command->add_option("--against", arguments_.against, "Time this engine beside them, such as onednn")
        ->type_name("ENGINE");
    command
        ->add_option("--against-options", arguments_.against_options, "Options for that engine, such as mode=heuristic")
        ->type_name("WORDS")
        ->needs("--against");
    command = add_job("check", "Check engines against the reference, or against a CUTLASS listing", check);
    command->add_option("--write-listing", arguments_.write_listing, "Add each problem's line to this listing")
        ->type_name("FILE");
    command
        ->add_option("--fill", arguments_.fill,
                     "round (the default) as CUTLASS does today, or truncate as its shipped listings do")
        ->type_name("RULE");
    add_shard(add_job("list", "Print the problems as text or as another tool's lines, or a model as a graph", list))
        ->add_option("--format", arguments_.format,
                     "hone (the default), benchdnn or miopen; of a model or a graph, also graph or steps")
        ->type_name("NAME");
    add_kernel();
    add_options(add(app_, "devices", "List devices and engines, and why any is absent", devices),
                [](const OptionKey& key) { return key.of_context && !key.name.ends_with("db"); });
    add_store_commands(*app_.add_subcommand("db", "Look after the store")->require_subcommand(1));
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
    if (app_.got_subcommand("db")) catch_interrupts(Waits::fail);
    return command_(arguments_);
  }

 private:
  CLI::App* add(CLI::App& parent, const std::string& name, const std::string& summary, Command command) {
    CLI::App* added = parent.add_subcommand(name, summary)->callback([this, command] { command_ = command; });
    added->footer(help_footer(&parent == &app_ ? name : parent.get_name() + ' ' + name));
    added->add_flag("--json", arguments_.json, "Print one JSON object");
    return added;
  }

  CLI::App* add_inputs(CLI::App* command) {
    command->add_option("INPUT", arguments_.inputs, "Problem text, a file, or - for standard input")
        ->required()
        ->type_name("");
    command
        ->add_option("--set", arguments_.reading.set,
                     "Override a key of every problem, such as n=8, or m=1..512 for a range")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    command->add_option("--only", arguments_.reading.only, "Keep the problems whose name matches")
        ->type_name("GLOB")
        ->allow_extra_args(false);
    command
        ->add_option("--dim", arguments_.reading.dims,
                     "Bind a symbolic size of a model or a graph, such as batch=8, or tokens=1..512 for a range")
        ->type_name("NAME=SIZE")
        ->allow_extra_args(false);
    command->add_flag("--whole", arguments_.whole, "Take a model as one graph, and leave out its single layers");
    return command;
  }

  void add_tensors_in(CLI::App* command, const std::string& help) {
    command->add_option("--in", arguments_.tensors_in, help)->type_name("NAME=FILE")->allow_extra_args(false);
  }

  CLI::App* add_shard(CLI::App* command) {
    command->add_option("--shard", arguments_.reading.shard, "Keep part I, counted from 1, of N parts of equal cost")
        ->type_name("I/N");
    return command;
  }

  void add_store_commands(CLI::App& db) {
    add_options(add(db, "list", "List the stored plans", list_store),
                [](const OptionKey& key) { return key.name == "db"; });
    const auto names_a_table = [](const OptionKey& key) {
      return key.of_context && key.name != "threads" && key.name != "base_db";
    };
    CLI::App* command = add(db, "export", "Write the store as text, or a device's local work sizes", export_store);
    command->add_option("FILE", arguments_.inputs, "The file to write, or - for standard output")
        ->required()
        ->expected(1)
        ->type_name("");
    command
        ->add_option("--format", arguments_.format,
                     "hone (the default); lws or lws-bare: Arm Compute Library's file, with its header line or without")
        ->type_name("NAME");
    command->add_option("--fingerprint", arguments_.fingerprint, "Only the devices whose fingerprints hold this text")
        ->type_name("TEXT");
    add_options(command, names_a_table);
    command = add(db, "import", "Merge files into the store", import_store);
    command->add_option("FILE", arguments_.inputs, "Exports, other stores, or files of local work sizes")
        ->required()
        ->type_name("");
    command->add_flag("--replace", arguments_.replace,
                      "First remove the files' problems; for a file of local work sizes, all of the device's sizes");
    add_options(command, names_a_table);
    command = add(db, "prune", "Remove stale results, and any others that the flags name", prune_store);
    command->add_option("--keep", arguments_.keep, "Keep only the N fastest working candidates of each engine")
        ->type_name("N");
    command
        ->add_option("--older-than", arguments_.older_than, "Remove the problems that have not changed for this long")
        ->type_name("DAYS");
    command->add_flag("--other-devices", arguments_.other_devices,
                      "Remove all that belongs to devices that are not here");
    add_options(command, [](const OptionKey& key) {
      return key.name == "db" || key.name.find("_librar") != std::string_view::npos;
    });
    add_options(add_inputs(add(db, "missing", "Print the problems that `hone tune` has not finished", list_missing)),
                [](const OptionKey&) { return true; });
  }

  void add_reports(CLI::App* command) {
    command->add_option("--report", arguments_.report, "Also write the results as one self-contained page")
        ->type_name("FILE.html");
    command->add_option("--csv", arguments_.csv, "Also write the results as a table; with no file, print only that")
        ->type_name("[FILE.csv]")
        ->expected(0, 1)
        ->default_str("-");
  }

  void add_kernel() {
    KernelFlags& flags = arguments_.kernel;
    CLI::App* command = add(app_, "kernel", "Tune your own C, C++, OpenCL or CUDA kernel", kernel);
    command->preparse_callback([this](size_t) { arguments_.options = "device= isolate=1"; });
    const auto flag = [&](const char* name, auto& value, const char* type, const char* help) {
      return command->add_option(name, value, help)->type_name(type);
    };
    flag("SPEC", arguments_.inputs, "", "A specification in the T1 format, or - for standard input")->expected(1);
    command->add_flag("--dry-run", flags.dry_run, "Print the knobs and the size of the space, and run nothing");
    flag("--strategy", flags.strategy, "NAME",
         "exhaustive, random, local or model (default: exhaustive if the limits cover the space, else model)");
    flag("--max-evaluations", flags.max_evaluations, "N", "Stop after this many new candidates");
    flag("--seed", flags.seed, "N", "Of the search (default: 0)");
    flag("--baseline", flags.baseline, "KNOB=VALUE,...",
         "The configuration that the others must agree with, `default`, or `none` to check nothing");
    flag("--size", flags.sizes, "NxM",
         "In place of the ProblemSize; repeat it to tune several sizes, one after the other")
        ->allow_extra_args(false);
    flag("--start-from", flags.start_from, "FILE",
         "Start from the results of this kernel elsewhere, in Kernel Tuner's cache or a T4 file");
    flag("--replay", arguments_.inputs, "FILE",
         "Search the results in Kernel Tuner's cache or a T4 file, and run nothing")
        ->expected(1)
        ->each([&flags](const std::string&) { flags.replay = true; })
        ->excludes("SPEC", "--baseline", "--size");
    flag("--output", flags.output, "FILE.json", "Write all results in the T4 format");
    flag("--header", flags.header, "FILE.h", "Write the winner as macros");
    add_reports(command);
    add_options(command, kernel_takes);
    for (const auto& [name, help] :
         {std::pair{"--device", "opencl:N or cuda:N (default: the one that the specification implies)"},
          {"--threads", "How many candidates are built at once (default: the usable CPUs)"},
          {"--mode", "retune measures again what the store has"},
          {"--isolate", "0 runs the candidates in this process, and not in a worker"}})
      command->get_option(name)->description(help);
  }

  void add_options(CLI::App* command, bool (*wanted)(const OptionKey&)) {
    for (const OptionKey& key : option_keys()) {
      if (!wanted(key) || key.name == "claim") continue;  // The command line has no host to leave nodes to.
      const auto keep = [this, &key](const std::string& value) {
        arguments_.flags[std::string(key.name)] = value;
        arguments_.options += fmt::format(" {}={}", key.name, as_word(value));
      };
      command->add_option_function<std::string>(flag_of(key.name), keep, std::string(key.help))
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

  CLI::App app_{"hone finds, checks, remembers and runs the fastest kernels of a neural network.", "hone"};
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
  if (count == 2 && std::strcmp(words[1], "worker") == 0) return worker();
  hone::impl::be_own_worker("worker");
  try {
    const int status = Parser().run_command(count, words);
    const bool flushed = std::fflush(stdout) == 0;
    if (interrupted()) return complain("interrupted", kInterrupted);
    return flushed ? status : complain("cannot write to standard output", kFailed);
  } catch (const hone::Error& error) {
    const bool ours = error.code() == Status::no_plan || error.code() == Status::device_error ||
                      error.code() == Status::internal_error;
    return complain(error.what(), interrupted() ? kInterrupted : ours ? kFailed : kBadInput);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", kBadInput);
  } catch (const std::exception& error) {
    return complain(error.what(), interrupted() ? kInterrupted : kFailed);
  }
}
