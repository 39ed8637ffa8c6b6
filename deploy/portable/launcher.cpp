// The tarball's bin/keelson. Debian has several of keelson's libraries only in shared form, so the
// tarball carries them and their loader, and this static program starts keelson with that loader.

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <vector>

namespace {

// The system's own data is newer, and has its private authorities. The tarball's comes last.
void default_to_first(const char* variable, std::initializer_list<std::filesystem::path> paths) {
  for (const std::filesystem::path& path : paths) {
    if (access(path.c_str(), R_OK) != 0) continue;
    setenv(variable, path.c_str(), 0);  // NOLINT(concurrency-mt-unsafe): there is one thread.
    return;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 1) return 2;
  // /proc may not be mounted, so the path comes from the kernel's record of the exec.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* self = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  std::error_code error;
  const std::filesystem::path top =
      std::filesystem::canonical(self, error).parent_path().parent_path();
  if (error) {
    std::fprintf(stderr, "keelson: cannot find %s: %s\n", self, error.message().c_str());
    return 1;
  }
  default_to_first("TZDIR", {"/usr/share/zoneinfo", top / "share/zoneinfo"});
  default_to_first("SSL_CERT_FILE",
                   {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                    "/etc/ssl/ca-bundle.pem", top / "share/ca-certificates.crt"});

  // The loader is named keelson, since `ps` shows the name of the file that was run.
  std::vector<std::string> words = {top / "lib/keelson", "--library-path", top / "lib",
                                    "--argv0",           argv[0],          top / "libexec/keelson"};
  words.insert(words.end(), argv + 1, argv + argc);
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execv(pointers[0], pointers.data());
  std::perror(("keelson: bin/keelson runs only in its unpacked folder: " + words[0]).c_str());
  return 1;
}
