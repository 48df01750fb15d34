cmake_minimum_required(VERSION 3.24)
project(judder LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Set XSIMD_INCLUDE_DIR to build against a system copy instead.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
  OUTPUT_VARIABLE pythran OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp HINTS ${pythran} REQUIRED)

include_directories(csrc)
include_directories(SYSTEM ${XSIMD_INCLUDE_DIR})
if(MSVC)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:/W3> $<$<COMPILE_LANGUAGE:CXX>:/utf-8>)
else()
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-fno-math-errno>")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12.3)
  # Its own AVX-512 intrinsics set these off (GCC bug 105593).
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
endif()

# One module per instruction set, so that no wide instruction reaches the baseline.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  set(JUDDER_LEVELS "baseline;avx2;avx512" CACHE STRING "Instruction sets to build")
  if(MSVC)
    set(flags_avx2 /arch:AVX2)
    set(flags_avx512 /arch:AVX512)
  else()
    set(flags_baseline -march=x86-64-v2)
    set(flags_avx2 -march=x86-64-v3)
    set(flags_avx512 -march=x86-64-v4)
  endif()
else()
  set(JUDDER_LEVELS baseline)
endif()

file(GLOB kernels CONFIGURE_DEPENDS csrc/cpu/*.cpp)
file(GLOB bindings CONFIGURE_DEPENDS csrc/bindings/*.cpp)
list(FILTER bindings EXCLUDE REGEX "/module.cpp$")
add_library(bindings OBJECT ${bindings})
target_link_libraries(bindings PUBLIC pybind11::module)

foreach(level IN LISTS JUDDER_LEVELS)
  add_library(kernels_${level} OBJECT ${kernels})
  target_compile_options(kernels_${level} PRIVATE ${flags_${level}})
  pybind11_add_module(_${level} NO_EXTRAS csrc/bindings/module.cpp)
  target_compile_definitions(_${level} PRIVATE JUDDER_MODULE=_${level})
  target_link_libraries(_${level} PRIVATE bindings kernels_${level} Threads::Threads)
  install(TARGETS _${level} DESTINATION judder/backend)
endforeach()

set(JUDDER_CUDA AUTO CACHE STRING "Build the CUDA module: AUTO, ON or OFF")
# Machine code runs on later minor versions of its compute capability, except on Tegra (8.7, Jetson
# Orin). Any other GPU compiles the newest PTX that it supports, so 7.5's covers every remaining one.
if(NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "75;80-real;87-real;90" CACHE STRING "GPUs to build for")
endif()
if(NOT JUDDER_CUDA MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "JUDDER_CUDA must be AUTO, ON or OFF, not '${JUDDER_CUDA}'.")
elseif(JUDDER_CUDA STREQUAL AUTO)
  # In a process of its own: even finding a compiler that doesn't match the host's is fatal.
  set(trial ${CMAKE_BINARY_DIR}/cuda_trial)
  file(REMOVE_RECURSE ${trial})
  file(WRITE ${trial}/settings.cmake "")
  foreach(setting CXX_COMPILER CUDA_COMPILER CUDA_HOST_COMPILER CUDA_FLAGS CUDA_ARCHITECTURES)
    if(CMAKE_${setting})
      file(APPEND ${trial}/settings.cmake
           "set(CMAKE_${setting} [[${CMAKE_${setting}}]] CACHE STRING \"\")\n")
    endif()
  endforeach()
  execute_process(
    COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_SOURCE_DIR}/csrc/cuda ${trial}
            --build-generator ${CMAKE_GENERATOR} --build-makeprogram ${CMAKE_MAKE_PROGRAM}
            --build-options -C ${trial}/settings.cmake
    OUTPUT_FILE ${trial}.log ERROR_FILE ${trial}.log RESULT_VARIABLE trial_failed)
  if(trial_failed)
    message(STATUS "No CUDA module: nvcc is missing or can't build it. See ${trial}.log")
  endif()
endif()
if(JUDDER_CUDA AND NOT trial_failed)
  enable_language(CUDA)
  add_subdirectory(csrc/cuda)
endif()
