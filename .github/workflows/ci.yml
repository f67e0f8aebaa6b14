name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      # With chromium on the PATH, the reports and the site are opened in it.
      - run: .ci/run

  portability:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      # The script installs ziglang from PyPI, in a virtual environment, to compile for macOS.
      - run: sudo apt-get update && sudo apt-get install -y g++-aarch64-linux-gnu python3-venv qemu-user
      - run: .ci/portability
