#include "keelson/async/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <map>

#include "keelson/async/signal.h"
#include "keelson/base/file.h"

namespace keelson {
namespace {

constexpr std::size_t kMaxChildOutput = 1U << 20U;

// Kills and reaps a child that has not ended when it is dropped.
class RunningChild {
 public:
  RunningChild(pid_t pid, bool leads_group) : pid_(pid), leads_group_(leads_group) {}
  RunningChild(const RunningChild&) = delete;
  RunningChild& operator=(const RunningChild&) = delete;
  ~RunningChild() {
    if (has_ended()) return;
    ::kill(leads_group_ ? -pid_ : pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  bool has_ended() {
    ended_ = ended_ || ::waitpid(pid_, &status_, WNOHANG) != 0;
    return ended_;
  }

  Result<> outcome() const {
    if (WIFSIGNALED(status_)) return fail("it was ended by signal {}", WTERMSIG(status_));
    if (WEXITSTATUS(status_) != 0) return fail("it exited with code {}", WEXITSTATUS(status_));
    return {};
  }

 private:
  pid_t pid_;
  bool leads_group_;
  bool ended_ = false;
  int status_ = 0;
};

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::map<std::string_view, std::string_view> by_name;
  const auto set = [&](std::string_view entry) {
    by_name[entry.substr(0, entry.find('='))] = entry;
  };
  for (char* const* entry = environ; *entry != nullptr; ++entry) set(*entry);
  for (const std::string& entry : changes) set(entry);
  std::vector<std::string> entries;
  entries.reserve(by_name.size());
  for (const auto& [name, entry] : by_name) entries.emplace_back(entry);
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// An empty pipe takes this much at once, so the write cannot block.
Result<Descriptor> pipe_holding(std::string_view input) {
  if (input.size() > PIPE_BUF) return fail("its input is longer than {} bytes", PIPE_BUF);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_error("cannot make a pipe");
  Descriptor reading(ends[0]);
  const Descriptor writing(ends[1]);
  if (::write(writing.number(), input.data(), input.size()) < 0) {
    return system_error("cannot write its input");
  }
  return reading;
}

Result<pid_t> spawn_child(ChildCommand& command, const Descriptor& output) {
  KEELSON_TRY(const Descriptor input, pipe_holding(command.input));
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output.number(), STDOUT_FILENO);
  if (!command.interactive) posix_spawn_file_actions_adddup2(&files, input.number(), STDIN_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  // A child in its own process group can be killed together with its children. It cannot read the
  // terminal there, so an interactive one stays in this process's group.
  posix_spawnattr_setflags(&attributes,
                           static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (command.interactive ? 0 : POSIX_SPAWN_SETPGROUP)));
  std::vector<std::string> environment = environment_with(command.environment);
  pid_t pid = 0;
  const int problem = ::posix_spawnp(&pid, command.arguments.front().c_str(), &files, &attributes,
                                     null_terminated(command.arguments).data(),
                                     null_terminated(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (problem == 0) return pid;
  errno = problem;
  return system_error("cannot start it");
}

// Appends what the pipe holds, and tells whether more may come.
Result<bool> drain_pipe(const Descriptor& pipe, std::string& output) {
  std::array<char, 4096> buffer{};
  while (output.size() <= kMaxChildOutput) {
    const ssize_t count = ::read(pipe.number(), buffer.data(), buffer.size());
    if (count == 0) return false;
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return true;
    if (count < 0) return system_error("cannot read its output");
    output.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return fail("it printed more than the limit of {} bytes", kMaxChildOutput);
}

}  // namespace

Task<Result<std::string>> output_of(ChildCommand command) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) co_return system_error("cannot make a pipe");
  const Descriptor pipe(ends[0]);
  KEELSON_CO_TRY(const pid_t pid, spawn_child(command, Descriptor(ends[1])));
  RunningChild child(pid, !command.interactive);
  if (::fcntl(pipe.number(), F_SETFL, O_NONBLOCK) != 0) co_return system_error("fcntl");
  Pollable pollable(pipe.number());
  std::string output;
  // Wait for the child to exit, and not for the pipe to close: a login plugin may open a browser,
  // which inherits the pipe and keeps it open.
  while (true) {
    const bool ended = child.has_ended();
    KEELSON_CO_TRY(const bool is_open, drain_pipe(pipe, output));
    if (ended) break;
    if (is_open) {
      co_await pollable.readable(now() + 100ms);
    } else {
      co_await sleep_for(5ms);
    }
  }
  if (!command.ignores_exit_code) KEELSON_CO_CHECK(child.outcome());
  co_return std::move(output);
}

}  // namespace keelson
