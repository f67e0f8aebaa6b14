cmake_minimum_required(VERSION 3.20)
project(pacbayes VERSION 0.1.0 LANGUAGES CXX)

option(PACBAYES_PYTHON "Build the Python extension instead of installing the C++ library" OFF)
option(PACBAYES_TESTS "Build the C++ tests" OFF)

if(PROJECT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -fno-math-errno)
find_package(Threads REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
add_library(pacbayes STATIC ${core_sources})
add_library(pacbayes::pacbayes ALIAS pacbayes)
target_compile_features(pacbayes PUBLIC cxx_std_20)
target_include_directories(
  pacbayes
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:include>
  PRIVATE cpp/src)
target_link_libraries(pacbayes PUBLIC Threads::Threads)
# Double-double arithmetic, some of it inline in the headers, is wrong if a * b + c is fused.
target_compile_options(pacbayes PUBLIC -ffp-contract=off)

file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/src/kernels/*.cpp)
function(add_kernels instruction_set)
  set(target pacbayes_${instruction_set})
  add_library(${target} OBJECT ${kernel_sources})
  target_include_directories(${target} PRIVATE cpp/include cpp/src)
  target_compile_definitions(${target} PRIVATE PACBAYES_INSTRUCTION_SET=${instruction_set})
  target_compile_options(${target} PRIVATE -ffp-contract=off ${ARGN})
  target_sources(pacbayes PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" PACBAYES_X86_64)
add_kernels(baseline)
if(PACBAYES_X86_64)
  add_kernels(avx2 -mavx2 -mfma)
  add_kernels(avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
endif()

if(PACBAYES_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  # NO_EXTRAS: link-time optimisation would mix code built for different instruction sets.
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE pacbayes)
  # The bindings do no arithmetic, and would be half of the build's time if compiled one by one.
  target_compile_options(_core PRIVATE -O1)
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  install(TARGETS _core DESTINATION pacbayes)
else()
  install(TARGETS pacbayes EXPORT pacbayes-targets)
  install(DIRECTORY cpp/include/ DESTINATION include)
  install(EXPORT pacbayes-targets NAMESPACE pacbayes:: DESTINATION lib/cmake/pacbayes)
  install(FILES cpp/cmake/pacbayes-config.cmake DESTINATION lib/cmake/pacbayes)
endif()

if(PACBAYES_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
