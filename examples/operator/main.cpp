#include <keelson/manager/program.h>

#include "site.h"

int main(int argc, char** argv) {
  return k::run_program(
      {.name = "site-operator",
       .caches = {{.query = {k::resources::config_maps()}}},
       .controllers = {{.name = "site", .resource = kSites, .reconcile = reconcile}}},
      argc, argv);
}
