// hone devices.
#include <nlohmann/json.hpp>

#include "tools/cli/commands.h"
#include "tools/cli/table.h"

namespace hone::impl::cli {
namespace {

Json describe(const std::string& name, const Device& device, Table& table) {
  const EngineList offered = device.engines(true);
  table.add({name, "", description_of(device)});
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
  return {{"name", name},
          {"available", true},
          {"fingerprint", device.fingerprint()},
          {"threads", device.threads()},
          {"engines", engines}};
}

}  // namespace

int devices(const Arguments& arguments) {
  Options options = context_options(arguments.options);
  DeviceNames names = list_devices(options);
  // A device that is asked for by name must open.
  const std::string asked = options.device;
  if (asked != "cpu") names.present = {asked};
  Table table({"device", "engine", ""});
  Json all = Json::array();
  for (const std::string& name : names.present) {
    options.device = name;
    try {
      all.push_back(describe(name, *open_device(options, nullptr, nullptr), table));
    } catch (const Error& error) {
      if (name == asked) throw;
      names.absent.push_back({name, error.what()});
    }
  }
  for (const Absence& absent : names.absent) {
    all.push_back({{"name", absent.name}, {"available", false}, {"reason", absent.reason}});
    table.add({absent.name, "", "absent: " + absent.reason});
  }
  arguments.json ? print_json({{"devices", all}}) : table.print();
  return kDone;
}

}  // namespace hone::impl::cli
