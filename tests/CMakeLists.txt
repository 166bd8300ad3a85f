find_package(CLI11 2.1 REQUIRED)
find_package(Catch2 REQUIRED)
include(Catch)

add_library(reel-workloads OBJECT bench/workloads.cpp)
target_include_directories(reel-workloads PUBLIC bench)
target_link_libraries(reel-workloads PUBLIC reel::models)

add_executable(reel-bench bench/main.cpp bench/peak.cpp)
target_compile_definitions(reel-bench PRIVATE $<TARGET_PROPERTY:reel,COMPILE_DEFINITIONS>)
target_link_libraries(reel-bench PRIVATE reel-workloads CLI11::CLI11 hwy::hwy nlohmann_json::nlohmann_json)

add_executable(reel-parity parity/driver.cpp)
target_link_libraries(reel-parity PRIVATE reel-workloads)

# The fuzzers link only under clang's libFuzzer, as in `./run.sh fuzz`.
foreach(name safetensors folder corpus)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL fuzz/${name}.cpp)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz-${name} PRIVATE reel::models)
endforeach()

add_library(reel-faults MODULE support/faults.cpp)
target_compile_options(reel-faults PRIVATE -fno-sanitize=all)
target_link_libraries(reel-faults PRIVATE ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS *.cpp core/*.cpp ops/*.cpp nn/*.cpp optim/*.cpp models/*.cpp examples/*.cpp)
add_executable(reel-tests ${sources} support/testing.cpp)
target_include_directories(reel-tests PRIVATE support bench)
target_precompile_headers(reel-tests PRIVATE support/testing.h)
target_compile_options(reel-tests PRIVATE -O0)  # the time goes into the library; this builds three times as fast
target_compile_definitions(reel-tests PRIVATE REEL_SOURCE="${PROJECT_SOURCE_DIR}"
                                              REEL_COMMAND="$<TARGET_FILE:reel-seq2seq>"
                                              REEL_FAULTS="$<TARGET_FILE:reel-faults>")
target_link_libraries(reel-tests PRIVATE reel::models Threads::Threads nlohmann_json::nlohmann_json)
add_dependencies(reel-tests reel-seq2seq reel-faults)
if(Catch2_VERSION VERSION_LESS 3)
  add_library(reel-tests-main OBJECT support/main.cpp)
  target_compile_options(reel-tests-main PRIVATE -O0)
  target_link_libraries(reel-tests PRIVATE reel-tests-main Catch2::Catch2)
else()
  target_link_libraries(reel-tests PRIVATE Catch2::Catch2WithMain)
endif()
catch_discover_tests(reel-tests)

add_test(NAME "the first page builds and runs against an installed Reel"
         COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/install/check.sh ${PROJECT_BINARY_DIR}
                 -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}")

if(REEL_EXAMPLES)
  add_test(NAME "the from-scratch example learns to spell backwards" COMMAND attention_from_scratch)
  set_tests_properties("the from-scratch example learns to spell backwards"
                       PROPERTIES PASS_REGULAR_EXPRESSION "attention -> noitnetta\n")
  add_test(NAME "the embedded example translates with the model that is compiled in" COMMAND reel-embedded seven two)
  set_tests_properties("the embedded example translates with the model that is compiled in"
                       PROPERTIES PASS_REGULAR_EXPRESSION "^sieben\nzwei\n$")
endif()

find_package(Python3 3.10 QUIET)
if(Python3_FOUND)
  add_test(NAME "the recipes' script gets each data set from a local copy"
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/examples/get_data_test.py)
endif()
