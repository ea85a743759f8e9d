# A standing loop in CI. Copy this to .github/workflows/standing.yml, set the repository variable SHEARPIN_GIT_URL
# to where your copy of Shearpin can be cloned, and give loop.toml `[review] pull_request = true`.
#
# Start it by hand with `tick`, read the log, and start it again with `accept`. Until then, and whenever the spec
# changes or the cache is lost, the scheduled ticks are refused.
name: Standing loop
on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:
    inputs:
      action:
        description: Do a tick by hand, or decide on the last one
        type: choice
        options: [tick, accept, reject]

permissions:
  contents: write
  pull-requests: write

# Each job has its own machine, so the loop's own lock cannot keep two apart.
concurrency: shearpin

jobs:
  tick:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the project, in a virtual environment that the judge can copy
        run: python -m venv .venv && .venv/bin/pip install -e . pytest
      - name: Install Shearpin, the agent, and the sandbox that keeps the token from the agent
        run: |
          pipx install "git+$SOURCE"
          npm install --global @anthropic-ai/claude-code
          sudo apt-get update && sudo apt-get install --yes bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
        env:
          SOURCE: ${{ vars.SHEARPIN_GIT_URL }}
      - name: Restore the day's spend, the red ticks and what was accepted
        uses: actions/cache/restore@v4
        with:
          path: ~/.local/state/shearpin
          key: shearpin-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: shearpin-
      - name: Tick
        run: |
          case "$ACTION" in
            tick) shearpin run --once --sandbox on ;;
            accept) shearpin accept --no-apply ;;
            reject) shearpin reject ;;
            *) shearpin run --once --sandbox on --unattended ;;
          esac
        env:
          ACTION: ${{ inputs.action }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GH_TOKEN: ${{ github.token }}
      - if: always()  # a tick that failed has spent too
        uses: actions/cache/save@v4
        with:
          path: ~/.local/state/shearpin
          key: shearpin-${{ github.run_id }}-${{ github.run_attempt }}
