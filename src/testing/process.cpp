#include "keelson/testing/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <optional>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/testing/wait.h"

namespace keelson::testing {
namespace {

using Streams = std::array<Descriptor, 3>;

// Files in memory rather than pipes: a child never blocks on a test that is not reading.
Result<Streams> open_streams(std::string_view input) {
  Streams streams;
  for (Descriptor& stream : streams) {
    stream = Descriptor(::memfd_create("stream", MFD_CLOEXEC));
    if (!stream) return system_error("making a process's streams");
  }
  if (::pwrite(streams[0].number(), input.data(), input.size(), 0) != std::ssize(input)) {
    return system_error("writing a process's input");
  }
  return streams;
}

std::string contents_of(const Descriptor& stream) {
  struct stat status{};
  ::fstat(stream.number(), &status);
  std::string text(status.st_size, '\0');
  text.resize(std::max<ssize_t>(0, ::pread(stream.number(), text.data(), text.size(), 0)));
  return text;
}

std::vector<std::string> changed_environment(const std::vector<std::string>& wanted) {
  // No test may find its way to the cluster of whoever runs it.
  std::vector<std::string> changes = {"KUBECONFIG=/dev/null", "KUBERNETES_SERVICE_HOST",
                                      "KUBERNETES_SERVICE_PORT"};
  changes.insert(changes.end(), wanted.begin(), wanted.end());
  std::vector<std::string> result;
  for (char** entry = environ; *entry != nullptr; ++entry) result.emplace_back(*entry);
  for (const std::string& change : changes) {
    const std::string prefix = change.substr(0, change.find('=')) + '=';
    std::erase_if(result, [&](const std::string& entry) { return entry.starts_with(prefix); });
    if (change.contains('=')) result.push_back(change);
  }
  return result;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1, nullptr);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// Between fork and exec, so it allocates nothing. Returns only when it fails.
void become(const char* program, char* const* arguments, char* const* environment,
            const Streams& streams, const std::string& folder) {
  for (int number = 0; number < 3; ++number) ::dup2(streams[number].number(), number);
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  for (const int number : {SIGPIPE, SIGINT, SIGTERM}) std::signal(number, SIG_DFL);
  if (!folder.empty() && ::chdir(folder.c_str()) != 0) return;
  ::execvpe(program, arguments, environment);
}

Duration duration_of(timeval time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

// From a line such as "VmRSS:   1234 kB".
std::size_t bytes_in_status(std::string_view status, std::string_view field) {
  const std::size_t start = status.find(field);
  if (start == std::string_view::npos) return 0;
  status.remove_prefix(start + field.size());
  return parse_integer(trim(status.substr(0, status.find("kB")))).value_or(0) * 1024;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

struct Process::State {
  std::string name;
  Streams streams;
  pid_t pid = -1;
  std::optional<int> exit_code;
  rusage used{};

  ~State() {
    if (pid < 0 || exit_code) return;
    ::kill(pid, SIGKILL);
    while (::waitpid(pid, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
};

Process::Process(std::unique_ptr<State> state) : state_(std::move(state)) {}
Process::Process(Process&&) noexcept = default;
Process& Process::operator=(Process&&) noexcept = default;
Process::~Process() = default;

Result<Process> Process::start(const ProcessOptions& options) {
  if (options.command.empty()) return fail("a process needs a command");
  auto state = std::make_unique<State>();
  state->name = options.command.front();
  KEELSON_TRY(state->streams, open_streams(options.input));
  // A relative path must not change its meaning with the folder.
  const std::string program =
      state->name.contains('/') ? std::filesystem::absolute(state->name).string() : state->name;
  std::vector<std::string> command = options.command;
  std::vector<std::string> environment = changed_environment(options.environment);
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> variables = pointers_to(environment);

  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_error("making a pipe");
  const Descriptor failures(ends[0]);
  const pid_t parent = ::getpid();
  state->pid = ::fork();
  if (state->pid == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() == parent) {
      become(program.c_str(), arguments.data(), variables.data(), state->streams, options.folder);
    }
    const int cause = errno;
    ::_exit(::write(ends[1], &cause, sizeof cause) > 0 ? 127 : 126);
  }
  ::close(ends[1]);
  if (state->pid < 0) return system_error("starting " + state->name);
  if (int cause = 0; ::read(failures.number(), &cause, sizeof cause) > 0) {
    errno = cause;
    return system_error("starting " + state->name);
  }
  return Process(std::move(state));
}

int Process::pid() const { return state_->pid; }

bool Process::running() {
  int status = 0;
  if (!state_->exit_code && ::wait4(pid(), &status, WNOHANG, &state_->used) == pid()) {
    state_->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !state_->exit_code;
}

void Process::signal(int number) {
  if (running()) ::kill(pid(), number);
}

Result<Outcome> Process::wait(Duration deadline) {
  if (!eventually([this] { return !running(); }, deadline)) {
    return fail("{} still runs after {}; its errors end:\n{}", state_->name,
                format_duration(deadline), last_errors());
  }
  return Outcome{state_->exit_code.value_or(0), output(), errors()};
}

Result<Outcome> Process::stop(int signal_number, Duration deadline) {
  signal(signal_number);
  return wait(deadline);
}

std::string Process::output() const { return contents_of(state_->streams[1]); }
std::string Process::errors() const { return contents_of(state_->streams[2]); }

std::string Process::last_errors() const {
  constexpr std::size_t kBytes = 3000;
  const std::string all = errors();
  return all.substr(all.size() - std::min(all.size(), kBytes));
}

Usage Process::usage() const {
  if (state_->exit_code) {
    return {.cpu = duration_of(state_->used.ru_utime) + duration_of(state_->used.ru_stime),
            .peak_resident_bytes = static_cast<std::size_t>(state_->used.ru_maxrss) * 1024};
  }
  clockid_t clock{};
  timespec cpu{};
  if (::clock_getcpuclockid(pid(), &clock) == 0) ::clock_gettime(clock, &cpu);
  const std::string status = read_file(fmt::format("/proc/{}/status", pid())).value_or("");
  return {.cpu = std::chrono::seconds(cpu.tv_sec) + Duration(cpu.tv_nsec),
          .resident_bytes = bytes_in_status(status, "VmRSS:"),
          .peak_resident_bytes = bytes_in_status(status, "VmHWM:")};
}

Result<Outcome> run(const ProcessOptions& options, Duration deadline) {
  KEELSON_TRY(Process process, Process::start(options));
  return process.wait(deadline);
}

Result<std::string> find_program(std::string_view name) {
  std::string cache = variable("XDG_CACHE_HOME");
  if (cache.empty()) cache = variable("HOME") + "/.cache";
  const std::string folders =
      fmt::format("{}:{}/keelson/bin:{}", variable("KUBEBUILDER_ASSETS"), cache, variable("PATH"));
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = fmt::format("{}/{}", folder, name);
    if (!folder.empty() && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return Error(fmt::format("{} is neither in KUBEBUILDER_ASSETS nor on PATH; keelson's "
                           "`scripts/setup.sh test` installs what tests need",
                           name),
               "NotFound");
}

}  // namespace keelson::testing
