name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    # The Debian packages are for the release that builds them.
    container: debian:12
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make package
      - name: The tag must be the version of the binary and of the chart
        run: ls "dist/keelson-${GITHUB_REF_NAME#v}.oci.tar" "dist/keelson-${GITHUB_REF_NAME#v}.tgz"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: sha256sum --check SHA256SUMS
      - name: Push the images, if the variable IMAGE_PREFIX names a registry and a folder in it
        if: vars.IMAGE_PREFIX != ''
        env:
          PREFIX: ${{ vars.IMAGE_PREFIX }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          skopeo login --username "$REGISTRY_USER" --password-stdin "${PREFIX%%/*}" <<<"$REGISTRY_PASSWORD"
          for name in keelson keelson-controller-manager; do
            skopeo copy "oci-archive:$name-$version.oci.tar" "docker://$PREFIX/$name:$version"
          done
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
