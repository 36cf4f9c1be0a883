# Shared by the experiments beside this file. On one core, minutes are core-minutes.
set -eu
export OMP_NUM_THREADS=1
fonts=$1 text=$2

# leg NAME COMMAND...: trains into runs/NAME, unless that has been done.
leg() {
    out=runs/$1
    shift
    [ -e "$out.done" ] || { trainer "$@" --out "$out" && touch "$out.done"; }
}

# score NAME DECODER...
score() {
    out=runs/$1
    shift
    for decoder; do trainer evaluate "$out" --real iam --decoder "$decoder" --no-report; done
}
