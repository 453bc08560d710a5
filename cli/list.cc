// hone list, hone devices and hone db list.
#include <nlohmann/json.hpp>

#include "commands.h"
#include "table.h"

namespace hone::impl::cli {

int list(const Arguments& arguments) {
  Json problems = Json::array();
  for (const Item& item : read_problems(arguments.inputs)) {
    problems.push_back(
        {{"problem", canonical_text(*item.problem)}, {"name", item.problem->name}, {"count", item.problem->count}});
    if (!arguments.json) fmt::print("{}\n", labelled_text(*item.problem));
  }
  if (arguments.json) print_json({{"problems", problems}});
  return kDone;
}

int devices(const Arguments& arguments) {
  const Context context(arguments.options);
  const Device& device = *context.device;
  const EngineList offered = device.engines(true);
  Table table({"device", "engine", ""});
  table.add({context.options.device, "", fmt::format("{}; {} threads", device.fingerprint(), device.threads())});
  Json engines = Json::array();
  for (const Engine* engine : offered.engines) {
    const EngineInfo& info = engine->info();
    engines.push_back({{"name", info.name},
                       {"available", true},
                       {"summary", info.summary},
                       {"version", info.version},
                       {"vendor", info.vendor}});
    table.add({"", info.name, info.summary});
  }
  for (const Absence& absent : offered.absent) {
    engines.push_back({{"name", absent.name}, {"available", false}, {"reason", absent.reason}});
    table.add({"", absent.name, "absent: " + absent.reason});
  }
  Json all = Json::array();
  all.push_back({{"name", context.options.device},
                 {"available", true},
                 {"fingerprint", device.fingerprint()},
                 {"threads", device.threads()},
                 {"engines", engines}});
  for (const Absence& absent : absent_devices()) {
    all.push_back({{"name", absent.name}, {"available", false}, {"reason", absent.reason}});
    table.add({absent.name, "", "absent: " + absent.reason});
  }
  arguments.json ? print_json({{"devices", all}}) : table.print();
  return kDone;
}

int list_store(const Arguments& arguments) {
  Store store(context_options(arguments.options).db.value_or(default_store_path()));
  Json plans = Json::array();
  Table table({"problem", ">time", "plan", "cache", ">threads", "device"});
  for (const auto& [key, tag, seconds] : store.list()) {
    plans.push_back({{"problem", key.problem},
                     {"device", key.device},
                     {"tag", tag},
                     {"seconds", seconds},
                     {"threads", key.threads},
                     {"cache", key.cache}});
    table.add({printable(key.problem, 400), time_text(seconds), printable(tag, 200), printable(key.cache),
               std::to_string(key.threads), printable(key.device, 200)});
  }
  arguments.json ? print_json({{"plans", plans}}) : table.print();
  return kDone;
}

}  // namespace hone::impl::cli
