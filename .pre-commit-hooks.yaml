# Both need keelson on PATH. docs/installing.md shows how to use them.
- id: keelson-policy-test
  name: keelson policy test
  description: Runs the kyverno-test.yaml suites in the folders that args names
  language: system
  entry: keelson policy test --require-tests
  args: [.]
  files: \.(ya?ml|json)$
  pass_filenames: false
- id: keelson-policy-apply
  name: keelson policy apply
  description: Checks the changed manifests against the policies that args names
  language: script
  entry: deploy/hooks/pre-commit-apply.sh
  files: \.ya?ml$
  require_serial: true
