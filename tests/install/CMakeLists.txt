cmake_minimum_required(VERSION 3.21)
project(first_page CXX)

if(REEL_URL)
  include(FetchContent)
  FetchContent_Declare(reel GIT_REPOSITORY ${REEL_URL} GIT_TAG ${REEL_TAG})
  FetchContent_MakeAvailable(reel)
else()
  find_package(reel REQUIRED)

  # Every installed header compiles without the ones that are not installed, and reel::models links.
  get_target_property(include_dir reel::reel INTERFACE_INCLUDE_DIRECTORIES)
  file(GLOB_RECURSE headers RELATIVE ${include_dir} ${include_dir}/reel/models/*.h)
  list(TRANSFORM headers REPLACE "(.+)" "#include <\\1>\n")
  file(WRITE ${PROJECT_BINARY_DIR}/models.cpp ${headers} "int main() { reel::seq2seq::Trainer trainer; }\n")
  add_executable(models ${PROJECT_BINARY_DIR}/models.cpp)
  target_link_libraries(models PRIVATE reel::models)

  # So do the two models of the manual, with the whole command.
  foreach(name gru gpt_neox)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE reel::command)
  endforeach()

  if(TARGET reel::mpi)
    file(WRITE ${PROJECT_BINARY_DIR}/ranks.cpp "#include <reel/optim/mpi.h>\nint main() { reel::optim::MPIGuard mpi; }\n")
    add_executable(ranks ${PROJECT_BINARY_DIR}/ranks.cpp)
    target_link_libraries(ranks PRIVATE reel::mpi)
  endif()
endif()

add_executable(first_page first_page.cpp)
target_link_libraries(first_page PRIVATE reel::reel)
