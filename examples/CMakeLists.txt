find_package(CLI11 2.1 REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS seq2seq/*.cpp)
list(FILTER sources EXCLUDE REGEX /main.cpp$)
reel_library(reel_command command ${sources})
target_link_libraries(reel_command PUBLIC reel::models
                      PRIVATE $<TARGET_NAME_IF_EXISTS:reel::mpi> tomlplusplus::tomlplusplus $<BUILD_INTERFACE:CLI11::CLI11>
                              $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(reel_command PRIVATE REEL_VERSION="${PROJECT_VERSION}")
reel_optimize(reel_command -O1)
reel_join(reel_command)
install(FILES seq2seq/command.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/reel)

add_executable(reel-seq2seq seq2seq/main.cpp)
target_link_libraries(reel-seq2seq PRIVATE reel::command)
set_target_properties(reel-seq2seq PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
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

  foreach(name regression custom_op cnn vae gaussian_process tree_lstm physics exchange attention_from_scratch gpt)
    add_example(${name} reel::reel)
  endforeach()
  foreach(name pointer_generator semantic_search sentiment albert)
    add_example(${name} reel::models)
  endforeach()
  foreach(name gru gpt_neox)
    add_executable(${name} own_model/${name}.cpp)
    target_link_libraries(${name} PRIVATE reel::command)
    reel_optimize(${name} -O1)
  endforeach()
  target_compile_options(custom_op PRIVATE -g1)  # for gradcheck to name the line. The shared parse lacks that flag
  target_link_libraries(cnn PRIVATE ZLIB::ZLIB)
  target_link_libraries(vae PRIVATE ZLIB::ZLIB)

  # The demo is a newcomer's first wait, so it takes only the parts of the libraries that it runs.
  add_executable(reel-demo demo.cpp seq2seq/progress_bar.cpp)
  target_link_libraries(reel-demo PRIVATE reel_simd_kernels reel_kernels reel_autograd reel_training reel_text reel_seq2seq)
  reel_optimize(reel-demo -O1)
  reel_join(reel-demo)

  add_subdirectory(embedded)
  add_dependencies(programs reel-demo reel-embedded)
endif()
