# Copy this to .github/workflows/, and fill in PORTER. It needs no NPU and no secret.
# If porter.toml is not at the top of your repository, change `working-directory` too.
name: Ported tests

on: pull_request

env:
  # Where pip gets porter, at the release that porter.toml names: git+https://HOST/porter.git@TAG
  PORTER: ""

permissions:
  contents: read

concurrency:
  group: ported-tests-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash
    working-directory: .

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the report compares with the base branch
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install porter
        run: pip install "porter @ ${PORTER:?Fill in PORTER at the top of this workflow.}"
      - name: Get upstream's tests
        id: sync
        run: porter sync
      - name: Check
        run: porter check --format github
      - name: Summarise
        if: ${{ !cancelled() && steps.sync.outcome == 'success' }}
        run: |
          porter report --base "origin/$GITHUB_BASE_REF" \
            --markdown "$GITHUB_STEP_SUMMARY" --html "$RUNNER_TEMP/review.html"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.sync.outcome == 'success' }}
        with:
          name: review-page
          path: ${{ runner.temp }}/review.html

  simulate:
    needs: check
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install porter and torch_npu
        # The CPU build is much smaller than the CUDA build that PyPI serves.
        run: |
          pip install --index-url https://download.pytorch.org/whl/cpu torch==2.13.0+cpu
          pip install "porter[npu] @ $PORTER"
      - name: Get upstream's tests
        run: porter sync
      - name: Run the tests that this pull request changes
        run: porter test --base "origin/$GITHUB_BASE_REF" --porter-device sim -n auto
      - name: Find out whose fault each failure is
        if: ${{ failure() }}
        timeout-minutes: 30
        run: |
          if [[ -e .porter/results.xml ]]; then
            porter triage --diagnose
          fi
      - name: Summarise
        if: ${{ !cancelled() }}
        run: |
          if [[ -e .porter/results.xml ]]; then
            cp .porter/results.xml "$RUNNER_TEMP"
            porter report --base "origin/$GITHUB_BASE_REF" \
              --markdown "$GITHUB_STEP_SUMMARY" --html "$RUNNER_TEMP/review.html"
          fi
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: simulator-results
          if-no-files-found: ignore
          path: |
            ${{ runner.temp }}/review.html
            ${{ runner.temp }}/results.xml
