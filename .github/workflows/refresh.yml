name: Refresh the matrix

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

jobs:
  refresh:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python scripts/run.py refresh --write
      - run: python scripts/run.py generate-docs
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git diff --quiet && exit 0
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git switch -c refresh-matrix
          git commit -am "Add new torch releases, and what fits them, to the matrix"
          git push --force origin refresh-matrix
          if [ -z "$(gh pr list --head refresh-matrix --json number --jq '.[].number')" ]; then
            gh pr create --fill --body "Read from the index. Add each release's Windows driver minimum and GPU support by hand."
          fi
      - name: Check the matrix against the indexes
        run: python scripts/run.py refresh --check
