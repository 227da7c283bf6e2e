// What a C++ test has in place of `main`. wheel/inside/run_cpp_test.py calls these functions.

#include <string>

#include <gtest/gtest.h>

namespace {

// The values of `_Event` in run_cpp_test.py.
enum Event { kListed, kStarted, kFailure, kSkip, kPassed, kEnded };

using Callback = void (*)(int event, const char* suite, const char* name, const char* message);

class Listener : public testing::EmptyTestEventListener {
 public:
  explicit Listener(Callback callback) : callback_(callback) {}

  void OnTestSuiteStart(const testing::TestSuite& suite) override { suite_ = suite.name(); }

  void OnTestSuiteEnd(const testing::TestSuite&) override { suite_ = ""; }

  void OnTestStart(const testing::TestInfo& test) override {
    callback_(kStarted, suite_, test.name(), "");
  }

  // This also comes between cases, as from SetUpTestSuite.
  void OnTestPartResult(const testing::TestPartResult& part) override {
    if (part.skipped()) {
      callback_(kSkip, suite_, "", part.message());
    } else if (part.failed()) {
      const std::string message = PlaceOf(part) + part.message();
      callback_(kFailure, suite_, "", message.c_str());
    }
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    callback_(test.result()->Passed() ? kPassed : kEnded, suite_, test.name(), "");
  }

 private:
  static std::string PlaceOf(const testing::TestPartResult& part) {
    if (part.file_name() == nullptr) return "";
    return std::string(part.file_name()) + ":" + std::to_string(part.line_number()) + ": ";
  }

  const Callback callback_;
  const char* suite_ = "";
};

}  // namespace

// Each file that includes benchmark.h calls this. It is all that is needed of that library.
namespace benchmark {
namespace internal {
int InitializeStreams() { return 0; }
}  // namespace internal
}  // namespace benchmark

// Starts googletest, and names each case to the callback.
extern "C" void tfpatch_list_cases(Callback callback) {
  // Parameterised cases exist only after this call.
  char program[] = "test";
  char* arguments[] = {program, nullptr};
  int count = 1;
  testing::InitGoogleTest(&count, arguments);

  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int suite_index = 0; suite_index < all.total_test_suite_count(); ++suite_index) {
    const testing::TestSuite& suite = *all.GetTestSuite(suite_index);
    for (int index = 0; index < suite.total_test_count(); ++index) {
      callback(kListed, suite.name(), suite.GetTestInfo(index)->name(), "");
    }
  }
}

// Runs the cases that a googletest filter matches. Returns 0 if none failed.
extern "C" int tfpatch_run_cases(const char* filter, Callback callback) {
  testing::GTEST_FLAG(filter) = filter;
  testing::UnitTest::GetInstance()->listeners().Append(new Listener(callback));
  return RUN_ALL_TESTS();
}
