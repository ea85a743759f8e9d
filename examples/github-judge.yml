# Gates each pull request, whoever wrote it. Copy this to .github/workflows/judge.yml, and set the
# repository variable SHEARPIN_GIT_URL to where your copy of Shearpin can be cloned.
name: Judge
on: pull_request

permissions:
  contents: read

jobs:
  judge:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the base must be there
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the project, in a virtual environment that the judge can copy
        run: python -m venv .venv && .venv/bin/pip install -e . pytest
      - run: pipx install "git+$SOURCE"
        env:
          SOURCE: ${{ vars.SHEARPIN_GIT_URL }}
      - run: shearpin judge --base "origin/$GITHUB_BASE_REF" --done ".venv/bin/pytest -q" --format github
