# Copy this to .github/workflows/ in the repository of your knowledge base.
name: kbtrack update

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: kbtrack-update

env:
  BRANCH: kbtrack/update
  BOT: github-actions[bot]
  BOT_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com

jobs:
  update:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
        working-directory: . # The folder of the knowledge base.
    steps:
      - uses: actions/checkout@v5

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - uses: actions/cache@v5
        with:
          path: ~/.cache/kbtrack
          key: kbtrack-${{ github.run_id }}
          restore-keys: kbtrack-

      - name: Install kbtrack
        env:
          REQUIREMENT: ${{ vars.KBTRACK_REQUIREMENT }}
        run: pip install "${REQUIREMENT:?Set the variable KBTRACK_REQUIREMENT to git+URL@REV of kbtrack}"

      - name: Update
        run: |
          git config user.name "$BOT"
          git config user.email "$BOT_EMAIL"
          status=0
          kbtrack update main --commit --if-changed --format markdown >"$RUNNER_TEMP/report.md" || status=$?
          # 1 means that a note needs a person, which is what the pull request is for.
          if [ "$status" -gt 1 ]; then exit "$status"; fi
          # If kbtrack held the pin back, nothing was committed, which must not pass for "nothing changed".
          if head -n 1 "$RUNNER_TEMP/report.md" | grep -q 'lost track.*The pin stays'; then
            cat "$RUNNER_TEMP/report.md"
            exit 1
          fi

      - name: Open or refresh the pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          open=$(gh pr list --head "$BRANCH" --state open --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not)) | .[0].number // empty')
          tip=$(git ls-remote origin "refs/heads/$BRANCH" | cut -f1)
          if [ -n "$open" ] && [ -n "$tip" ]; then
            git fetch --quiet --depth=1 origin "$tip"
            if [ "$(git log -1 --format='%ae %ce' "$tip")" != "$BOT_EMAIL $BOT_EMAIL" ]; then
              echo "::notice::Someone is working on pull request $open, so it is left as it is."
              exit 0
            fi
          fi
          if [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ]; then
            if [ -n "$open" ]; then
              gh pr close "$open" --comment "vLLM no longer differs in meaning from the pin."
            fi
            exit 0
          fi

          # GitHub takes a body of at most 65,536 characters.
          body="$RUNNER_TEMP/body.md"
          if [ "$(wc -c <"$RUNNER_TEMP/report.md")" -le 65000 ]; then
            cp "$RUNNER_TEMP/report.md" "$body"
          else
            printf '_This report is cut short. The notes in this pull request hold the rest._\n\n' >"$body"
            head -c 65000 "$RUNNER_TEMP/report.md" | sed '$d' >>"$body"
          fi
          title=$(git log -1 --format=%s | cut -c1-200)
          git push --force-with-lease="$BRANCH:$tip" origin "HEAD:refs/heads/$BRANCH"
          if [ -n "$open" ]; then
            gh pr edit "$open" --title "$title" --body-file "$body"
          else
            gh pr create --head "$BRANCH" --base "$GITHUB_REF_NAME" --title "$title" --body-file "$body"
          fi
