#!/usr/bin/env bash
# Train Bayesian TAML on Omniglot, and see how it fares on MNIST: about 11 minutes on two cores.
# Arguments go to `mbtool train`. For a quick look:
#   EPISODES=100 examples/omniglot_to_mnist.sh --time 2m
set -euo pipefail

mbtool prepare omniglot
mbtool train taml --shots 1-15 "$@"
mbtool eval --ood mnist --episodes "${EPISODES:-1000}"
mbtool calibrate --ood mnist --episodes "${EPISODES:-1000}"
