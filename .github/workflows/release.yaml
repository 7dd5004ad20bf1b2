# The repository's variable IMAGE says where the image goes, as REGISTRY/PATH. If that is GitHub's own registry, set
# the variable REGISTRY_IS_GITHUB to true. Otherwise set the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  # It runs the code of every dependency, so it may publish nothing.
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      IMAGE: ${{ vars.IMAGE }}
      SOURCE_URL: ${{ github.server_url }}/${{ github.repository }}
      REVISION: ${{ github.sha }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version in Cargo.toml
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Install the tools
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends buildah gcc-aarch64-linux-gnu libc6-dev-arm64-cross
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          rustup target add {x86_64,aarch64}-unknown-linux-{gnu,musl}
          cargo install --locked cargo-auditable@0.7.7 cargo-bundle-licenses@5.0.0 cargo-zigbuild@0.25.1
          scripts/fetch-tools "$RUNNER_TEMP/tools" zig=0.15 syft=1 kubernetes-helm=4
      - name: Build
        run: PATH=$RUNNER_TEMP/tools/bin:$PATH scripts/release dist "$SOURCE_URL/releases/download/$GITHUB_REF_NAME" "$IMAGE"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
      id-token: write
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: dist
      - name: Install the tools
        run: scripts/fetch-tools "$RUNNER_TEMP/tools" crane cosign=3
      - name: Push the image, and sign it and the checksums
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_IS_GITHUB == 'true' && github.actor || secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ vars.REGISTRY_IS_GITHUB == 'true' && github.token || secrets.REGISTRY_PASSWORD }}
        run: |
          PATH=$RUNNER_TEMP/tools/bin:$PATH
          crane auth login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          scripts/publish dist "$IMAGE:${GITHUB_REF_NAME#v}"
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          rm -r dist/image
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "Read CHANGELOG.md before you upgrade." dist/*
