// What the processor can run, and how many of its threads the kernels use.
#include <xsimd/config/xsimd_cpuid.hpp>

#include "bindings/arrays.hpp"
#include "cpu/threads.hpp"

namespace judder::bindings {

void bind_machine(py::module_& module) {
  module.def("set_num_threads", &cpu::set_num_threads, "count"_a);
  module.def("num_threads", &cpu::num_threads);
  module.def("instruction_sets", [] {
    const auto available = xsimd::available_architectures();
    py::list names;
    names.append("baseline");
    if (available.fma3_avx2) names.append("avx2");
    if (available.avx512cd && available.avx512dq && available.avx512bw) names.append("avx512");
    return names;
  });
}

}  // namespace judder::bindings
