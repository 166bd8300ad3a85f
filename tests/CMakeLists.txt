find_package(CLI11 2.1 REQUIRED)

add_executable(reel-bench bench/main.cpp bench/workloads.cpp)
target_link_libraries(reel-bench PRIVATE reel::models CLI11::CLI11 nlohmann_json::nlohmann_json)
