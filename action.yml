name: keelson policy
description: Runs Kyverno policies and their tests with keelson, on a Linux runner
inputs:
  command:
    description: test or apply
    default: test
  paths:
    description: Folders of tests, or for apply the policies; one to a line
    default: .
  resources:
    description: For apply, the files or folders of manifests; one to a line
  args:
    description: Further flags; one to a line
  version:
    description: The tag of the release to run, if that is not the action's own ref
runs:
  using: composite
  steps:
    - shell: bash
      env:
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ inputs.version || github.action_ref }}
        COMMAND: ${{ inputs.command }}
        PATHS: ${{ inputs.paths }}
        RESOURCES: ${{ inputs.resources }}
        ARGS: ${{ inputs.args }}
      run: |
        "$GITHUB_ACTION_PATH/deploy/hooks/install.sh" "$RELEASE" "$RUNNER_TEMP/keelson"
        echo "$RUNNER_TEMP/keelson/bin" >>"$GITHUB_PATH"
        PATH=$RUNNER_TEMP/keelson/bin:$PATH "$GITHUB_ACTION_PATH/deploy/hooks/policy.sh"
