// Records where a test crashed. crashes.py builds this file, and reads what it writes.
//
// On a fatal signal or a timeout, it writes the frames of the thread that got the signal,
// innermost first. Each line has an offset in hexadecimal, a space, and the library in which that
// offset lies. Then the signal takes its earlier course, so Python's faulthandler still prints its
// own frames, and the process still ends by that signal.

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

namespace {

// SIGALRM is how a timeout arrives.
const int kSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGALRM};
// After a stack overflow there are tens of thousands of frames.
const int kMostFrames = 128;

struct sigaction earlier_actions[NSIG];
// The handler runs on this stack, since after an overflow the thread's own has no room.
char handler_stack[1 << 18];
int output_file = -1;
int frames_seen = 0;
// A test's own forks inherit the handler, but their crashes are not the test's.
pid_t watched_process = 0;

// Writes one line. It uses no stream, since a crash may have left their locks or the heap broken.
bool WriteLine(uintptr_t offset, const char* library) {
  char prefix[24];
  int length = snprintf(prefix, sizeof prefix, "%zx ", static_cast<size_t>(offset));
  return write(output_file, prefix, length) > 0 &&
         write(output_file, library, strlen(library)) >= 0 &&
         write(output_file, "\n", 1) > 0;
}

// Writes one frame, and tells the unwinder whether to go on.
_Unwind_Reason_Code WriteFrame(_Unwind_Context* context, void*) {
  int is_exact = 0;
  uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
  if (!is_exact) {
    // A return address lies after its call, and so perhaps on the next line.
    --address;
  }

  Dl_info library;
  if (dladdr(reinterpret_cast<void*>(address), &library) && library.dli_fname) {
    uintptr_t base = reinterpret_cast<uintptr_t>(library.dli_fbase);
    if (!WriteLine(address - base, library.dli_fname)) {
      return _URC_END_OF_STACK;
    }
  }

  ++frames_seen;
  if (frames_seen >= kMostFrames) {
    return _URC_END_OF_STACK;
  }
  return _URC_NO_REASON;
}

void HandleSignal(int signal_number) {
  // This comes first, so that a crash in the unwinder cannot bring us back here.
  sigaction(signal_number, &earlier_actions[signal_number], nullptr);

  // Several threads can crash at once. Only the first one writes its frames.
  static int arrivals = 0;
  if (getpid() == watched_process && __sync_fetch_and_add(&arrivals, 1) == 0) {
    _Unwind_Backtrace(WriteFrame, nullptr);
  }
  raise(signal_number);
}

}  // namespace

// Installs the handler, which will write to the file at `path`. Python calls this through ctypes.
extern "C" void tfpatch_watch_for_crashes(const char* path) {
  output_file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  watched_process = getpid();

  // Only the calling thread gets this stack, so an overflow on another thread shows no frames.
  stack_t stack = {};
  stack.ss_sp = handler_stack;
  stack.ss_size = sizeof handler_stack;
  sigaltstack(&stack, nullptr);

  struct sigaction action = {};
  action.sa_handler = HandleSignal;
  // SA_NODEFER lets the handler's raise() take effect at once.
  action.sa_flags = SA_ONSTACK | SA_NODEFER;
  for (int signal_number : kSignals) {
    sigaction(signal_number, &action, &earlier_actions[signal_number]);
  }
}
