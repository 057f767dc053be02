#!/usr/bin/env bash
# From no data to table.tex and PDF figures: two methods with three seeds each, and scikit-learn's
# logistic regression, on Omniglot and on MNIST. It takes about an hour on two cores, and goes on
# where it stopped. Arguments go to `mbtool train`. For a quick look:
#   EPISODES=50 SEEDS=2 examples/table_for_a_paper.sh --steps 100
set -euo pipefail
episodes="${EPISODES:-1000}"

mbtool prepare omniglot
for method in protonet taml; do
    mbtool train "$method" --name "$method" --seeds "${SEEDS:-3}" --resume "$@"
done

for data in omniglot mnist; do
    mbtool episodes "$data" --episodes "$episodes" --out "$data-episodes.npz"
    python "$(dirname "$0")/score_sklearn.py" "$data-episodes.npz" "$data-answers.npz"
done
mbtool import omniglot-answers.npz mnist-answers.npz --name logistic --force

runs=(logistic 'protonet-seed*' 'taml-seed*')
mbtool compare "${runs[@]}" --ood mnist --episodes "$episodes" --wide --latex --out table.tex \
    --label 'logistic=Logistic regression' --label 'protonet-seed0=ProtoNet' \
    --label 'taml-seed0=Bayesian TAML'
mbtool calibrate protonet-seed0 taml-seed0 --ood mnist --episodes "$episodes" --out figures
