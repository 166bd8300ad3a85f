#include "onnx.h"
#include <reel/core/file.h>

#include "driver.h"

void run_onnx_nodes(const std::string& folder) {
  Adapters adapters = tensor_adapters();
  adapters.merge(network_adapters());
  const auto nodes = nlohmann::json::parse(read_file(folder + "/nodes.json"));
  auto notes = nlohmann::json::object();
  for (const auto& [name, node] : nodes.items()) {
    const std::string path = fmt::format("{}/{}", folder, name);
    const Strings names = node["outputs"];
    try {
      if (!adapters.contains(node["op"])) throw Skip{"an op that Reel lacks"};
      const Outputs outputs = adapters.at(node["op"])({load_tensors(path + ".in"), node["attributes"], names.size()});
      NamedTensors named;
      for (size_t k = 0; k < std::min(outputs.size(), names.size()); ++k) named[names[k]] = outputs[k];
      save_tensors(named, path + ".out");
    } catch (const Skip& skip) {
      notes[name]["skipped"] = skip.reason;
    } catch (const std::exception& error) {
      notes[name]["error"] = error.what();
    }
  }
  write_file(folder + "/notes.json", notes.dump());
}
