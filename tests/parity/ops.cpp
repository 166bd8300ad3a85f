#include <filesystem>

#include "driver.h"
#include "records.h"

void write_ops(const std::string& folder) {
  NamedTensors all;
  for (OpRecord& record : all_records()) {
    const auto note = [&](const std::string& what, const Tensor& x) {
      if (!all.emplace(record.name + "|" + what, x).second) throw Error("two records are named {}", record.name);
    };
    Tape tape;
    for (Tensor& x : record.inputs) x = is_floating(x.dtype()) ? tape.watch(detach(x)) : x;
    const Tensor y = record.op(record.inputs);
    const Gradients gradients = is_floating(y.dtype()) ? tape.backward(y, upstream_for(y)) : Gradients();
    note("output", y);
    for (size_t k = 0; const Tensor& x : record.inputs) {
      if (is_floating(y.dtype()) && is_floating(x.dtype())) note(fmt::format("gradient {}", k), gradients[x]);
      note(fmt::format("input {}", k++), x);
    }
  }
  save_tensors(all, folder + "/ops.safetensors");
}

void rewrite_npy_files(const std::string& folder) {
  const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(folder), {});
  for (const std::string path : files) save_npy(load_npy(path), path);
}
