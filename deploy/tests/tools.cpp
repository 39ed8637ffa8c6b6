#include "deploy/tests/tools.h"

#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

namespace keelson::deploy {

testing::ControlPlane& plane() {
  static testing::ControlPlane cluster = must(testing::ControlPlane::start(
      {.api_server_flags = {"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"},
       .users = {{"nobody"}}}));
  return cluster;
}

Value create(std::string_view path, std::string_view yaml) {
  const testing::ApiReply reply = plane().request("POST", path, must(parse_yaml(yaml)));
  if (!reply.ok()) fatal(to_json(reply.body));
  return reply.body;
}

Result<std::string> output_of(const testing::ProcessOptions& options) {
  KEELSON_TRY(testing::Outcome outcome, testing::run(options, 5min));
  if (outcome.exit_code != 0) return fail("{}: {}", options.command[0], outcome.errors);
  return std::move(outcome.output);
}

Result<std::string> helm(std::vector<std::string> arguments, std::string_view values) {
  KEELSON_TRY(const std::string program, testing::find_program("helm"));
  arguments.insert(arguments.begin(),
                   {program, "--namespace=keelson", "--kubeconfig=" + plane().kubeconfig()});
  if (!values.empty()) arguments.emplace_back("--values=-");
  return output_of({.command = arguments,
                    .input = std::string(values),
                    .environment = {"HOME=" + plane().folder().path()}});
}

std::vector<Value> documents_in(std::string_view yaml) {
  std::vector<Value> all;
  for (const auto& document : must(parse_yaml_documents({yaml}))) all.push_back(document.value);
  return all;
}

}  // namespace keelson::deploy
