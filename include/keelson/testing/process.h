#pragma once

#include <csignal>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/base/time.h"

namespace keelson::testing {

struct ProcessOptions {
  // The program, by path or on PATH, and then its arguments.
  std::vector<std::string> command;
  // The whole of its standard input.
  std::string input;
  // Changes to this process's environment: "NAME=value" sets a variable and "NAME" removes it.
  // KUBECONFIG starts as /dev/null and the in-cluster variables unset, to hide any real cluster.
  std::vector<std::string> environment;
  // Its working directory, when not this process's.
  std::string folder;
};

// The result of a process that has ended.
struct Outcome {
  // 128 plus the signal's number when one ended it.
  int exit_code = 0;
  std::string output;
  std::string errors;
};

struct Usage {
  // User and system time of all threads.
  Duration cpu{};
  // 0 once it has ended.
  std::size_t resident_bytes = 0;
  // For a process that has ended, the kernel's figure also includes the size of its parent at the
  // fork.
  std::size_t peak_resident_bytes = 0;
};

// A child process. It is killed when dropped, and when the thread that started it ends, so a
// crashed test leaves nothing running. One owner.
class Process {
 public:
  static Result<Process> start(const ProcessOptions& options);
  Process(Process&&) noexcept;
  Process& operator=(Process&&) noexcept;
  ~Process();

  int pid() const;
  bool running();
  void signal(int number);
  // Past the deadline it fails, quoting last_errors(), and leaves the process running.
  Result<Outcome> wait(Duration deadline = 60s);
  // Signals, then waits.
  Result<Outcome> stop(int signal_number = SIGTERM, Duration deadline = 60s);

  // What it has written so far to standard output, and to standard error.
  std::string output() const;
  std::string errors() const;
  // The last few thousand bytes of errors(), for a failure's message.
  std::string last_errors() const;
  Usage usage() const;

 private:
  struct State;
  explicit Process(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

// Runs a program to its end. Any exit code is an Outcome. Any thread.
Result<Outcome> run(const ProcessOptions& options, Duration deadline = 60s);

// Looks in KUBEBUILDER_ASSETS, where keelson's set-up installs programs, then on PATH.
Result<std::string> find_program(std::string_view name);

}  // namespace keelson::testing
