cmake_minimum_required(VERSION 3.21)
project(reel VERSION 0.2.0 DESCRIPTION "A small deep-learning framework" LANGUAGES CXX)

option(REEL_MODELS "Build reel::models" ${PROJECT_IS_TOP_LEVEL})
option(REEL_COMMAND "With REEL_MODELS, build reel::command and the reel-seq2seq command" ${PROJECT_IS_TOP_LEVEL})
option(REEL_MPI "Build reel::mpi, and have reel-seq2seq train on several ranks" OFF)
option(REEL_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(REEL_TESTS "Build the tests and the benchmark" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wpedantic -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # it fires inside std::string: GCC bug 105329
endif()

# Headers sit beside their sources. These links let <reel/ops/matmul.h> name them here as it does once installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/reel)
foreach(path core ops nn optim models core/reel.h examples/seq2seq/command.h)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${path} ${PROJECT_BINARY_DIR}/include/reel/${name} SYMBOLIC)
endforeach()

# Installs the public headers in some folders, and lists their sources.
function(reel_folders sources)
  install(DIRECTORY ${ARGN} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/reel FILES_MATCHING PATTERN *.h
          PATTERN cpu EXCLUDE PATTERN internal EXCLUDE PATTERN reel.h EXCLUDE)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  set(${sources} ${found} PARENT_SCOPE)
endfunction()

# Sets a target's level in a release, and within a project that names no kind of build. Only kernels gain from -O3, and
# code that runs once in a step or less gains nothing from -O2.
function(reel_optimize target level)
  target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:${level}>)
endfunction()

# Compiles a target's sources as one file. Alone, each would spend most of its time on the same headers and templates.
# So their private names must differ. -DCMAKE_UNITY_BUILD=OFF keeps them apart, for quick rebuilds and for editors.
function(reel_join target)
  if(DEFINED CMAKE_UNITY_BUILD AND NOT CMAKE_UNITY_BUILD)
    return()
  endif()
  set(joined ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  set(text "#define HWY_TARGET_INCLUDE \"${joined}\"  // Highway includes it again for each instruction set\n")
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    string(APPEND text "#include \"${source}\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${joined} CONTENT "${text}" @ONLY)
  set_target_properties(${target} PROPERTIES SOURCES ${joined})
endfunction()

# A library is made of a few parts. This moves the `sources` that match a pattern into a new one, and adds it to `parts`.
function(reel_part target level pattern settings)
  set(own ${sources})
  list(FILTER own INCLUDE REGEX ${pattern})
  list(FILTER sources EXCLUDE REGEX ${pattern})
  add_library(${target} OBJECT ${own})
  target_link_libraries(${target} PUBLIC ${settings})
  reel_optimize(${target} ${level})
  reel_join(${target})
  set(sources ${sources} PARENT_SCOPE)
  set(parts ${parts} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
endfunction()

function(reel_library target alias)
  add_library(${target} ${ARGN})
  add_library(reel::${alias} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${alias} INSTALL_RPATH $ORIGIN VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  install(TARGETS ${target} EXPORT reel-${alias})
  install(EXPORT reel-${alias} NAMESPACE reel:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/reel)
endfunction()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(hwy 1.0 CONFIG REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
pkg_check_modules(reel_openblas REQUIRED IMPORTED_TARGET openblas>=0.3.21)

set(reel_private_libraries hwy::hwy PkgConfig::reel_openblas Threads::Threads)
add_library(reel_settings INTERFACE)
# The instruction sets that have kernels. Each further one of a newer Highway would compile the same code once more: Reel
# reaches bf16 and VNNI by itself. Kernels also keep vectors in arrays and structs, which SVE's sizeless types forbid.
target_compile_definitions(reel_settings INTERFACE
                           "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
# GCC's libbacktrace, which clang can link too, gives errors the user's source line. Its header lies among GCC's own.
find_file(reel_backtrace include/backtrace.h HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} NO_DEFAULT_PATH)
if(reel_backtrace)
  target_compile_definitions(reel_settings INTERFACE REEL_BACKTRACE_HEADER="${reel_backtrace}")
  list(APPEND reel_private_libraries backtrace)
endif()
target_compile_features(reel_settings INTERFACE cxx_std_20)
target_include_directories(reel_settings INTERFACE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(reel_settings INTERFACE fmt::fmt nlohmann_json::nlohmann_json ${reel_private_libraries})

reel_folders(sources core ops nn optim)
list(REMOVE_ITEM sources optim/mpi.cpp)
set(parts "")
reel_part(reel_simd_kernels -O3 "/cpu/simd/" reel_settings)
reel_part(reel_kernels -O3 "/cpu/" reel_settings)
reel_part(reel_gradcheck -O1 "gradcheck|check_op" reel_settings)
reel_part(reel_numerics -O1 "ops/(solve|decompose|normal\\.|categorical|image|resize|distance)|npy|lbfgs|line_search" reel_settings)
reel_part(reel_training -O1 "core/(safetensors|stored_tensor|profiler|print|file)|nn/lora|optim/(fit|run_folder|internal)" reel_settings)
reel_part(reel_autograd -O2 "." reel_settings)
reel_library(reel reel ${parts})
target_compile_features(reel PUBLIC cxx_std_20)
target_include_directories(reel PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
                                       $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(reel PUBLIC fmt::fmt PRIVATE ${reel_private_libraries})
install(FILES core/reel.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/reel)

if(REEL_MPI)
  pkg_search_module(reel_mpi_c REQUIRED IMPORTED_TARGET ompi-c>=4.1 mpich>=4.0)
  reel_library(reel_mpi mpi optim/mpi.cpp)
  target_compile_definitions(reel_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX INTERFACE REEL_MPI)
  reel_optimize(reel_mpi -O1)
  target_link_libraries(reel_mpi PUBLIC reel PRIVATE PkgConfig::reel_mpi_c)
endif()

# utf8proc 2.8 calls itself 2.6. Asked with no version, Debian 13's pkg-config finds SentencePiece only beside libprotobuf-dev.
set(reel_text_modules sentencepiece>=0.1.97 libpcre2-8>=10.42 libutf8proc>=2.6)
if(REEL_MODELS)
  find_package(ZLIB 1.2.9 REQUIRED)
  pkg_check_modules(reel_text_libraries REQUIRED IMPORTED_TARGET ${reel_text_modules})
  add_library(reel_models_settings INTERFACE)
  target_link_libraries(reel_models_settings INTERFACE reel_settings PkgConfig::reel_text_libraries ZLIB::ZLIB)
  reel_folders(sources models)
  set(parts "")
  reel_part(reel_bert -O1 "models/bert/" reel_models_settings)
  reel_part(reel_text -O2 "models/(text|search)/" reel_models_settings)
  reel_part(reel_seq2seq -O1 "." reel_models_settings)
  reel_library(reel_models models ${parts})
  target_link_libraries(reel_models PUBLIC reel PRIVATE PkgConfig::reel_text_libraries ZLIB::ZLIB)
  if(REEL_COMMAND OR REEL_EXAMPLES OR REEL_TESTS)
    add_subdirectory(examples)
  endif()
endif()

if(REEL_TESTS AND REEL_MODELS)
  enable_testing()
  add_subdirectory(tests)
endif()

# find_package(reel) gives reel::reel, and the other three libraries too where their libraries are installed.
file(CONFIGURE OUTPUT reel-config.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(PkgConfig)
find_dependency(fmt)
find_dependency(hwy CONFIG)
pkg_check_modules(reel_openblas REQUIRED QUIET IMPORTED_TARGET openblas)
include(${CMAKE_CURRENT_LIST_DIR}/reel-reel.cmake)

find_package(ZLIB QUIET)
pkg_check_modules(reel_text_libraries QUIET IMPORTED_TARGET @reel_text_modules@)
if(ZLIB_FOUND AND reel_text_libraries_FOUND)
  include(${CMAKE_CURRENT_LIST_DIR}/reel-models.cmake OPTIONAL)
endif()

pkg_search_module(reel_mpi_c QUIET IMPORTED_TARGET ompi-c mpich)
if(reel_mpi_c_FOUND)
  include(${CMAKE_CURRENT_LIST_DIR}/reel-mpi.cmake OPTIONAL)
endif()

find_package(tomlplusplus QUIET)
if(TARGET reel::models AND tomlplusplus_FOUND AND (TARGET reel::mpi OR NOT @REEL_MPI@))
  include(${CMAKE_CURRENT_LIST_DIR}/reel-command.cmake OPTIONAL)
endif()
]])
write_basic_package_version_file(reel-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/reel-config.cmake ${PROJECT_BINARY_DIR}/reel-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/reel)

# `cpack` makes a Debian package. Building against Reel takes the development packages of its libraries.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Reel project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "pkg-config, libfmt-dev, libhwy-dev, libopenblas-dev")
  if(REEL_MODELS)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libpcre2-dev, libprotobuf-dev, libsentencepiece-dev, libtomlplusplus-dev"
                                               ", libutf8proc-dev, zlib1g-dev")
  endif()
  if(REEL_MPI)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libopenmpi-dev")
  endif()
  set(CPACK_PACKAGE_DESCRIPTION "Tensors, autograd, layers and optimizers for C++20, and the reel-seq2seq command.")
  install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
  include(CPack)
endif()
