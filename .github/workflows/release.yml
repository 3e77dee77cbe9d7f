# A tag such as v0.1.0 makes a draft release. Nothing is sent to a package registry.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # The package is JavaScript and wasm, so one build serves every system.
  npm:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: |
          grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          test "v$(jq --raw-output .version hosts/node/package.json)" = "$GITHUB_REF_NAME"
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - uses: mamba-org/setup-micromamba@v2
      - name: Check that the committed stages are what their source builds
        run: cargo xtask stages && git diff --exit-code
      - run: cargo xtask npm
      - uses: actions/upload-artifact@v4
        with:
          name: npm
          path: target/dist/*.tgz
          if-no-files-found: error

  native:
    needs: npm
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, system: linux-x86_64 }
          - { runner: ubuntu-22.04-arm, system: linux-aarch64 }
          - { runner: macos-15, system: macos-aarch64 }
          - { runner: macos-15-intel, system: macos-x86_64 }
          - { runner: windows-2022, system: windows-x86_64 }
    runs-on: ${{ matrix.runner }}
    env:
      BUNDLE: jev-wasm-${{ matrix.system }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "24"
      - uses: actions/download-artifact@v4
        with:
          name: npm
          path: ${{ env.BUNDLE }}
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - name: Build the command and the wheel
        run: |
          cargo build --release --locked
          python -m pip install 'maturin>=1.9.4,<2'
          maturin build --release --manifest-path hosts/python/Cargo.toml --out "$BUNDLE"
          mkdir "$BUNDLE/stages"
          cp guest/dist/*.wasm guest/dist/SHA256SUMS "$BUNDLE/stages"
          cp LICENSE "target/release/jev-wasm${{ runner.os == 'Windows' && '.exe' || '' }}" "$BUNDLE"
      - name: Run all three hosts, and the installer
        env:
          JEV_WASM_HOME: ${{ runner.temp }}/jev
        run: |
          "./$BUNDLE/jev-wasm" run examples/session.jsonl > /dev/null
          python -m pip install --no-index "$BUNDLE"/*.whl
          python -m jev_wasm run examples/session.jsonl > /dev/null
          mkdir user project
          npm install --prefix project "./$BUNDLE"/*.tgz
          (cd project && node --input-type=module --eval '
            const bus = await (await import("jev-wasm")).createBus();
            const { stats } = bus.transform({ format: "openai", session: "s", messages: [{ role: "user", content: "hi" }] });
            process.exitCode = stats.stages.length > 0 ? 0 : 1;')
          "./$BUNDLE/jev-wasm" install --all --home user --apply
          "./$BUNDLE/jev-wasm" uninstall --home user --apply
      - name: Pack the bundle
        run: |
          mkdir out
          tar -czf "out/$BUNDLE.tar.gz" "$BUNDLE"
          cp "$BUNDLE"/*.whl out
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: out/*
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: native
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- jev* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes jev* SHA256SUMS
