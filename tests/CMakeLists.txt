find_package(CLI11 2.1 REQUIRED)
find_package(Catch2 REQUIRED)  # 2.13 or any 3, which count as incompatible
include(Catch)

add_library(reel-workloads OBJECT bench/workloads.cpp)
target_include_directories(reel-workloads PUBLIC bench)
target_link_libraries(reel-workloads PUBLIC reel::models)

add_executable(reel-bench bench/main.cpp bench/language_model.cpp bench/peak.cpp bench/regions.cpp)
target_compile_definitions(reel-bench PRIVATE $<TARGET_PROPERTY:reel_settings,INTERFACE_COMPILE_DEFINITIONS>)
set_source_files_properties(bench/main.cpp PROPERTIES COMPILE_OPTIONS -O0)  # it is mostly CLI11, and is not timed
reel_optimize(reel-bench -O3)
add_dependencies(programs reel-bench)
target_link_libraries(reel-bench PRIVATE reel-workloads CLI11::CLI11 hwy::hwy nlohmann_json::nlohmann_json)

foreach(name checkpoint pretrained)
  add_executable(reel-bench-${name} bench/${name}.cpp)
  target_link_libraries(reel-bench-${name} PRIVATE reel::models)
endforeach()

file(GLOB records CONFIGURE_DEPENDS ops/*_records.cpp)
add_library(reel-records OBJECT ${records} support/values.cpp)
target_include_directories(reel-records PUBLIC ops support)
target_compile_options(reel-records PRIVATE -O0)
target_link_libraries(reel-records PUBLIC reel)

add_executable(reel-bench-ops bench/ops.cpp)
target_compile_options(reel-bench-ops PRIVATE -O0)  # the time goes into the library
target_link_libraries(reel-bench-ops PRIVATE reel-records nlohmann_json::nlohmann_json)

file(GLOB parity CONFIGURE_DEPENDS parity/*.cpp)
add_executable(reel-parity ${parity})
target_compile_options(reel-parity PRIVATE -O0)
target_link_libraries(reel-parity PRIVATE reel-workloads reel-records nlohmann_json::nlohmann_json)

# The fuzzers link only under clang's libFuzzer, as in `./run.sh fuzz`.
foreach(name safetensors folder corpus tokenizer chat_template)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL fuzz/${name}.cpp)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz-${name} PRIVATE reel::models)
endforeach()

add_library(reel-faults MODULE support/faults.cpp)
target_compile_options(reel-faults PRIVATE -fno-sanitize=all)
target_link_libraries(reel-faults PRIVATE ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS *.cpp core/*.cpp ops/*_test.cpp nn/*.cpp optim/*.cpp models/*.cpp examples/*.cpp)
include(manual.cmake)
write_manual_test(${CMAKE_CURRENT_BINARY_DIR}/manual_test.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/manual_test.cpp PROPERTIES COMPILE_OPTIONS -Wno-unused)
add_executable(reel-tests ${sources} ops/architectures.cpp support/testing.cpp support/tiny_folders.cpp
                          support/tiny_generators.cpp ${CMAKE_CURRENT_BINARY_DIR}/manual_test.cpp)
target_include_directories(reel-tests PRIVATE bench)
target_precompile_headers(reel-tests PRIVATE support/testing.h)
target_compile_options(reel-tests PRIVATE -O0 -g1)  # the time goes into the library; errors name source lines
target_compile_definitions(reel-tests PRIVATE REEL_SOURCE="${PROJECT_SOURCE_DIR}" REEL_HAS_BACKTRACE=$<BOOL:${reel_backtrace}>
                                              REEL_IS_SANITIZED=$<CONFIG:Sanitize>
                                              REEL_COMMAND="$<TARGET_FILE:reel-seq2seq>"
                                              REEL_FAULTS="$<TARGET_FILE:reel-faults>")
target_link_libraries(reel-tests PRIVATE reel-records reel::models $<TARGET_NAME_IF_EXISTS:reel::mpi> Threads::Threads
                                         PkgConfig::reel_openblas nlohmann_json::nlohmann_json)
add_dependencies(reel-tests reel-seq2seq reel-faults)
if(Catch2_VERSION VERSION_LESS 3)
  add_library(reel-tests-main OBJECT support/main.cpp)
  # ThreadSanitizer stays on: the linker may take this file's copy of shared_ptr's counting, which it has to see.
  target_compile_options(reel-tests-main PRIVATE -O0 -fno-sanitize=address,undefined)
  target_link_libraries(reel-tests PRIVATE reel-tests-main Catch2::Catch2)
else()
  target_link_libraries(reel-tests PRIVATE Catch2::Catch2WithMain)
endif()
catch_discover_tests(reel-tests)

add_test(NAME "the first page builds and runs against an installed Reel"
         COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/install/check.sh install ${PROJECT_BINARY_DIR}
                 -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}")

function(example_test name output)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${output}")
endfunction()

if(REEL_EXAMPLES)
  set(over_95 "accuracy (9[5-9]|100)\\.")
  example_test("the regression finds its line" "^y = 3\\.00 x \\+ 2\\.00\n$" regression)
  example_test("the custom op passes and its slip is named" "passed.*failed.*derivative of lambert_w.* is wrong" custom_op)
  example_test("the CNN gets 75% from a tenth of one epoch" "accuracy (7[5-9]|[89].)\\." cnn 1 6000)
  add_test(NAME "the VAE's bounds lie in order after a short run" COMMAND vae samples.png 2 10000)
  add_test(NAME "the Gaussian process reaches the maximum of its likelihood" COMMAND gaussian_process)
  example_test("the pointer-generator copies names" "test ${over_95}" pointer_generator)
  example_test("the Tree-LSTM evaluates expressions" "depth 3: ${over_95}" tree_lstm)
  add_test(NAME "the physics-informed network matches the exact solution" COMMAND physics)
  example_test("the from-scratch example learns to spell backwards" "attention -> noitnetta\n" attention_from_scratch)
  add_test(NAME "an architecture from outside the tree trains and resumes and translates"
           COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/examples/own_model.sh $<TARGET_FILE:gru> ${PROJECT_SOURCE_DIR})
  set(prose ${PROJECT_SOURCE_DIR}/docs/architecture.md)
  example_test("the GPT beats a guess by letter counts" "dev loss 2\\." gpt ${prose} 60)
  example_test("the tiny ALBERT learns something of masked words" "step 60 .*words [0-5]\\." albert ${prose} 60)
  example_test("the embedded example translates with the model that is compiled in" "^sieben\nzwei\n$" reel-embedded seven two)
endif()

find_package(Python3 3.10 QUIET)
if(Python3_FOUND)
  add_test(NAME "the recipes' script gets each data set from a local copy"
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/examples/get_data_test.py)
endif()
