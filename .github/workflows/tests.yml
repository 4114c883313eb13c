name: Tests
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0  # a test upgrades a compendium of the first release
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: make lint test
  newest:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0  # a test upgrades a compendium of the first release
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: make test-newest
