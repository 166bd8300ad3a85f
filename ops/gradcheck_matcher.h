#pragma once

#include <reel/ops/check_op.h>
#include <reel/ops/gradcheck.h>

// For Catch2 2 or 3:  CHECK_THAT(gradcheck(loss, params), reel::Passes());  prints the report when it fails.
#if __has_include(<catch2/matchers/catch_matchers.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#define REEL_CATCH_MATCHER Catch::Matchers::MatcherBase
#else
#include <catch2/catch.hpp>
#define REEL_CATCH_MATCHER Catch::MatcherBase
#endif

namespace reel {

/// Matches either kind of report.
struct Passes : REEL_CATCH_MATCHER<GradcheckReport> {
  bool match(const GradcheckReport& report) const override { return report.ok(); }
  static bool match(const OpReport& report) { return report.ok(); }
  std::string describe() const override { return "should pass"; }
};

}  // namespace reel

#undef REEL_CATCH_MATCHER

template <>
struct Catch::StringMaker<reel::GradcheckReport> {
  static std::string convert(const reel::GradcheckReport& report) { return reel::to_string(report); }
};

template <>
struct Catch::StringMaker<reel::OpReport> {
  static std::string convert(const reel::OpReport& report) { return reel::to_string(report); }
};
