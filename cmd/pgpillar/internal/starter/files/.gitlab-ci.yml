# Checks every merge request. To also get the live plan as a comment, set two masked CI/CD variables:
#   PGPILLAR_VIEWER          pgpillar key issue operator/ci --role viewer --out ci
#                            tar -czf - -C ci . | base64 | tr -d '\n'
#   PGPILLAR_COMMENT_TOKEN   a project access token with the role Reporter and the scope api
# The runner must reach the master. Anyone who can push a branch can read both, so use no other roles.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    # GitLab compares a merge request's code-quality report with that of its target.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

variables:
  # Set this to the version that the master runs.
  PGPILLAR_VERSION: latest

default:
  image: golang:1.26
  interruptible: true
  before_script:
    - go install "github.com/pgpillar/pgpillar/cmd/pgpillar@$PGPILLAR_VERSION"

policy-test:
  script:
    - pgpillar policy test --pillar .

check:
  script:
    - pgpillar check --pillar . --allow-soft --format gitlab >gl-code-quality-report.json
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json

plan:
  rules:
    - if: $CI_MERGE_REQUEST_IID && $PGPILLAR_VIEWER && $PGPILLAR_COMMENT_TOKEN
  script:
    - |
      work=$(mktemp -d)
      trap 'rm -rf "$work"' EXIT
      printf %s "$PGPILLAR_VIEWER" | base64 -d | tar -xzf - -C "$work"
      status=0
      pgpillar plan '*' --config "$work/operator.yaml" --rev "$CI_COMMIT_SHA" --format markdown >"$work/plan.md" || status=$?
      cat "$work/plan.md"
      if [ "$(wc -c <"$work/plan.md")" -gt 900000 ]; then
        echo "The plan is too long for a comment. It is in the [job's log]($CI_JOB_URL)." >"$work/plan.md"
      fi
      if [ -s "$work/plan.md" ]; then
        # GitLab runs a line that begins with a slash as a quick action.
        sed 's|^/| /|' "$work/plan.md" >"$work/comment.md"
        curl --fail --silent --show-error --output /dev/null --header "PRIVATE-TOKEN: $PGPILLAR_COMMENT_TOKEN" --form "body=<$work/comment.md" \
          "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
      # 3 means blocked or waiting for approvals, which the comment says.
      [ "$status" = 3 ] || exit "$status"
