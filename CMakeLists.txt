cmake_minimum_required(VERSION 3.20)
project(pineon VERSION 0.2.0 LANGUAGES CXX)

option(PINEON_PYTHON "Build the Python extension in place of the C++ library" OFF)
option(PINEON_WERROR "Treat warnings as errors" OFF)
set(PINEON_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(PINEON_PYTHON_INCLUDE "" CACHE STRING "The target Python's header folders, when cross-compiling")
set(PINEON_EXTENSION_SUFFIX "" CACHE STRING "The target Python's extension suffix, when cross-compiling")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PINEON_PYTHON)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
find_package(Threads REQUIRED)
include(cmake/jobs.cmake)

# Contraction is off so that a tail and a full tile round alike: every fused multiply-add is written out.
add_compile_options(-Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno -ffunction-sections
                    $<$<BOOL:${PINEON_WERROR}>:-Werror>)
include_directories(include src/cpp)
link_libraries(Threads::Threads)
# A Pi 5 has 16 KiB pages.
add_link_options(-Wl,-z,max-page-size=65536 -Wl,--gc-sections)
if(PINEON_SANITIZE)
  add_compile_options(-fsanitize=${PINEON_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=${PINEON_SANITIZE})
endif()

# The compiler's macros decide, not the machine's name: 32-bit Raspberry Pi OS on a 64-bit kernel says aarch64.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__aarch64__ "" PINEON_ARM64)
check_cxx_symbol_exists(__arm__ "" PINEON_ARM32)

set(PINEON_OBJECTS "")
function(pineon_kernels target)
  cmake_parse_arguments(ARG "" "" "FOLDERS;FLAGS" ${ARGN})
  list(TRANSFORM ARG_FOLDERS REPLACE "(.+)" "src/cpp/kernels/\\1/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
  if(sources)
    add_library(pineon_${target} OBJECT ${sources})
    string(TOUPPER ${target} upper)
    target_compile_definitions(pineon_${target} PRIVATE PINEON_TARGET=${target} PINEON_TARGET_${upper})
    target_compile_options(pineon_${target} PRIVATE ${ARG_FLAGS})
    set(PINEON_OBJECTS ${PINEON_OBJECTS} $<TARGET_OBJECTS:pineon_${target}> PARENT_SCOPE)
  endif()
endfunction()

set(core_folders base cpu kernels operators operators/* plans programs sessions)
list(TRANSFORM core_folders REPLACE "(.+)" "src/cpp/\\1/*.cpp")
file(GLOB core_sources CONFIGURE_DEPENDS ${core_folders})
add_library(pineon_core OBJECT ${core_sources})
list(APPEND PINEON_OBJECTS $<TARGET_OBJECTS:pineon_core>)

# Baseline objects come first, so that the linker keeps their copy of any inline function that was not inlined.
pineon_kernels(scalar FOLDERS scalar float)
if(PINEON_ARM64)
  # GCC's first scheduling pass hoists loads until large register tiles spill, and where it gives each loop registers
  # of its own it copies whole tiles between them.
  set(keep_order "$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns;-fira-region=one>")
  pineon_kernels(neon FOLDERS neon float FLAGS ${keep_order})
  pineon_kernels(neon_dot FOLDERS neon_dot FLAGS -march=armv8.2-a+dotprod ${keep_order})
  pineon_kernels(neon_fp16 FOLDERS neon_fp16 float FLAGS -march=armv8.2-a+fp16 ${keep_order})
elseif(PINEON_ARM32)
  # 32-bit Raspberry Pi OS compiles for ARMv6, where some atomics are library calls.
  link_libraries(-Wl,--push-state,--as-needed atomic -Wl,--pop-state)
  pineon_kernels(neon FOLDERS neon float FLAGS -march=armv7-a -mfpu=neon-vfpv4 -marm)
endif()

if(PINEON_ARM64 OR PINEON_ARM32)
  # NEON runs all of these on a Pi 3, 4 or 5, so their scalar copies had better be small than fast.
  file(GLOB float_sources src/cpp/kernels/float/*.cpp)
  set_source_files_properties(${float_sources} PROPERTIES COMPILE_OPTIONS
                              "$<$<STREQUAL:$<TARGET_PROPERTY:NAME>,pineon_scalar>:-Os>")
endif()

if(PINEON_PYTHON)
  if(PINEON_PYTHON_INCLUDE)
    find_package(Python REQUIRED COMPONENTS Interpreter)
  else()
    find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
    set(PINEON_PYTHON_INCLUDE ${Python_INCLUDE_DIRS})
    set(PINEON_EXTENSION_SUFFIX .${Python_SOABI}.so)
  endif()
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pybind11; print(pybind11.get_include())"
                  OUTPUT_VARIABLE pybind11_include OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB binding_sources CONFIGURE_DEPENDS src/cpp/bindings/*.cpp)
  file(GLOB interface_sources CONFIGURE_DEPENDS src/cpp/bindings/onnxruntime/*.cpp)
  add_library(_native MODULE ${binding_sources} ${interface_sources} ${PINEON_OBJECTS})
  # Little time is spent in these, and the wheel has to stay small. The 32-bit one has the least room.
  set(small_sources ${interface_sources} src/cpp/bindings/module.cpp)
  if(PINEON_ARM32)
    file(GLOB planning_sources src/cpp/base/*.cpp src/cpp/programs/*.cpp)
    list(APPEND small_sources ${binding_sources} ${planning_sources})
  endif()
  set_source_files_properties(${small_sources} PROPERTIES COMPILE_OPTIONS -Os)
  target_include_directories(_native SYSTEM PRIVATE ${pybind11_include} ${PINEON_PYTHON_INCLUDE})
  target_compile_definitions(_native PRIVATE NDEBUG)
  # Unless it collects its garbage often, GCC needs 650 MB for pybind11's templates. The code is the same.
  target_compile_options(_native PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-expand=10>)
  if(CMAKE_SIZEOF_VOID_P EQUAL 4) # GCC 12 sees faults there in pybind11's small vectors that cannot happen
    target_compile_options(_native PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds -Wno-free-nonheap-object>)
  endif()
  set_target_properties(_native PROPERTIES PREFIX "" SUFFIX ${PINEON_EXTENSION_SUFFIX})

  # sherpa-onnx asks the dynamic linker for this name and this symbol version.
  set(entry ${PROJECT_SOURCE_DIR}/src/cpp/bindings/onnxruntime/library)
  add_library(_ort_entry MODULE ${entry}/entry.cpp)
  target_link_options(_ort_entry PRIVATE -Wl,-soname,libonnxruntime.so -Wl,--version-script=${entry}/symbols.map)
  set_target_properties(_ort_entry PROPERTIES PREFIX "" SUFFIX ${PINEON_EXTENSION_SUFFIX})
  install(TARGETS _native _ort_entry LIBRARY DESTINATION pineon)
else()
  include(cmake/library.cmake)
endif()
