#!/bin/sh
# step.sh PART...: runs compile.sh within TIME_LIMIT seconds, and says what to do if it fails.
limit=${TIME_LIMIT:-3600}

# timeout makes a process group of its own, which the terminal's interrupt does not reach.
timeout -k 10 "$limit" sh compile.sh "$@" &
compiler=$!
trap 'kill "$compiler"; exit 130' HUP INT TERM
wait "$compiler"
status=$?

case $status in
  0) exit 0 ;;
  # The recipe's own refusal (EX_CONFIG), or a command that was not found: no node is to blame.
  78 | 126 | 127) echo "The compiler could not start: see above, and check that its SDK is set up." >&2; exit "$status" ;;
  124) echo "The compiler was stopped after $limit seconds; make TIME_LIMIT=N allows more." >&2 ;;
  *) echo "The compiler failed with status $status." >&2 ;;
esac

python=$(printf %s "${PYTHON:-python3}" | sed "s/'/'\\\\''/g")
if [ $# -gt 0 ]; then
  echo "To change the model until it compiles, run this in $PWD, and split fitted.ir:"
  printf '%s\n' "  PYTHON='$python' irfit --timeout $limit -o fitted.ir model.ir"
  echo "Or, only to find the node:"
fi >&2
for part in "$@"; do
  segment=${part#part}
  printf '%s %s\n' "  PYTHON='$python' RANDOM_SAMPLES=1 irshrink --segment ${segment%%_*}${EXPORT_FLAGS:+ $EXPORT_FLAGS}" \
    "--timeout $limit --test 'sh compile.sh {}' -o small.ir model.ir" >&2
done
exit "$status"
