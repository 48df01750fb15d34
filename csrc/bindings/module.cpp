// The compiled module of one instruction set. It only registers each file's bindings.
#include <pybind11/pybind11.h>

namespace judder::bindings {
void bind_machine(pybind11::module_&);
void bind_rows(pybind11::module_&);
void bind_features(pybind11::module_&);
void bind_envelope(pybind11::module_&);
void bind_resample(pybind11::module_&);
void bind_verdicts(pybind11::module_&);
void bind_stream(pybind11::module_&);
void bind_segments(pybind11::module_&);
void bind_network(pybind11::module_&);
void bind_fitting(pybind11::module_&);
void bind_experts(pybind11::module_&);
void bind_reductions(pybind11::module_&);
void bind_landmarks(pybind11::module_&);
void bind_svit(pybind11::module_&);
}  // namespace judder::bindings

PYBIND11_MODULE(JUDDER_MODULE, module) {
  using namespace judder::bindings;
  bind_machine(module);
  bind_rows(module);
  bind_features(module);
  bind_envelope(module);
  bind_resample(module);
  bind_verdicts(module);
  bind_stream(module);
  bind_segments(module);
  bind_network(module);
  bind_fitting(module);
  bind_experts(module);
  bind_reductions(module);
  bind_landmarks(module);
  bind_svit(module);
}
