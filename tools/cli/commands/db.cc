// hone db.
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/files.h"
#include "base/log.h"
#include "plan/planning.h"
#include "store/import.h"
#include "store/journal.h"
#include "store/local_size_file.h"
#include "store/prune.h"
#include "tools/cli/reading.h"
#include "tools/cli/table.h"

namespace hone::impl::cli {
namespace {

const BusyHandler::Limits kUntilInterrupted{.interrupted = interrupted};

Store open_store(const Arguments& arguments) {
  const StorePlace place = store_place(context_options(arguments.options).db);
  if (place.homeless) fail(Status::store_error, "{}", kHomeless);
  return Store(place, "", kUntilInterrupted);
}

// A file of local sizes does not name its device, so the flags do.
LocalSizeTable table_of(Store& store, const Arguments& arguments) {
  return {store, open_device(context_options("device=opencl " + arguments.options), nullptr, nullptr)->fingerprint()};
}

// What the files of an import hold between them.
struct Imports {
  Import results{kUntilInterrupted};
  std::optional<LocalSizes> sizes;

  void add(const std::string& path) {
    if (path != "-" && is_database_file(path)) return results.add(*Store::read_only(path, kUntilInterrupted));
    TextStream text(open_file(path), path);
    if (at_place(shown_path(path), [&] { return is_export(text.start()); }))
      return at_place(shown_path(path), [&] { results.add(text); });
    const std::string contents = text.read_all();
    at_place(shown_path(path), [&] {
      if (trimmed(contents).empty()) return warn(shown_path(path) + " is empty, so it adds nothing");
      if (!is_local_size_file(contents))
        invalid(
            "this is no store, no export (which starts with 'hone store'), and no file of local sizes (rows of "
            "id;x;y;z)");
      if (!sizes) sizes.emplace();
      sizes->merge(read_local_sizes(contents));
    });
  }
};

// A problem that is too large for the device is missing too.
bool is_missing(const std::shared_ptr<Context>& context, const Problem& problem) {
  try {
    return !is_tuned(context, problem, context->options);
  } catch (const Error& error) {
    if (error.code() != Status::out_of_memory) throw;
    return true;
  }
}

Json counts_json(const ExportCounts& counts) {
  return {{"problems", counts.problems}, {"local_sizes", counts.local_sizes}};
}

void throw_if_interrupted() {
  if (interrupted()) fail(Status::store_error, "interrupted");
}

}  // namespace

int list_store(const Arguments& arguments) {
  Store store = open_store(arguments);
  Json plans = Json::array();
  Table table({"problem", ">time", "plan", "cache", ">threads", "device"});
  for (const auto& [key, tag, seconds] : store.list()) {
    throw_if_interrupted();
    if (!arguments.json) {
      table.add({printable(key.problem, 400), time_text(seconds), printable(tag, 200), printable(key.cache),
                 std::to_string(key.threads), printable(key.device, 200)});
      continue;
    }
    plans.push_back({{"problem", key.problem},
                     {"device", key.device},
                     {"tag", tag},
                     {"seconds", seconds},
                     {"threads", key.threads},
                     {"cache", key.cache}});
  }
  arguments.json ? print_json({{"plans", plans}}) : table.print();
  return kDone;
}

int export_store(const Arguments& arguments) {
  constexpr std::array<std::string_view, 3> kFormats{"hone", "lws", "lws-bare"};
  const std::string_view format =
      kFormats[arguments.format.empty() ? 0 : Word{"--format", arguments.format}.choice(kFormats)];
  const std::string& path = arguments.inputs.front();
  if (path == "-" && arguments.json) invalid("the export and --json cannot both go to standard output");
  if (format != "hone" && !arguments.fingerprint.empty())
    invalid("--fingerprint does not go with --format {}; --device chooses the device", format);
  Store store = open_store(arguments);
  if (std::error_code ignored; std::filesystem::equivalent(path, store.path(), ignored))
    invalid("{} is the store itself", shown_path(path));
  ExportCounts counts;
  const auto produce = [&](const Append& append) {
    if (format == "hone") {
      counts = write_export(store, arguments.fingerprint, append);
    } else {
      const LocalSizes sizes = table_of(store, arguments).export_all();
      counts.local_sizes = std::ssize(sizes);
      append(write_local_sizes(sizes, format == "lws"));
    }
  };
  path == "-" ? produce([](std::string_view piece) { fmt::print("{}", piece); }) : write_file_in_pieces(path, produce);
  if (arguments.json) print_json(counts_json(counts));
  return kDone;
}

int import_store(const Arguments& arguments) {
  Imports imports;
  for (const std::string& path : arguments.inputs) imports.add(path);
  Store store = open_store(arguments);
  if (imports.sizes) table_of(store, arguments).import_all(*imports.sizes, arguments.replace);
  Import::Counts counts = imports.results.merge_into(store, arguments.replace);
  if (imports.sizes) counts.local_sizes += std::ssize(*imports.sizes);
  Json result = counts_json(counts);
  result["changed"] = counts.changed;
  if (arguments.json) print_json(result);
  return kDone;
}

int prune_store(const Arguments& arguments) {
  Store store = open_store(arguments);  // First, as an OpenCL driver makes a home folder that is missing.
  Pruning pruning{{}, arguments.other_devices};
  if (arguments.keep) pruning.keep = Word{"--keep", *arguments.keep}.integer(1, INT32_MAX);
  if (arguments.older_than) {
    const Word days{"--older-than", *arguments.older_than};
    if (days.real() < 0) days.refuse("expected days, 0 or more");
    pruning.older_than = days.real();
  }
  Options options = context_options(arguments.options);
  for (const std::string& name : list_devices(options).present) {
    options.device = name;
    try {
      const std::unique_ptr<Device> device = open_device(options, nullptr, nullptr);
      for (const Engine* engine : device->engines(true).engines)
        pruning.devices[device->fingerprint()][engine->info().name] = engine->info().version;
    } catch (const Error& error) {
      if (pruning.other_devices) throw;  // Its results would be taken for another machine's.
      warn(error.what());
    }
  }
  const int64_t removed = prune(store, pruning);
  arguments.json ? print_json({{"removed", removed}}) : fmt::print("{} results removed\n", removed);
  return kDone;
}

int list_missing(const Arguments& arguments) {
  Inputs inputs(arguments, Purpose::tuning);
  const std::shared_ptr<Context>& context = inputs.context();
  std::set<std::string> seen;
  Json problems = Json::array();
  for (const Item& item : inputs.items) {
    throw_if_interrupted();
    const Problem& problem = item.problem.value();
    if (!seen.insert(key_text(problem)).second) continue;
    if (context->options.mode != Mode::retune && !is_missing(context, problem)) continue;
    problems.push_back({{"problem", canonical_text(problem)},
                        {"name", problem.name},
                        {"count", problem.count},
                        {"flops", problem.flops()}});
    if (!arguments.json) fmt::print("{}\n", labelled_text(problem));
  }
  if (arguments.json) {
    print_json({{"problems", problems}, {"distinct", seen.size()}});
  } else if (!problems.empty()) {
    std::fflush(stdout);
    fmt::print(stderr, "hone: `hone tune` has not finished {} of {}\n", problems.size(),
               count_text(seen.size(), "problem"));
  }
  return problems.empty() ? kDone : kUntuned;
}

}  // namespace hone::impl::cli
