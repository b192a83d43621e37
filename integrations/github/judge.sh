#!/usr/bin/env bash
# The action's work: `check`, `test`, and `diff` against the base. action.yml describes the inputs.
# shellcheck disable=SC2153
set -euo pipefail
exec 2>&1

# Policies, file names and branch names are a pull request's text, so the runner must not act on what is printed.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
trap 'printf "\n::%s::\n" "$token"' EXIT

scratch=$(mktemp -d "$RUNNER_TEMP/policyc.XXXXXX")
status=0

# report TITLE: shows standard input in the log, and in the job summary as indented code, which no text can end.
report() {
  tr '\r' ' ' >"$scratch/report"
  printf '%s\n' "$1"
  cat "$scratch/report"
  {
    printf '### %s\n\n' "$1"
    head -c 200000 "$scratch/report" | sed 's/^/    /'
    printf '\n\n'
  } >>"$GITHUB_STEP_SUMMARY"
}

refuse() {
  report "policyc: cannot judge the policy" <<<"$1"
  exit 1
}

# judge SUBCOMMAND ARGUMENT...
judge() {
  local outcome=passed
  "$INPUT_POLICYC" "$@" >"$scratch/output" 2>&1 || outcome=failed status=1
  report "policyc $1: $outcome" <"$scratch/output"
}

# find_policy ROOT: sets `found` to the policy file below ROOT, or to /dev/null.
find_policy() {
  local name names=(policyc.toml policyc.json)
  [[ -z $INPUT_POLICY ]] || names=("$INPUT_POLICY")
  found=/dev/null
  for name in "${names[@]}"; do
    [[ -e $1/$name || -L $1/$name ]] || continue
    [[ $found == /dev/null ]] || return 1
    found=$1/$name
  done
}

# fetch REPOSITORY NAME: prints the commit that NAME is on its origin. A complete clone stays complete.
fetch() {
  local depth=()
  [[ $(git -C "$1" rev-parse --is-shallow-repository) == false ]] || depth=(--depth=1)
  git -C "$1" fetch --quiet --no-tags --no-recurse-submodules "${depth[@]}" origin "$2" &&
    git -C "$1" rev-parse --verify 'FETCH_HEAD^{commit}'
}

# find_commit REPOSITORY HASH-OR-BRANCH. Names are spelt in full, so that no tag can stand in for the branch.
find_commit() {
  if [[ $2 =~ ^([0-9a-f]{40}|[0-9a-f]{64})$ ]]; then
    git -C "$1" rev-parse --quiet --verify "$2^{commit}" || fetch "$1" "$2"
  else
    git check-ref-format "refs/heads/$2" || return 1
    fetch "$1" "refs/heads/$2" || git -C "$1" show-ref --verify --hash "refs/remotes/origin/$2"
  fi
}

# unpack REPOSITORY COMMIT FOLDER: the whole tree, since a policy can extend any file, and those of the submodules that
# are checked out. `git archive` would leave out what is marked export-ignore.
unpack() {
  local entry commit index git_folder
  index=$(mktemp -u "$scratch/index.XXXXXX")
  git_folder=$(git -C "$1" rev-parse --absolute-git-dir)
  mkdir -p "$3"
  GIT_INDEX_FILE=$index GIT_LFS_SKIP_SMUDGE=1 git -C "$3" --git-dir="$git_folder" --work-tree=. \
    read-tree --reset -u --no-sparse-checkout --no-recurse-submodules "$2"
  while IFS= read -r -d '' entry; do
    local path=${entry#*$'\t'}
    if [[ -e $1/$path/.git ]] && entry=${entry#160000 commit } && commit=$(find_commit "$1/$path" "${entry%%$'\t'*}"); then
      unpack "$1/$path" "$commit" "$3/$path"
    fi
  done < <(git -C "$1" ls-tree -r -z "$2" | grep -z '^160000 ')
}

compare_with_base() {
  local commit result=0
  commit=$(find_commit . "$INPUT_BASE") ||
    refuse "Cannot fetch the base, $INPUT_BASE. Keep the checkout's credentials, or give it fetch-depth: 0."
  unpack . "$commit" "$scratch/base"
  if find_policy "$scratch/base"; then
    [[ -z $INPUT_POLICY || $policy$found != /dev/null/dev/null ]] || refuse "Neither the change nor its base has $INPUT_POLICY."
    "$INPUT_POLICYC" diff --anywhere "$found" "$policy" >"$scratch/output" 2>&1 || result=$?
  else
    echo "The base has both policyc.toml and policyc.json." >"$scratch/output"
    result=125
  fi
  rm -rf "$scratch/base"

  # What cannot be compared counts as wider. Accepting that is how a broken base gets mended.
  local outcome="no wider than the base" widened=false
  if ((result != 0)); then
    outcome="wider than the base" widened=true
    ((result == 1)) || outcome="cannot be compared with the base"
    if [[ $INPUT_ACCEPT_WIDENING == true ]]; then outcome+=" (accepted)"; else status=1; fi
  fi
  echo "widened=$widened" >>"$GITHUB_OUTPUT"
  local output
  output=$(<"$scratch/output")
  report "policyc diff: $outcome" <<<"${output//"$scratch/base/"/base:}"
}

for value in "$INPUT_ACCEPT_WIDENING" "$INPUT_STRICT"; do
  [[ $value == true || $value == false ]] || refuse "accept-widening and strict are 'true' or 'false', not '$value'."
done
command -v -- "$INPUT_POLICYC" >/dev/null || refuse "There is no executable at $INPUT_POLICYC."
git rev-parse --git-dir >/dev/null || refuse "Check the repository out first."
find_policy . || refuse "There are both policyc.toml and policyc.json. Keep one."
policy=${found#./}

if [[ $policy != /dev/null ]]; then
  strict=()
  [[ $INPUT_STRICT == false ]] || strict=(--strict)
  judge check "${strict[@]}" "$policy"
  "$INPUT_POLICYC" check --format sarif "$policy" >"$scratch/policyc.sarif" || status=1
  [[ ! -s $scratch/policyc.sarif ]] || echo "sarif-file=$scratch/policyc.sarif" >>"$GITHUB_OUTPUT"
  judge test "$policy"
elif [[ -n $INPUT_POLICY && -z $INPUT_BASE ]]; then
  refuse "There is no $INPUT_POLICY."
else
  report "policyc check: no policy" <<<"The built-in defaults apply."
fi

if [[ -n $INPUT_BASE ]]; then
  compare_with_base
else
  report "policyc diff: skipped" <<<"This is not a pull request, and no base is given."
fi
exit $status
