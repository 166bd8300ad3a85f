// Catch2 2 has no library that brings main.
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
