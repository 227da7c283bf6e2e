// On a fatal signal or a timeout, writes the frames of the thread that got it, innermost first.
// Each line has an offset in hexadecimal, a space, and the library in which that offset lies.

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

namespace {

const int kSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGALRM};
const int kMostFrames = 128;

struct sigaction earlier_actions[NSIG];
char own_stack[1 << 18];  // after a stack overflow, the thread's own has no room
int output = -1;
int frames_written = 0;
pid_t watched_process = 0;

_Unwind_Reason_Code WriteFrame(_Unwind_Context* context, void*) {
  int is_exact = 0;
  uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
  // A return address lies after its call, and so perhaps on the next line.
  if (!is_exact) --address;
  Dl_info library;
  if (dladdr(reinterpret_cast<void*>(address), &library) && library.dli_fname) {
    char offset[24];
    uintptr_t base = reinterpret_cast<uintptr_t>(library.dli_fbase);
    int length = snprintf(offset, sizeof offset, "%zx ", static_cast<size_t>(address - base));
    bool is_written = write(output, offset, length) > 0 &&
                      write(output, library.dli_fname, strlen(library.dli_fname)) >= 0 &&
                      write(output, "\n", 1) > 0;
    if (!is_written) return _URC_END_OF_STACK;
  }
  return ++frames_written < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void Handle(int number) {
  static int arrivals = 0;
  sigaction(number, &earlier_actions[number], nullptr);
  if (getpid() == watched_process && __sync_fetch_and_add(&arrivals, 1) == 0) {
    _Unwind_Backtrace(WriteFrame, nullptr);
  }
  raise(number);
}

}  // namespace

extern "C" void tfpatch_watch_for_crashes(const char* path) {
  output = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  watched_process = getpid();
  stack_t stack = {};
  stack.ss_sp = own_stack;
  stack.ss_size = sizeof own_stack;
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = Handle;
  action.sa_flags = SA_ONSTACK | SA_NODEFER;
  for (int number : kSignals) sigaction(number, &action, &earlier_actions[number]);
}
