find_package(CLI11 2.1 REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS seq2seq/*.cpp)
add_executable(reel-seq2seq ${sources})
target_link_libraries(reel-seq2seq PRIVATE reel::models $<TARGET_NAME_IF_EXISTS:reel::mpi> CLI11::CLI11
                                           tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json)
target_compile_definitions(reel-seq2seq PRIVATE REEL_VERSION="${PROJECT_VERSION}")
set_target_properties(reel-seq2seq PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(reel-seq2seq PROPERTIES UNITY_BUILD ON)  # most of each file's time goes to CLI11
endif()
install(TARGETS reel-seq2seq)

if(REEL_EXAMPLES)
  foreach(name regression custom_op cnn tree_lstm physics exchange attention_from_scratch gpt)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE reel::reel)
  endforeach()
  target_compile_options(custom_op PRIVATE -g1)  # for gradcheck to name the line
  target_link_libraries(cnn PRIVATE ZLIB::ZLIB)
  foreach(name pointer_generator semantic_search sentiment albert)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE reel::models)
  endforeach()

  add_executable(reel-demo demo.cpp seq2seq/progress_bar.cpp)
  target_link_libraries(reel-demo PRIVATE reel::models)

  add_subdirectory(embedded)
endif()
