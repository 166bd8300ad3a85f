find_package(CLI11 2.1 REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS seq2seq/*.cpp)
add_executable(reel-seq2seq ${sources})
target_link_libraries(reel-seq2seq PRIVATE reel::models $<TARGET_NAME_IF_EXISTS:reel::mpi> CLI11::CLI11
                                           tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json)
target_compile_definitions(reel-seq2seq PRIVATE REEL_VERSION="${PROJECT_VERSION}")
set_target_properties(reel-seq2seq PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
reel_optimize(reel-seq2seq -O1)
reel_join(reel-seq2seq)
install(TARGETS reel-seq2seq)

# What `./run.sh build` makes: all but the tests.
add_custom_target(programs)
add_dependencies(programs reel-seq2seq)

if(REEL_EXAMPLES)
  # Most of an example's time would go to reel.h, so they all share the first one's parse of it.
  function(add_example name library)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE ${library})
    reel_optimize(${name} -O1)
    add_dependencies(programs ${name})
    if(name STREQUAL regression)
      target_precompile_headers(${name} PRIVATE <reel/reel.h>)
    elseif(NOT name STREQUAL custom_op)
      target_precompile_headers(${name} REUSE_FROM regression)
    endif()
  endfunction()

  foreach(name regression custom_op cnn tree_lstm physics exchange attention_from_scratch gpt)
    add_example(${name} reel::reel)
  endforeach()
  foreach(name pointer_generator semantic_search sentiment albert)
    add_example(${name} reel::models)
  endforeach()
  target_compile_options(custom_op PRIVATE -g1)  # for gradcheck to name the line. The shared parse lacks that flag
  target_link_libraries(cnn PRIVATE ZLIB::ZLIB)

  # The demo is a newcomer's first wait, so it takes only the parts of the libraries that it runs.
  add_executable(reel-demo demo.cpp seq2seq/progress_bar.cpp)
  target_link_libraries(reel-demo PRIVATE reel_simd_kernels reel_kernels reel_autograd reel_training reel_seq2seq)
  reel_optimize(reel-demo -O1)
  reel_join(reel-demo)

  add_subdirectory(embedded)
  add_dependencies(programs reel-demo reel-embedded)
endif()
