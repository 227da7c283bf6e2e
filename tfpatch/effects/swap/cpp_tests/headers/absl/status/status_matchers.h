// Abseil's matchers for a Status, which recent tests use and no wheel has.
//
// Abseil's own need a library that is built with the wheel's version of Abseil. These have the same
// interface, and need only headers.
#pragma once

#include <ostream>

#include <gmock/gmock.h>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace absl_testing {
namespace tfpatch_internal {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }

template <typename Value>
const absl::Status& StatusOf(const absl::StatusOr<Value>& result) {
  return result.status();
}

// Tests name a code by Abseil's enum, by TensorFlow's, or by its number.
class Code {
 public:
  Code(int number) : code_(static_cast<absl::StatusCode>(number)) {}
  Code(absl::StatusCode code) : code_(code) {}

  friend bool operator==(Code left, Code right) { return left.code_ == right.code_; }
  friend bool operator!=(Code left, Code right) { return left.code_ != right.code_; }
  friend void PrintTo(Code code, std::ostream* stream) { *stream << code.code_; }

 private:
  absl::StatusCode code_;
};

MATCHER_P2(HasCodeAndMessage, code, message, "") {
  const absl::Status& status = StatusOf(arg);
  *result_listener << "whose status is " << status;
  return code.Matches(status.code()) && message.Matches(status.message());
}

}  // namespace tfpatch_internal

MATCHER(IsOk, "") { return tfpatch_internal::StatusOf(arg).ok(); }

MATCHER_P(IsOkAndHolds, value, "") {
  return arg.ok() && testing::ExplainMatchResult(value, *arg, result_listener);
}

template <typename CodeMatcher, typename MessageMatcher>
auto StatusIs(const CodeMatcher& code, const MessageMatcher& message) {
  return tfpatch_internal::HasCodeAndMessage(testing::MatcherCast<tfpatch_internal::Code>(code),
                                             testing::MatcherCast<absl::string_view>(message));
}

template <typename CodeMatcher>
auto StatusIs(const CodeMatcher& code) {
  return StatusIs(code, testing::_);
}

}  // namespace absl_testing

#define ABSL_EXPECT_OK(expression) EXPECT_THAT(expression, ::absl_testing::IsOk())
#define ABSL_ASSERT_OK(expression) ASSERT_THAT(expression, ::absl_testing::IsOk())
